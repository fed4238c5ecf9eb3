package charts_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const layout = "each pair is a folder with old or old.tgz, new or new.tgz, and optionally values.yaml"

// pair is an upgrade from one chart to another. Its paths are absolute, and values may be empty.
type pair struct {
	name, old, next, values string
}

// readPairs returns the pairs of a folder, ordered by name.
func readPairs(folder string) ([]pair, error) {
	if folder == "" {
		return nil, errors.New(`name a folder of pairs, as in "make test-charts CHARTS=DIR": ` + layout)
	}
	folder, err := filepath.Abs(folder)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, fmt.Errorf("the folder of pairs: %w", err)
	}
	var pairs []pair
	var faults error
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			p, err := readPair(filepath.Join(folder, entry.Name()))
			pairs, faults = append(pairs, p), errors.Join(faults, err)
		}
	}
	if len(pairs) == 0 {
		faults = fmt.Errorf("%s holds no pair", folder)
	}
	if faults != nil {
		return nil, fmt.Errorf("%w\n%s", faults, layout)
	}
	return pairs, nil
}

func readPair(folder string) (pair, error) {
	p := pair{name: filepath.Base(folder)}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return p, err
	}
	slots := map[string]*string{
		"old": &p.old, "old.tgz": &p.old, "new": &p.next, "new.tgz": &p.next, "values.yaml": &p.values,
	}
	for _, entry := range entries {
		path, slot := filepath.Join(folder, entry.Name()), slots[entry.Name()]
		switch {
		case strings.HasPrefix(entry.Name(), "."):
			continue
		case slot == nil:
			return p, fmt.Errorf("%s does not belong in a pair", path)
		case *slot != "":
			return p, fmt.Errorf("%s and %s are both there", *slot, path)
		case filepath.Ext(path) == "":
			if _, err := os.Stat(filepath.Join(path, "Chart.yaml")); err != nil {
				return p, fmt.Errorf("%s is no chart: %w", path, err)
			}
		}
		*slot = path
	}
	if p.old == "" {
		return p, fmt.Errorf("%s has no old chart", folder)
	}
	if p.next == "" {
		return p, fmt.Errorf("%s has no new chart", folder)
	}
	return p, nil
}
