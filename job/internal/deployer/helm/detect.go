package helm

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/dialect"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// DeployerOf returns the deployer of a Helm's major version.
func DeployerOf(helm dialect.Helm) snag.Deployer {
	return snag.Deployer(fmt.Sprint("helm", helm.Major()))
}

// Program returns the Helm that runs us as its plugin, or else the one on PATH.
func Program() string { return cmp.Or(os.Getenv("HELM_BIN"), "helm") }

// Ask asks a Helm binary which Helm it is.
func Ask(ctx context.Context, program string) (dialect.Helm, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	command := exec.CommandContext(ctx, program, "version")
	command.WaitDelay = time.Second
	answer, err := command.Output()
	if err != nil {
		return dialect.Helm{}, fmt.Errorf("%s version: %w", program, err)
	}
	helm, err := dialect.Parse(string(answer))
	if err != nil {
		return dialect.Helm{}, fmt.Errorf("%s is %w", program, err)
	}
	return helm, nil
}

// Finder returns the exact Helm that will deploy, or an error if that is not known.
type Finder func() (dialect.Helm, error)

// Given returns the finder for a version that the user has given, which may be none.
func Given(version string) Finder {
	return func() (dialect.Helm, error) { return dialect.Parse(version) }
}

// Asking returns the finder for a program. That is asked only once, and only if the answer matters.
func Asking(ctx context.Context, program string) Finder {
	return sync.OnceValues(func() (dialect.Helm, error) { return Ask(ctx, program) })
}

// Unless prefers a version that the user has given. A Helm of that very version still knows more of its own build.
func (find Finder) Unless(given string) Finder {
	if given == "" {
		return find
	}
	return func() (dialect.Helm, error) {
		wanted, err := dialect.Parse(given)
		if err != nil {
			return wanted, err
		}
		found, err := find()
		if err == nil && (found.Version == wanted.Version || "v"+found.String() == wanted.Version) {
			return found, nil
		}
		return wanted, nil
	}
}

// Of returns a finder that passes over a Helm of another major version.
func (find Finder) Of(name snag.Deployer) Finder {
	return func() (dialect.Helm, error) {
		found, err := find()
		if err == nil && DeployerOf(found) != name {
			return found, fmt.Errorf("the helm at hand is %s, and not %s", found, name)
		}
		return found, err
	}
}

// Likely returns the Helm that is found, else what wrote the newest record, else Helm 4.
func Likely(ctx context.Context, find Finder, store *record.Store) (snag.Deployer, error) {
	if found, err := find(); err == nil {
		return DeployerOf(found), nil
	}
	history, err := store.History(ctx)
	if cluster.Refused(err, cluster.Forbidden) {
		return snag.Helm4, nil // the plan names all that is missing
	}
	if err != nil {
		return "", err
	}
	if last := history.Last(); last != nil && !last.Payload.ByHelm4() {
		return snag.Helm3, nil
	}
	return snag.Helm4, nil
}
