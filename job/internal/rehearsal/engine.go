package rehearsal

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/version"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/rest"

	"github.com/unsnag/unsnag/job/internal/dialect"
	"github.com/unsnag/unsnag/job/internal/pick"
	"github.com/unsnag/unsnag/job/internal/record"
)

// engine is one major version of Helm's SDK.
type engine interface {
	// open returns a copy of the chart for one rendering.
	open() (openChart, error)
	// update has Helm's Kubernetes client bring one object from original, which may be nil, to target.
	update(original, target *resource.Info, options updateOptions) error
}

// newEngine starts to load the chart.
func newEngine(upgrade *Upgrade) engine {
	var made engine
	if upgrade.Deployer.Render.SDK == 3 {
		made = newHelm3(upgrade)
	} else {
		made = newHelm4(upgrade)
	}
	if upgrade.Incoming.Path == "" {
		return made
	}
	go func() {
		// Starting Helm takes a while, so it is asked for its version while the cluster is read.
		if chart, err := made.open(); err == nil && upgrade.leanings(chart.contents(), renderRequest{}).some() {
			upgrade.ownHelm()
		}
	}()
	return made
}

// openChart offers the steps of Helm's rendering one by one. Helm's actions take them in one go, which would leave no
// way to merge the values as another version does.
type openChart interface {
	contents() contents
	// crds returns the files in crds/, of the chart and its subcharts.
	crds() []File
	replaceDefaults(defaults dialect.Table)
	// processDependencies drops the disabled subcharts, and resolves aliases and imported values.
	processDependencies(given dialect.Table) error
	// validate holds the values against the schemas.
	validate(values dialect.Table) error
	// execute returns the output of each template by its name.
	execute(ctx context.Context, run execution) (map[string]string, error)
	// assemble has Helm's install action post-render and sort those outputs, and pick out the hooks.
	assemble(ctx context.Context, run assembly) (renderOutput, error)
}

// contents is a chart as both SDKs have it.
type contents struct {
	dialect.Chart

	version, kubeVersion, kind string
	// stored are the templates and files that a record holds. The other two include those of subcharts.
	stored, templates, files []File
}

func (c *contents) add(templates, files []File) {
	c.stored, c.templates, c.files = slices.Concat(templates, files), templates, files
}

func (c *contents) include(subchart contents) {
	c.Subcharts = append(c.Subcharts, subchart.Chart)
	c.templates = append(c.templates, subchart.templates...)
	c.files = append(c.files, subchart.files...)
}

// execution is all that the templates see.
type execution struct {
	values    dialect.Table
	helm      dialect.Helm
	server    version.Info
	apis      []string
	lookup    *rest.Config
	install   bool
	release   string
	namespace string
	revision  int
}

// assembly is the output of the templates, and what else goes into a release.
type assembly struct {
	files      map[string]string
	given      dialect.Table
	serverSide bool
	// restore completes a document of the release, if the files are abridged.
	restore func(string) string
}

// echoes returns templates that only repeat the output, which they find in outputs.
func (a assembly) echoes(chart string) []File {
	var templates []File
	for name := range a.files {
		echo := []byte("{{ index .Values .Template.Name }}")
		templates = append(templates, File{Name: strings.TrimPrefix(name, chart+"/"), Data: echo})
	}
	return templates
}

func (a assembly) outputs() dialect.Table {
	outputs := dialect.Table{}
	for name, text := range a.files {
		outputs[name] = text
	}
	return outputs
}

type renderOutput struct {
	manifest string
	hooks    []record.Hook
	// release is the record that Helm would store.
	release record.Unpacked
}

// unpackedOf takes Helm's release without its manifest and its chart's files, and those.
func unpackedOf[File any](bare any, manifest string, files ...[]File) record.Unpacked {
	parts := pick.Map(slices.Concat(files...), func(file File) any { return file })
	return record.Unpacked{Parts: append(parts, bare), Manifest: manifest}
}

type updateOptions struct {
	serverSide, forceConflicts, migrate, replace, threeWay bool
}

// copyEach keeps a nil list nil, since Helm treats that differently from an empty one.
func copyEach[Item any](items []*Item) []*Item {
	copies := slices.Clone(items)
	for at, item := range items {
		copies[at] = new(*item)
	}
	return copies
}

func names[Name ~string](typed []Name) []string {
	plain := make([]string, len(typed))
	for at, name := range typed {
		plain[at] = string(name)
	}
	return plain
}
