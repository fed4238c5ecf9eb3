package source

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"helm.sh/helm/v3/pkg/plugin"
	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/getter"

	"github.com/unsnag/unsnag/job/internal/cluster"
)

// Command is the Helm command that will deploy, as its plugins get to know it.
type Command struct {
	Major int
	// Program is its binary, which plugins call as HELM_BIN.
	Program    string
	Namespace  string
	Cluster    cluster.Options
	HistoryMax int
}

// settings returns Helm's settings, from which it makes the environment of a plugin.
func (c Command) settings() *cli.EnvSettings {
	settings, given := cli.New(), c.Cluster
	if c.Namespace == "" {
		return settings // no release is in hand
	}
	settings.SetNamespace(c.Namespace)
	settings.MaxHistory = c.HistoryMax
	settings.KubeContext, settings.KubeAPIServer, settings.KubeToken = given.Context, given.APIServer, given.Token
	settings.KubeAsUser, settings.KubeAsGroups = given.AsUser, given.AsGroups
	settings.KubeCaFile, settings.KubeTLSServerName = given.CAFile, given.TLSServerName
	settings.KubeInsecureSkipTLSVerify = given.InsecureSkipTLSVerify
	settings.QPS = given.QPS
	if given.Kubeconfig != "" {
		settings.KubeConfig = given.Kubeconfig
	}
	if given.Burst > 0 {
		settings.BurstLimit = given.Burst
	}
	return settings
}

var programName sync.Mutex

// plugins4 returns the download plugins of each folder. Helm 4's library takes only one folder at a time, and has no
// source for HELM_BIN but the name of this process.
func (f *fetcher) plugins4(program string) getter.Providers {
	programName.Lock()
	defer programName.Unlock()
	defer func(own, folders string) {
		os.Args[0], f.settings.PluginsDirectory = own, folders
	}(os.Args[0], f.settings.PluginsDirectory)
	os.Args[0] = program

	var found getter.Providers
	for _, folder := range filepath.SplitList(f.settings.PluginsDirectory) {
		f.settings.PluginsDirectory = folder
		found = append(found, getter.All(f.settings)[len(getter.Getters()):]...)
	}
	return found
}

// plugins3 returns the download plugins that Helm 3 finds. Its own getters would change this process's environment.
func (f *fetcher) plugins3(ctx context.Context, program string) getter.Providers {
	installed, err := plugin.FindPlugins(f.settings.PluginsDirectory)
	if err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("Helm 3 uses no download plugin while one of its plugins is broken")
		return nil
	}
	var found getter.Providers
	for _, one := range installed {
		variables := f.settings.EnvVars()
		delete(variables, "HELM_CONTENT_CACHE") // only Helm 4 has one
		variables["HELM_BIN"] = program
		variables["HELM_PLUGIN_NAME"], variables["HELM_PLUGIN_DIR"] = one.Metadata.Name, one.Dir
		for _, downloader := range one.Metadata.Downloaders {
			download := func(address string, login pluginLogin) (*bytes.Buffer, error) {
				return f.runDownloader(ctx, one.Dir, downloader.Command, variables, address, login)
			}
			create := func(options ...getter.Option) (getter.Getter, error) {
				return pluginGetter{download, options}, nil
			}
			found = append(found, getter.Provider{Schemes: downloader.Protocols, New: create})
		}
	}
	return found
}

func (f *fetcher) runDownloader(
	ctx context.Context, folder, line string, variables map[string]string, address string, login pluginLogin,
) (*bytes.Buffer, error) {
	f.leftOver = nil
	for name, value := range variables {
		f.leftOver = append(f.leftOver, name+"="+value)
	}
	words := append(strings.Split(line, " "), login.certFile, login.keyFile, login.caFile, address)
	command := exec.CommandContext(ctx, filepath.Join(folder, words[0]), words[1:]...)
	command.Env = append(append(os.Environ(), f.leftOver...),
		"HELM_PLUGIN_USERNAME="+login.username, "HELM_PLUGIN_PASSWORD="+login.password,
		"HELM_PLUGIN_PASS_CREDENTIALS_ALL="+strconv.FormatBool(login.passToAll))
	var output bytes.Buffer
	command.Stdout, command.Stderr, command.WaitDelay = &output, os.Stderr, time.Second
	if err := command.Run(); err != nil {
		return nil, fmt.Errorf("plugin %s: %w", variables["HELM_PLUGIN_NAME"], err)
	}
	return &output, nil
}

// pluginGetter lets Helm 4's downloader use a plugin of Helm 3.
type pluginGetter struct {
	download func(address string, login pluginLogin) (*bytes.Buffer, error)
	options  []getter.Option
}

func (g pluginGetter) Get(address string, options ...getter.Option) (*bytes.Buffer, error) {
	return g.download(address, loginOf(slices.Concat(g.options, options)))
}

type pluginLogin struct {
	username, password, certFile, keyFile, caFile string
	passToAll                                     bool
}

// loginOf reads what the downloader has chosen for one address. The options fill a type that Helm does not export.
func loginOf(options []getter.Option) pluginLogin {
	filled := reflect.New(reflect.TypeFor[getter.Option]().In(0).Elem())
	for _, option := range options {
		reflect.ValueOf(option).Call([]reflect.Value{filled})
	}
	field := filled.Elem().FieldByName
	return pluginLogin{
		username: field("username").String(), password: field("password").String(),
		certFile: field("certFile").String(), keyFile: field("keyFile").String(), caFile: field("caFile").String(),
		passToAll: field("passCredentialsAll").Bool(),
	}
}
