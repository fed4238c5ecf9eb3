package check

import (
	"slices"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/manifest"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// folderCRD is a definition in crds/.
type folderCRD struct {
	// outline lacks the descriptions, which a healthy run is spared from parsing.
	outline object
	text    string
}

// whole returns the definition as the chart has it.
func (s *Scope) whole(crd folderCRD) object {
	for _, doc := range s.Parser.Doc(crd.text).Objects {
		if snag.RefOf(doc).Is(snag.CRD) && doc.GetName() == crd.outline.GetName() {
			return manifest.Place(doc, cluster.Resource{}, "")
		}
	}
	return crd.outline
}

// folderCRDs returns the definitions in crds/, each once. A file that does not parse is left out: an upgrade never reads it.
func (s *Scope) folderCRDs() []folderCRD {
	if s.folderOf == s.Result.Rendering {
		return s.folder
	}
	var texts, outlines []string
	for _, file := range s.Result.CRDs {
		for _, text := range manifest.Split(string(file.Data)) {
			texts, outlines = append(texts, text), append(outlines, manifest.WithoutDescriptions(text))
		}
	}
	s.folder, s.folderOf = nil, s.Result.Rendering
	for at, doc := range s.Parser.Docs(outlines) {
		if doc.Err != nil {
			doc = s.Parser.Doc(texts[at])
		}
		for _, obj := range doc.Objects {
			known := slices.ContainsFunc(s.folder, func(crd folderCRD) bool { return crd.outline.GetName() == obj.GetName() })
			if snag.RefOf(obj).GVK() == snag.CRDRef("").GVK() && !known {
				s.folder = append(s.folder, folderCRD{manifest.Place(obj, cluster.Resource{}, ""), texts[at]})
			}
		}
	}
	return s.folder
}

func (s *Scope) inCRDsFolder(ref snag.Ref) bool {
	return ref.Is(snag.CRD) && slices.ContainsFunc(s.folderCRDs(), func(crd folderCRD) bool { return crd.outline.GetName() == ref.Name })
}

// managedCRDs returns the definitions in crds/ that are unsnag's to look after.
func (s *Scope) managedCRDs() []folderCRD {
	if s.Flags.SkipCRDs || s.Deployer == snag.ArgoCD {
		return nil
	}
	return where(s.folderCRDs(), func(crd folderCRD) bool { return s.Result.Change(snag.RefOf(crd.outline).Key()) == nil })
}

// upToDate reports whether the live definition is the chart's. Descriptions count only where something would apply
// them: on their own they are not worth a warning.
func (s *Scope) upToDate(crd folderCRD, live object) bool {
	applied := s.Consent.Allows(snag.CRDs, snag.RefOf(live)) || s.Rehearser.InstallsCRDs(s.Result.Install)
	return !applied && manifest.SameButDescriptions(defining(crd.outline).Object, defining(live).Object) || sameDefinition(s.whole(crd), live)
}
