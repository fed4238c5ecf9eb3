package snag

import (
	"slices"
)

// Skips are the findings that --skip leaves alone.
type Skips struct {
	skipped []scoped
}

// ParseSkips reads the values of --skip, which must name known codes.
func ParseSkips(items []string, known []Code) (Skips, error) {
	words := make([]string, len(known))
	for i, code := range known {
		words[i] = string(code)
	}
	skipped, err := parseScoped("--skip", items, words)
	return Skips{skipped}, err
}

// Covers reports whether the finding is to be left alone.
func (s Skips) Covers(code Code, ref Ref) bool {
	return slices.ContainsFunc(s.skipped, func(item scoped) bool {
		return item.word == string(code) && item.covers(ref)
	})
}
