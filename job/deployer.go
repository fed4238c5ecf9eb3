package job

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/unsnag/unsnag/job/internal/cluster"
	"github.com/unsnag/unsnag/job/internal/record"
)

var helmVersion = regexp.MustCompile(`(?m)^v?(\d+)\.\d+`)

// DeployerOf asks a Helm binary for its version.
func DeployerOf(ctx context.Context, program string) (Deployer, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	command := exec.CommandContext(ctx, program, "version", "--short")
	command.WaitDelay = time.Second
	answer, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s version: %w", program, err)
	}
	if match := helmVersion.FindSubmatch(answer); match != nil {
		if major := Deployer("helm" + string(match[1])); major == Helm3 || major == Helm4 {
			return major, nil
		}
	}
	return "", fmt.Errorf("%s is neither Helm 3 nor Helm 4: its version is %.40q", program, strings.TrimSpace(string(answer)))
}

// likelyDeployer returns the helm on PATH, else what wrote the newest record, else Helm 4.
func likelyDeployer(ctx context.Context, store *record.Store) (Deployer, error) {
	if onPath, err := DeployerOf(ctx, "helm"); err == nil {
		return onPath, nil
	}
	history, err := store.History(ctx)
	if cluster.Refused(err, cluster.Forbidden) {
		return Helm4, nil // the plan names all that is missing
	}
	if err != nil {
		return "", err
	}
	if last := history.Last(); last != nil && !last.Payload.ByHelm4() {
		return Helm3, nil
	}
	return Helm4, nil
}
