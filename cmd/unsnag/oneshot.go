package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/unsnag/unsnag/job"
)

var descriptorPath = regexp.MustCompile(`^/(?:dev|proc/self)/fd/(\d{1,3})$`)

// keepOneShotValues reads the values that come from standard input or from a shell's <(...). They can be read only
// once, and both the rehearsal and Helm need them.
func (h *helmLine) keepOneShotValues(values *job.ValueOptions) error {
	names := slices.Clone(values.Files)
	for pair := range strings.SplitSeq(strings.Join(values.SetFile, ","), ",") {
		_, name, _ := strings.Cut(pair, "=")
		names = append(names, name)
	}
	values.Contents = map[string][]byte{}
	for _, name := range names {
		descriptor := 0
		if match := descriptorPath.FindStringSubmatch(name); match != nil {
			descriptor, _ = strconv.Atoi(match[1]) // three digits at most
		} else if strings.TrimSpace(name) != "-" && name != "/dev/stdin" {
			if info, err := os.Stat(name); err == nil && info.Mode()&os.ModeNamedPipe != 0 {
				return fmt.Errorf("values file %s is a named pipe, which unsnag and Helm cannot both read; "+
					"use a file, standard input or <(...)", name)
			}
			continue
		}
		if _, read := h.inputs[descriptor]; !read {
			content, err := job.ReadValuesFile(name)
			if err != nil {
				return err
			}
			h.inputs[descriptor] = content
		}
		values.Contents[name] = h.inputs[descriptor]
	}
	return nil
}

// replayInputs gives the command each input on the descriptor it came from. Pipes keep the values off the disk.
func (h *helmLine) replayInputs(command *exec.Cmd) (pipes []io.Closer, err error) {
	const firstExtra = 3
	for descriptor, content := range h.inputs {
		reader, writer, err := os.Pipe()
		if err != nil {
			return pipes, err
		}
		pipes = append(pipes, reader)
		go func() {
			_, _ = writer.Write(content) // fails only if Helm exits without reading
			_ = writer.Close()
		}()
		if descriptor < firstExtra {
			command.Stdin = reader
			continue
		}
		for len(command.ExtraFiles) <= descriptor-firstExtra {
			command.ExtraFiles = append(command.ExtraFiles, nil)
		}
		command.ExtraFiles[descriptor-firstExtra] = reader
	}
	return pipes, nil
}
