package redact

import (
	"bytes"
	"io"
	"sync"
	"time"
)

// promptDelay is how long an unfinished line waits for its end. A program that asks for a passphrase never ends it.
const promptDelay = 500 * time.Millisecond

// Lines masks another program's output a line at a time, since one write may end in the middle of a secret.
type Lines struct {
	out      io.Writer
	redactor *Redactor

	mutex      sync.Mutex
	unfinished []byte
	timer      *time.Timer
}

// Lines returns a writer that makes one write to out for each line. Close writes what is left.
func (r *Redactor) Lines(out io.Writer) *Lines { return &Lines{out: out, redactor: r} }

func (l *Lines) Write(data []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.timer != nil {
		l.timer.Stop()
	}
	l.unfinished = append(l.unfinished, data...)
	err := l.flush(bytes.LastIndexByte(l.unfinished, '\n') + 1)
	if len(l.unfinished) > 0 {
		l.timer = time.AfterFunc(promptDelay, func() { _ = l.Close() }) // the next write fails too
	}
	return len(data), err
}

// Close writes an unfinished line. It leaves the underlying writer open.
func (l *Lines) Close() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.flush(len(l.unfinished))
}

func (l *Lines) flush(size int) error {
	ready := l.unfinished[:size]
	l.unfinished = l.unfinished[size:]
	for line := range bytes.Lines(ready) {
		text := bytes.TrimRight(line, "\r\n")
		if _, err := io.WriteString(l.out, l.redactor.Text(string(text))+string(line[len(text):])); err != nil {
			return err
		}
	}
	return nil
}
