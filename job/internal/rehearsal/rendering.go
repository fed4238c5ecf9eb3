package rehearsal

import (
	"github.com/unsnag/unsnag/job/internal/dialect"
	"github.com/unsnag/unsnag/job/internal/record"
)

// Rendering is the output of Helm's templates.
type Rendering struct {
	// Err is a failure of the templates. CRDs may be set all the same.
	Err      error
	Chart    string
	Manifest string
	// CRDs returns the definitions in crds/, of the chart and of its enabled subcharts.
	CRDs func() []FolderCRD
	// Files are what the record will hold of the chart.
	Files []File
	// RecordSize is the stored size of the new record, or an upper bound if that fits.
	RecordSize int
	// TellsInstall says that an install would differ from an upgrade: by its hooks, or by a template that asks which
	// of the two it is.
	TellsInstall bool
	// AsksOperation says that a template asks whether this is an install or an upgrade.
	AsksOperation bool
	// HelmInDoubt says that the deployer's exact Helm is not known, and that the chart reads its version, or the
	// values hold a null, or only an older Helm could render it.
	HelmInDoubt bool
	// MayShowHelmVersion says that a template can get at Helm's version.
	MayShowHelmVersion bool

	request renderRequest
	// failure is Err with its type.
	failure error
	// values are those that the templates were given.
	values dialect.Table
	// reads are the templates' lookups, in order.
	reads []read
	// openEnded says that an object depends on whether its document is trimmed.
	openEnded bool
	// others returns the renderings of the other Helms that may be the deployer's.
	others func() ([]take, error)

	crdFiles  []File
	hooks     []record.Hook
	usesClock bool
}
