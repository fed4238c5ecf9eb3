package source

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"helm.sh/helm/v4/pkg/downloader"
	"helm.sh/helm/v4/pkg/getter"
	"helm.sh/helm/v4/pkg/provenance"
	"helm.sh/helm/v4/pkg/registry"
	"helm.sh/helm/v4/pkg/repo/v1"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// locate stands in for Helm's LocateChart, which prints to standard output and writes below the home folder.
func (f *fetcher) locate(ctx context.Context) (string, error) {
	ref, version := strings.TrimSpace(f.Ref), strings.TrimSpace(f.Version)
	if ref == "" {
		return "", snag.Invalidf("no chart given")
	}
	if version == "" && f.Devel {
		version = ">0.0.0-0"
	}
	// Helm 3 prefers a local path even to --repo.
	if f.Repo == "" || f.helm3 {
		if _, err := os.Stat(ref); err == nil {
			return f.local(ref)
		} else if filepath.IsAbs(ref) || strings.HasPrefix(ref, ".") {
			return "", snag.Invalidf("chart: %w", err)
		}
	}
	if f.Repo == "" && !strings.Contains(ref, "/") {
		return "", snag.Invalidf("chart %q is no folder or file; "+
			"name a remote chart as REPO/NAME, by URL, or with --repo", ref)
	}
	if registry.IsOCI(f.Repo) {
		return "", snag.Invalidf("--repo takes no registry; give the chart as %s/%s",
			strings.TrimSuffix(f.Repo, "/"), ref)
	}
	path, err := f.download(ctx, ref, version)
	if err != nil {
		return "", fmt.Errorf("chart %s not fetched: %w", ref, err)
	}
	return filepath.Abs(path)
}

func (f *fetcher) local(ref string) (string, error) {
	path, err := filepath.Abs(ref)
	if err == nil && f.Verify {
		if _, err := downloader.VerifyChart(path, path+".prov", f.Keyring); err != nil {
			return "", snag.Invalidf("--verify: %w", err)
		}
	}
	return path, err
}

func (f *fetcher) download(ctx context.Context, ref, version string) (string, error) {
	f.learnLogins(ctx)
	client, err := f.registryClient()
	if err != nil {
		return "", err
	}
	cache, err := cacheFolder(f.settings.ContentCache)
	if err != nil {
		return "", err
	}
	options := f.getterOptions()
	if registry.IsOCI(ref) {
		options = append(options, getter.WithRegistryClient(client))
	}
	if f.Repo != "" {
		if ref, err = f.findInRepo(ctx, cache, ref, version); err != nil {
			return "", err
		}
		if !f.PassCredentials && !sameOrigin(f.Repo, ref) {
			options = append(options, getter.WithBasicAuth("", ""))
		}
	}
	charts := downloader.ChartDownloader{
		Out:              io.Discard,
		Keyring:          f.Keyring,
		Getters:          f.getters(),
		Options:          options,
		RegistryClient:   client,
		RepositoryConfig: f.settings.RepositoryConfig,
		RepositoryCache:  f.settings.RepositoryCache,
		ContentCache:     cache,
	}
	fetch := charts.DownloadToCache
	// Helm 3 has no content cache, so it sees a version that was published again. And DownloadToCache asks for the
	// provenance file without credentials or CA.
	if f.helm3 || f.Verify {
		folder := filepath.Join(cache, "unsnag", fmt.Sprintf("%x", sha256.Sum256([]byte(ref))))
		if err := os.MkdirAll(folder, 0o750); err != nil {
			return "", err
		}
		charts.Cache = &downloader.DiskCache{Root: folder} // stays empty
		fetch = func(ref, version string) (string, *provenance.Verification, error) {
			return charts.DownloadTo(ref, version, folder)
		}
	}
	if f.Verify {
		charts.Verify = downloader.VerifyAlways
	}
	var path string
	err = retry(ctx, func() (err error) {
		path, _, err = fetch(ref, version)
		return err
	})
	return path, err
}

func (f *fetcher) getterOptions() []getter.Option {
	return []getter.Option{
		getter.WithPassCredentialsAll(f.PassCredentials),
		getter.WithTLSClientConfig(f.CertFile, f.KeyFile, f.CAFile),
		getter.WithInsecureSkipVerifyTLS(f.InsecureSkipTLSVerify),
		getter.WithPlainHTTP(f.PlainHTTP),
		getter.WithBasicAuth(f.Username, f.Password),
	}
}

// findInRepo returns the URL of a chart in --repo.
func (f *fetcher) findInRepo(ctx context.Context, cache, name, version string) (string, error) {
	address, err := repo.ResolveReferenceURL(f.Repo, "index.yaml")
	if err != nil {
		return "", snag.Invalidf("--repo is no URL")
	}
	content, err := f.get(ctx, address, append(f.getterOptions(), getter.WithURL(f.Repo))...)
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp(cache, "index-")
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close(); _ = os.Remove(file.Name()) }()
	if _, err := file.Write(content); err != nil {
		return "", err
	}
	index, err := repo.LoadIndexFile(file.Name())
	if err != nil {
		return "", fmt.Errorf("%s is no chart repository: %w", f.Repo, err)
	}
	entry, err := index.Get(name, version)
	if err != nil {
		return "", fmt.Errorf("repository %s: %w", f.Repo, err)
	}
	if len(entry.URLs) == 0 {
		return "", fmt.Errorf("repository %s lists version %s without a URL", f.Repo, entry.Version)
	}
	return repo.ResolveReferenceURL(f.Repo, entry.URLs[0])
}

// get downloads with the getter for the address's scheme, which may be a plugin.
func (f *fetcher) get(ctx context.Context, address string, options ...getter.Option) (content []byte, err error) {
	scheme, _, _ := strings.Cut(address, "://")
	client, err := f.getters().ByScheme(scheme)
	if err != nil {
		return nil, snag.Invalidf("%s: no protocol or Helm plugin can download this", address)
	}
	err = retry(ctx, func() error {
		body, err := client.Get(address, options...)
		if err == nil {
			content = body.Bytes()
		}
		return err
	})
	return content, err
}

func sameOrigin(a, b string) bool {
	origin := func(address string) string {
		parsed, err := url.Parse(address)
		if err != nil {
			return address
		}
		defaultPort := map[string]string{"http": ":80", "https": ":443"}[parsed.Scheme]
		return parsed.Scheme + "://" + strings.TrimSuffix(parsed.Host, defaultPort)
	}
	return origin(a) == origin(b)
}
