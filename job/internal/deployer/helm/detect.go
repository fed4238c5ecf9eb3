package helm

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"time"

	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/record"
	"github.com/unsnag/unsnag/job/internal/snag"
)

var printedVersion = regexp.MustCompile(`(?m)^v?\d+\.\d+(\.\d+)?`)

// Version is a version of Helm 3 or Helm 4.
type Version struct{ number *utilversion.Version }

// ParseVersion reads a version such as 4.1.0, or all that `helm version --short` prints.
func ParseVersion(text string) (Version, error) {
	number, err := utilversion.ParseGeneric(printedVersion.FindString(text))
	if err != nil || number.Major() != 3 && number.Major() != 4 {
		return Version{}, fmt.Errorf("neither Helm 3 nor Helm 4: its version is %.40q", strings.TrimSpace(text))
	}
	return Version{number}, nil
}

// Deployer returns the deployer of that major version.
func (v Version) Deployer() snag.Deployer { return snag.Deployer(fmt.Sprint("helm", v.number.Major())) }

func (v Version) String() string { return v.number.String() }

// Ask asks a Helm binary which Helm it is.
func Ask(ctx context.Context, program string) (Version, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	command := exec.CommandContext(ctx, program, "version", "--short")
	command.WaitDelay = time.Second
	answer, err := command.Output()
	if err != nil {
		return Version{}, fmt.Errorf("%s version: %w", program, err)
	}
	version, err := ParseVersion(string(answer))
	if err != nil {
		return Version{}, fmt.Errorf("%s is %w", program, err)
	}
	return version, nil
}

// Finder returns the exact version of the Helm that will deploy, or an error if that is not known.
type Finder func() (Version, error)

// Find returns the finder for a version that the user has given or, without one, for the helm on PATH. That is asked
// only once, and only if the answer matters.
func Find(ctx context.Context, given string) Finder {
	if given != "" {
		return func() (Version, error) { return ParseVersion(given) }
	}
	return sync.OnceValues(func() (Version, error) { return Ask(ctx, "helm") })
}

// Likely returns the Helm that is found, else what wrote the newest record, else Helm 4.
func Likely(ctx context.Context, find Finder, store *record.Store) (snag.Deployer, error) {
	if found, err := find(); err == nil {
		return found.Deployer(), nil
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
