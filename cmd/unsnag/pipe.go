package main

import (
	"errors"
	"io"
	"os"
	"time"
)

const (
	// lastWords is how long to wait for more output once the program has ended. The end of the pipe may never come,
	// since a helper's daemon can keep it open.
	lastWords = 200 * time.Millisecond
	// pipeSize is what a pipe holds at most, so one read takes all that a program has left in it.
	pipeSize = 64 << 10
)

// maskedPipe returns a file for another program's messages, which are masked and then written to out. drain waits for
// the last of them.
func (a *app) maskedPipe(out io.Writer) (pipe *os.File, drain func(), err error) {
	reader, pipe, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	lines := a.masker.Lines(out)
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		buffer := make([]byte, pipeSize)
		pass := func() error {
			size, err := reader.Read(buffer)
			_, _ = lines.Write(buffer[:size]) // a failing output must not leave the program waiting on a full pipe
			return err
		}
		err := pass()
		for err == nil {
			err = pass()
		}
		// drain has cut the read short, and the pipe may still hold what the program wrote last.
		if errors.Is(err, os.ErrDeadlineExceeded) {
			_ = reader.SetReadDeadline(time.Now().Add(lastWords))
			_ = pass()
		}
		_ = lines.Close()
	}()
	return pipe, func() {
		_ = pipe.Close()
		_ = reader.SetReadDeadline(time.Now())
		<-drained
		_ = reader.Close()
	}, nil
}
