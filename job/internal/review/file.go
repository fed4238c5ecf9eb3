package review

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// File holds the reviewed plans of --expect. There may be several, since --report-file appends.
type File struct {
	name  string
	plans []*snag.Report
}

// ReadFile fails unless the file holds a plan.
func ReadFile(name string) (*File, error) {
	f := &File{name: name}
	content, err := os.ReadFile(name)
	if err != nil {
		return nil, snag.Invalidf("--expect: %w", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(content))
	for {
		var report snag.Report
		switch err := decoder.Decode(&report); {
		case errors.Is(err, io.EOF) && len(f.plans) > 0:
			return f, nil
		case err != nil:
			// The parser's error is left out, since it may quote a file that holds secrets.
			return nil, f.invalid("it is not the JSON report of a plan")
		case report.Command != "plan":
		case report.Version != snag.ReportVersion:
			return nil, f.invalid("it is a report of version %d, and this unsnag reads version %d",
				report.Version, snag.ReportVersion)
		default:
			f.plans = append(f.plans, &report)
		}
	}
}

func (f *File) invalid(format string, args ...any) error {
	return snag.Invalidf("--expect %s: %s; make one with unsnag plan -o json", f.name, fmt.Sprintf(format, args...))
}

// PlanOf returns the last plan of a release.
func (f *File) PlanOf(release, namespace string) (*Reviewed, error) {
	var others []string
	for _, plan := range slices.Backward(f.plans) {
		switch {
		case plan.Release != release || plan.Namespace != namespace:
			others = append(others, plan.Namespace+"/"+plan.Release)
		case plan.Outcome.ExitCode() != 0 && plan.Outcome != snag.Blocked:
			return nil, f.invalid("that plan was not finished: its outcome is %s", plan.Outcome)
		case plan.Upgrade != nil && plan.Upgrade.Diff == nil:
			return nil, f.invalid("that plan has no diff")
		default:
			return &Reviewed{plan}, nil
		}
	}
	return nil, f.invalid("it is a plan of release %s, not of %s/%s", snag.List(others), namespace, release)
}
