package record

import (
	"encoding/json"
	"slices"
	"strings"
)

// File is a file of the stored chart that is no template.
type File struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
}

// CRDFiles returns the files in the stored chart's crds/. A record holds nothing of subcharts.
func (p *Payload) CRDFiles() []File {
	var stored struct {
		Chart struct {
			Files []File `json:"files"`
		} `json:"chart"`
	}
	_ = json.Unmarshal(p.raw, &stored) // a record may have given up its files
	return slices.DeleteFunc(stored.Chart.Files, func(file File) bool { return !strings.HasPrefix(file.Name, "crds/") })
}

// ChartName returns the stored chart's name and version, as `helm history` shows them.
func (p *Payload) ChartName() string {
	if p.Chart == nil || p.Chart.Metadata == nil {
		return ""
	}
	return p.Chart.Metadata.Name + "-" + p.Chart.Metadata.Version
}
