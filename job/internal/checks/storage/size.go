package storage

import (
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"slices"

	"github.com/unsnag/unsnag/job/internal/deployer"
	"github.com/unsnag/unsnag/job/internal/diagnose"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/rehearsal"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// RecordSize finds a release that no longer fits into a record.
var RecordSize = &diagnose.Check{
	Name:  "record-size",
	Codes: []*snag.Explanation{codeTooLarge},
	Phase: diagnose.Objects,
	Needs: deployer.Profile.KeepsRecords,
	Run:   recordSize,
}

// NearSizeLimit warns of a release whose next record may not fit. It is for scan, which has no chart to measure.
var NearSizeLimit = &diagnose.Check{
	Name:  "near-size-limit",
	Codes: []*snag.Explanation{codeTooLarge},
	Phase: diagnose.Storage,
	After: []string{"removed-apis"},
	Run:   nearSizeLimit,
}

var codeTooLarge = &snag.Explanation{
	Code:     "record-too-large",
	Title:    "The release record would exceed 1 MiB",
	Symptoms: []string{"is invalid: data: Too long: may not be more than 1048576 bytes"},
	Cause: "A record holds the chart's files, the values and the rendered manifest, compressed, in one Secret or " +
		"ConfigMap.",
	Repair: "None. List what the templates do not need in .helmignore, or move large CRDs into a subchart, whose " +
		"files are not stored.",
}

const (
	shrinkRecord = "List what the templates do not need in .helmignore, or move it into a subchart."
	// nearLimit is the size from which a record is worth a warning.
	nearLimit = record.MaxStored * 8 / 10
)

func recordSize(_ context.Context, p *diagnose.Pass) error {
	if p.Result.RecordSize <= record.MaxStored {
		return nil
	}
	rendered := rehearsal.File{Name: "the rendered manifest", Data: []byte(p.Result.Manifest)}
	p.Report(diagnose.Finding{
		Code: codeTooLarge, Object: p.Result.Record.Ref, Remedy: shrinkRecord, Explains: p.Result.Record.Refusal,
		HelmError: "data: Too long: may not be more than 1048576 bytes",
		Message: fmt.Sprintf("The new record would take %d KiB, and the limit is 1 MiB. "+
			"The largest parts, compressed: %s.",
			p.Result.RecordSize>>10, largest(append(slices.Clone(p.Result.Files), rendered))),
	})
	return nil
}

// largest names the four files that take the most room in a record.
func largest(files []rehearsal.File) string {
	for at, file := range files {
		files[at].Data = record.Gzip(file.Data, gzip.BestSpeed)
	}
	slices.SortFunc(files, func(a, b rehearsal.File) int { return cmp.Compare(len(b.Data), len(a.Data)) })
	var names []string
	for _, file := range files[:min(len(files), 4)] {
		names = append(names, fmt.Sprintf("%s (%d KiB)", file.Name, len(file.Data)>>10))
	}
	return snag.List(names)
}

func nearSizeLimit(_ context.Context, p *diagnose.Pass) error {
	if last := p.History.Last(); last != nil && last.Size() >= nearLimit {
		p.Report(diagnose.Finding{
			Code: codeTooLarge, Object: last.Ref(), Optional: true, Remedy: shrinkRecord,
			Message: fmt.Sprintf("Revision %d takes %d KiB, and the limit is 1 MiB.", last.Revision, last.Size()>>10),
		})
	}
	return nil
}
