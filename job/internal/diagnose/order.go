package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// Order validates the checks, and returns them by phase and each after those that it names. Where that leaves a
// choice, they keep the order of the list.
func Order(checks []*Check) ([]*Check, error) {
	byName, err := index(checks)
	if err != nil {
		return nil, err
	}
	var ordered []*Check
	var place func(check *Check, waiting []string) error
	place = func(check *Check, waiting []string) error {
		if slices.Contains(ordered, check) {
			return nil
		}
		if slices.Contains(waiting, check.Name) {
			return fmt.Errorf("the checks %s follow each other in a circle", strings.Join(waiting, ", "))
		}
		for _, name := range check.After {
			earlier := byName[name]
			if earlier == nil {
				return fmt.Errorf("check %s follows %s, which is not listed", check.Name, name)
			}
			if earlier.Phase > check.Phase {
				return fmt.Errorf("check %s follows %s, which is of a later phase", check.Name, name)
			}
			if err := place(earlier, append(waiting, check.Name)); err != nil {
				return err
			}
		}
		ordered = append(ordered, check)
		return nil
	}
	for _, check := range checks {
		if err := place(check, nil); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(ordered, func(a, b *Check) int { return cmp.Compare(a.Phase, b.Phase) })
	return ordered, nil
}

// index returns the checks by name, once each has been found sound on its own.
func index(checks []*Check) (map[string]*Check, error) {
	byName := map[string]*Check{}
	explained := map[snag.Code]*snag.Explanation{}
	for _, check := range checks {
		switch {
		case byName[check.Name] != nil:
			return nil, fmt.Errorf("two checks are named %s", check.Name)
		case check.doesNothing():
			return nil, fmt.Errorf("check %s has no function", check.Name)
		case len(check.Codes) == 0:
			return nil, fmt.Errorf("check %s declares no code", check.Name)
		}
		byName[check.Name] = check
		for _, code := range check.Codes {
			if known := explained[code.Code]; known != nil && known != code {
				return nil, fmt.Errorf("check %s explains the code %s a second time", check.Name, code.Code)
			}
			explained[code.Code] = code
		}
	}
	return byName, nil
}
