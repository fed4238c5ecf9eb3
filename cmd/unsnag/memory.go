package main

import (
	"os"
	"runtime/debug"
)

// How far the heap may grow between collections, in percent.
const (
	// rehearsalGrowth is low because a rehearsal holds every object of a release three times over.
	rehearsalGrowth = 75
	// scanGrowth is high because a scan keeps next to nothing of what it reads.
	scanGrowth = 400
)

// tuneCollector leaves a user's GOGC alone.
func tuneCollector(growth int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(growth)
	}
}
