package source

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/getter"
	"helm.sh/helm/v4/pkg/registry"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// fetcher downloads with Helm 4's code, whose repositories, registries and plugins are also those of Helm 3.
type fetcher struct {
	ChartOptions
	helm3    bool
	settings *cli.EnvSettings
	// getters is lazy because it reads every installed plugin.
	getters func() getter.Providers
	// leftOver are the variables of the last download plugin. Helm 3 passes them on to its post-renderer.
	leftOver []string
	// sealed keeps values from being read from this machine, or through its plugins.
	sealed bool
}

func newFetcher(ctx context.Context, command Command, chart ChartOptions) *fetcher {
	settings := command.settings()
	settings.RegistryConfig = cmp.Or(chart.RegistryConfig, settings.RegistryConfig)
	settings.RepositoryConfig = cmp.Or(chart.RepositoryConfig, settings.RepositoryConfig)
	settings.RepositoryCache = cmp.Or(chart.RepositoryCache, settings.RepositoryCache)
	settings.ContentCache = cmp.Or(chart.ContentCache, settings.ContentCache)
	if chart.Keyring == "" {
		home, _ := os.UserHomeDir()
		chart.Keyring = filepath.Join(cmp.Or(os.Getenv("GNUPGHOME"), filepath.Join(home, ".gnupg")), "pubring.gpg")
	}
	f := &fetcher{ChartOptions: chart, helm3: command.Major == 3, settings: settings}
	f.getters = sync.OnceValue(func() getter.Providers {
		if f.helm3 {
			return append(getter.Getters(), f.plugins3(ctx, command.Program)...)
		}
		return append(getter.Getters(), f.plugins4(command.Program)...)
	})
	return f
}

func (f *fetcher) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: f.InsecureSkipTLSVerify}
	if f.CertFile != "" && f.KeyFile != "" {
		certificate, err := tls.LoadX509KeyPair(f.CertFile, f.KeyFile)
		if err != nil {
			return nil, snag.Invalidf("--cert-file and --key-file: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	if f.CAFile != "" {
		bundle, err := os.ReadFile(f.CAFile)
		if err != nil {
			return nil, snag.Invalidf("--ca-file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(bundle) {
			return nil, snag.Invalidf("--ca-file: %s holds no PEM certificate", f.CAFile)
		}
	}
	return config, nil
}

func (f *fetcher) registryClient() (*registry.Client, error) {
	config, err := f.tlsConfig()
	if err != nil {
		return nil, err
	}
	options := []registry.ClientOption{
		registry.ClientOptEnableCache(true),
		registry.ClientOptWriter(io.Discard),
		registry.ClientOptCredentialsFile(f.settings.RegistryConfig),
		registry.ClientOptBasicAuth(f.Username, f.Password),
		registry.ClientOptHTTPClient(&http.Client{
			Timeout:   getter.DefaultHTTPTimeout * time.Second,
			Transport: &http.Transport{TLSClientConfig: config, Proxy: http.ProxyFromEnvironment},
		}),
	}
	if f.PlainHTTP {
		options = append(options, registry.ClientOptPlainHTTP())
	}
	client, err := registry.NewClient(options...)
	if err != nil {
		return nil, snag.Invalidf("registry configuration %s: %w", f.settings.RegistryConfig, err)
	}
	return client, nil
}

// cacheFolder returns Helm's own folder, or a temporary one on a read-only root.
func cacheFolder(helms string) (string, error) {
	// Without a home, Helm's defaults land in the working directory.
	homeless := os.Getenv("HOME") == "" && !filepath.IsAbs(helms)
	if !homeless && os.MkdirAll(helms, 0o750) == nil && writable(helms) {
		return helms, nil
	}
	folder, err := os.MkdirTemp("", "unsnag-cache-")
	if err != nil {
		return "", fmt.Errorf("no writable folder for downloads; mount one at %s: %w", os.TempDir(), err)
	}
	return folder, nil
}

func writable(folder string) bool {
	probe, err := os.MkdirTemp(folder, ".unsnag-")
	return err == nil && os.Remove(probe) == nil
}

var retryPauses = []time.Duration{200 * time.Millisecond, 600 * time.Millisecond, 2 * time.Second}

// retry repeats a download for about three seconds while it fails in a way that may pass.
func retry(ctx context.Context, download func() error) error {
	for _, pause := range retryPauses {
		err := download()
		if err == nil || !mayPass(err) {
			return err
		}
		zerolog.Ctx(ctx).Info().Stringer("pause", pause).Msg("download failed; trying again")
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
	return download()
}

// Helm's HTTP getter and its registry client give the status only as text.
var passingStatus = regexp.MustCompile(`( : |status code )(408|429|500|502|503|504)\b`)

func mayPass(err error) bool {
	if network, ok := errors.AsType[net.Error](err); ok && network.Timeout() {
		return true
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return lookup.IsTemporary
	}
	for _, passing := range []error{syscall.ECONNRESET, syscall.ECONNREFUSED, io.EOF, io.ErrUnexpectedEOF} {
		if errors.Is(err, passing) {
			return true
		}
	}
	return passingStatus.MatchString(err.Error())
}
