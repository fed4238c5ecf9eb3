package source

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/downloader"
	"helm.sh/helm/v4/pkg/ignore"
	"sigs.k8s.io/yaml"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// ensureDependencies returns the path of the chart with every dependency in place.
func (f *fetcher) ensureDependencies(ctx context.Context, path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	glance := glanceAtArchive
	if info.IsDir() {
		glance = glanceAtFolder
	}
	if glance(path) {
		return path, nil
	}
	missing, err := missingDependencies(path)
	if err != nil || missing == "" {
		return path, err
	}
	if !f.DependencyUpdate || !info.IsDir() {
		return "", snag.Invalidf("found in Chart.yaml, but missing in charts/ directory: %s; "+
			"run `helm dependency build` on the chart's folder, or pass --dependency-update", missing)
	}
	if path, err = f.updateDependencies(ctx, path); err != nil {
		return "", fmt.Errorf("dependencies not fetched: %w", err)
	}
	return path, nil
}

// missingDependencies is Helm's own check, which loads the whole chart.
func missingDependencies(path string) (string, error) {
	loaded, err := loader.Load(path)
	if err != nil {
		return "", snag.Invalidf("chart %s: %s", path, parseProblem(err))
	}
	var missing []string
	for _, wanted := range loaded.Metadata.Dependencies {
		isWanted := func(sub *chart.Chart) bool { return sub.Name() == wanted.Name }
		if !slices.ContainsFunc(loaded.Dependencies(), isWanted) {
			missing = append(missing, wanted.Name)
		}
	}
	return strings.Join(missing, ", "), nil
}

// updateDependencies works in place, as Helm does, so that Helm then deploys the very versions that were rehearsed.
func (f *fetcher) updateDependencies(ctx context.Context, path string) (string, error) {
	if !writable(path) {
		scratch, err := os.MkdirTemp("", "unsnag-chart-")
		if err != nil {
			return "", err
		}
		if err := os.CopyFS(scratch, os.DirFS(path)); err != nil {
			return "", err
		}
		path = scratch
	}
	f.learnLogins(ctx)
	manager := downloader.Manager{
		Out: io.Discard, ChartPath: path, Keyring: f.Keyring,
		Getters: f.getters(), RepositoryConfig: f.settings.RepositoryConfig,
	}
	var err error
	if manager.RegistryClient, err = f.registryClient(); err != nil {
		return "", err
	}
	if manager.RepositoryCache, err = cacheFolder(f.settings.RepositoryCache); err != nil {
		return "", err
	}
	if manager.ContentCache, err = cacheFolder(f.settings.ContentCache); err != nil {
		return "", err
	}
	return path, retry(ctx, manager.Update)
}

// inventory compares the dependencies that a chart declares with the names in its charts/ folder.
// It spares the healthy path a second load of the chart; whatever it doubts goes to Helm's check.
type inventory struct {
	APIVersion   string `json:"apiVersion"`
	Dependencies []struct {
		Name string `json:"name"`
	} `json:"dependencies"`
	present []string
}

var packagedName = regexp.MustCompile(`^(.+?)-v?\d+\.\d+.*\.tgz$`)

func (i *inventory) add(entry string) {
	i.present = append(i.present, packagedName.ReplaceAllString(entry, "$1"))
}

func (i *inventory) complete() bool {
	for _, wanted := range i.Dependencies {
		if !slices.Contains(i.present, wanted.Name) {
			return false
		}
	}
	return i.APIVersion != ""
}

func glanceAtFolder(path string) bool {
	var found inventory
	for _, name := range []string{"Chart.yaml", "requirements.yaml"} {
		content, err := os.ReadFile(filepath.Join(path, name))
		if err == nil && yaml.Unmarshal(content, &found) != nil {
			return false
		}
	}
	rules, err := ignore.ParseFile(filepath.Join(path, ignore.HelmIgnore))
	if err != nil {
		rules = ignore.Empty()
	}
	ignored := func(name string) bool {
		info, err := os.Stat(filepath.Join(path, name))
		return err != nil || rules.Ignore(name, info)
	}
	entries, _ := os.ReadDir(filepath.Join(path, "charts"))
	for _, entry := range entries {
		name := "charts/" + entry.Name()
		if ignored("charts") || ignored(name) {
			continue
		}
		if strings.HasSuffix(name, ".tgz") || !ignored(name+"/Chart.yaml") {
			found.add(entry.Name())
		}
	}
	return found.complete()
}

// maxGlance is Helm's limit for a decompressed chart.
const maxGlance = 100 << 20

func glanceAtArchive(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return false
	}
	var found inventory
	archive := tar.NewReader(io.LimitReader(unzipped, maxGlance))
	// A chart of apiVersion v1 may have a requirements.yaml anywhere in the archive.
	for !found.complete() || found.APIVersion == chart.APIVersionV1 {
		header, err := archive.Next()
		if err != nil {
			return errors.Is(err, io.EOF) && found.complete()
		}
		_, name, _ := strings.Cut(header.Name, "/")
		if entry, ok := strings.CutPrefix(name, "charts/"); ok {
			if folder, isChart := strings.CutSuffix(entry, "/Chart.yaml"); isChart || strings.HasSuffix(entry, ".tgz") {
				found.add(folder)
			}
		} else if name == "Chart.yaml" || name == "requirements.yaml" {
			content, err := io.ReadAll(io.LimitReader(archive, 1<<20))
			if err != nil || yaml.Unmarshal(content, &found) != nil {
				return false
			}
		}
	}
	return true
}
