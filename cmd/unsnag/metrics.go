package main

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/unsnag/unsnag/job"
)

// validateFormats refuses metrics for any command but scan.
func (s *settings) validateFormats() error {
	isMetrics := func(file reportFile) bool { return file.format == job.FormatPrometheus }
	wanted := s.output == job.FormatPrometheus || slices.ContainsFunc(s.reportFiles, isMetrics)
	if wanted && !s.scans {
		return errors.New("the format prometheus is only for scan")
	}
	return nil
}

// replaceMetrics puts a whole new file in place, since the node exporter may read it at any moment, and refuses one
// in which a series comes twice.
func replaceMetrics(path string, report *job.Report) error {
	var metrics bytes.Buffer
	if err := job.WriteReport(&metrics, job.FormatPrometheus, report, job.Style{}); err != nil {
		return err
	}
	const readableByAll = 0o644
	if found, err := os.Lstat(path); err == nil && !found.Mode().IsRegular() {
		return os.WriteFile(path, metrics.Bytes(), readableByAll) // a link, a pipe or a device must stay what it is
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".unsnag-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name()) //nolint:errcheck // after the rename there is none
	_, err = metrics.WriteTo(draft)
	if err = errors.Join(err, draft.Chmod(readableByAll), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
