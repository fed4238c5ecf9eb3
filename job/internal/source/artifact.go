package source

import (
	"context"
	_ "crypto/sha512" // Flux may be set to sha384 or sha512, which go-digest finds only if they are linked
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/registry"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// ErrOutOfReach marks an artifact that could not be downloaded, as opposed to one that is wrong.
var ErrOutOfReach = errors.New("out of reach")

const (
	// A network policy drops packets without an answer, so only a timeout reveals it. The timeout can be short, since
	// the server is in the same cluster.
	artifactDialTimeout = 3 * time.Second
	artifactTimeout     = time.Minute
	maxArtifactBytes    = 100 << 20
)

// Artifact downloads a chart from Flux's source-controller, verifies its digest and returns its path.
func Artifact(ctx context.Context, address, wantDigest string) (string, error) {
	want, err := parseDigest(wantDigest)
	if err != nil {
		return "", err
	}
	content, err := getArtifact(ctx, address)
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrOutOfReach, err)
	}
	if err := verify(content, want); err != nil {
		return "", err
	}
	cache, err := cacheFolder(cli.New().ContentCache)
	if err != nil {
		return "", err
	}
	// Renamed into place, since another run may be reading the same artifact.
	file, err := os.CreateTemp(cache, "artifact-")
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	path := filepath.Join(cache, "artifact-"+want.Encoded()+".tgz")
	if err := errors.Join(err, file.Close()); err != nil {
		return "", err
	}
	return path, os.Rename(file.Name(), path)
}

func getArtifact(ctx context.Context, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	dialer := &net.Dialer{Timeout: artifactDialTimeout}
	client := http.Client{Timeout: artifactTimeout, Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: dialer.DialContext, DisableKeepAlives: true,
	}}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", address, response.Status)
	}
	return io.ReadAll(io.LimitReader(response.Body, maxArtifactBytes))
}

// VerifyDigest compares a file with a digest such as sha256:abc.
func VerifyDigest(path, wantDigest string) error {
	want, err := parseDigest(wantDigest)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return verify(content, want)
}

func parseDigest(text string) (digest.Digest, error) {
	parsed, err := digest.Parse(text)
	if err != nil {
		return "", fmt.Errorf("its digest %q cannot be verified: %w", text, err)
	}
	return parsed, nil
}

func verify(content []byte, want digest.Digest) error {
	if got := want.Algorithm().FromBytes(content); got != want {
		return fmt.Errorf("its digest is %s, and should be %s", got, want)
	}
	return nil
}

// Tag picks a tag of a registry: the highest version in Range that matches the regular expression Filter. Without a
// Range, it picks Name.
type Tag struct {
	Name, Range, Filter string
}

// ResolveTag returns the digest of the manifest that a tag of chart.Ref points to.
func ResolveTag(ctx context.Context, chart ChartOptions, tag Tag) (string, error) {
	filter, err := regexp.Compile(tag.Filter)
	if err != nil {
		return "", snag.Invalidf("the filter for tags: %w", err)
	}
	fetch := newFetcher(ctx, Command{Major: 4}, chart)
	client, err := fetch.registryClient()
	if err != nil {
		return "", err
	}
	fetch.learnLogins(ctx)
	repository := strings.TrimPrefix(chart.Ref, registry.OCIScheme+"://")
	return interruptible(ctx, func() (resolved string, err error) {
		err = retry(ctx, func() error {
			name := tag.Name
			if tag.Range != "" {
				tags, err := client.Tags(repository)
				if err != nil {
					return err
				}
				tags = slices.DeleteFunc(tags, func(name string) bool { return !filter.MatchString(name) })
				if name, err = registry.GetTagMatchingVersionOrConstraint(tags, tag.Range); err != nil {
					return err
				}
			}
			manifest, err := client.Resolve(repository + ":" + strings.ReplaceAll(name, "+", "_"))
			resolved = manifest.Digest.String()
			return err
		})
		return resolved, err
	})
}
