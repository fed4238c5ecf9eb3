package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// trailVariable tells a stand-in which programs those above it have called, with a line for each: CALL PROGRAM.
	trailVariable = "_UNSNAG_HELM_TRAIL"
	// longestTrail ends a circle through a script that changes the arguments each time.
	longestTrail = 20
)

// findHelm returns the real Helm for a call: the one in HELM_BIN, else the first on PATH. It passes over this program.
// It also passes over one that has handed this very call back to unsnag, as a script named helm may, and then sets
// calledBack.
func findHelm(call []string) (program string, calledBack bool, err error) {
	trail := os.Getenv(trailVariable)
	if strings.Count(trail, "\n") >= longestTrail {
		return "", false, errors.New("the helm that unsnag calls keeps calling unsnag: set HELM_BIN to the real one")
	}
	candidates, err := helmCandidates()
	if err != nil {
		return "", false, err
	}
	key := fmt.Sprintf("%x ", sha256.Sum256([]byte(strings.Join(call, "\x00")))) // arguments may hold passwords
	for _, candidate := range candidates {
		if line := key + candidate + "\n"; !strings.Contains(trail, line) {
			return candidate, strings.Contains(trail, key), os.Setenv(trailVariable, trail+line)
		}
	}
	return "", false, errors.New("there is no helm on PATH besides unsnag itself: install Helm, or set HELM_BIN")
}

func helmCandidates() (programs []string, err error) {
	if named := os.Getenv("HELM_BIN"); named != "" {
		program, err := exec.LookPath(named)
		if err != nil {
			return nil, fmt.Errorf("HELM_BIN: %w", err)
		}
		programs = append(programs, program)
	}
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		// As in Go's own search, a relative folder does not count.
		if program, err := exec.LookPath(filepath.Join(folder, "helm")); err == nil && filepath.IsAbs(folder) {
			programs = append(programs, program)
		}
	}
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	self, err := os.Stat(executable)
	return slices.DeleteFunc(programs, func(program string) bool {
		info, err := os.Stat(program)
		return err != nil || os.SameFile(info, self)
	}), err
}
