package main

import (
	"bufio"
	"context"
	"errors"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/klog/v2"
)

// captureLibraries sends klog, slog and the standard log package to our log, and with stray also whatever else is written
// to os.Stderr, as by credential helpers and download plugins. It returns the function that ends this.
func captureLibraries(log *zerolog.Logger, stray bool) (release func()) {
	libraries := slog.New(libraryHandler{log})
	slog.SetDefault(libraries)
	klog.SetSlogLogger(libraries)
	if !stray {
		return func() {}
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		log.Warn().Err(err).Msg("other programs' messages will not be JSON")
		return func() {}
	}
	original := os.Stderr
	os.Stderr = writer
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		lines := bufio.NewReaderSize(reader, 64<<10)
		for {
			line, err := lines.ReadSlice('\n')
			if text := strings.TrimSpace(string(line)); text != "" {
				log.Warn().Str("source", "stderr").Msg(text)
			}
			if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
				return
			}
		}
	}()
	return func() {
		os.Stderr = original
		_ = writer.Close()
		// A helper's daemon may keep the pipe open for good.
		_ = reader.SetReadDeadline(time.Now().Add(200 * time.Millisecond))
		<-drained
		_ = reader.Close()
	}
}

// libraryHandler logs the libraries' records at debug level, without the parts that can quote values or objects.
type libraryHandler struct {
	log *zerolog.Logger
}

// Enabled stops at klog's verbosity 4. client-go logs request bodies from 8.
func (h libraryHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelDebug && h.log.GetLevel() <= zerolog.DebugLevel
}

var (
	harmlessAttributes = []string{"name", "kind", "gvk", "resource", "chart", "version", "path", "file", "pluginName", "verb", "attempt", "delay"}
	// Helm's warnings about merging end with the value in brackets, and the API server's errors quote what they refuse.
	quotedValue = regexp.MustCompile(`(?s)(\btable\b[^(]*?) ?\(.*|(Invalid value|Unsupported value|Duplicate value|[pP]atch): .*`)
)

func (h libraryHandler) Handle(_ context.Context, record slog.Record) error {
	details := zerolog.Dict()
	record.Attrs(func(attribute slog.Attr) bool {
		if slices.Contains(harmlessAttributes, attribute.Key) {
			details.Str(attribute.Key, attribute.Value.String())
		}
		return true
	})
	h.log.Debug().Str("source", "library").Dict("details", details).Msg(quotedValue.ReplaceAllString(strings.TrimSpace(record.Message), "$1$2"))
	return nil
}

func (h libraryHandler) WithAttrs([]slog.Attr) slog.Handler { return h }
func (h libraryHandler) WithGroup(string) slog.Handler      { return h }
