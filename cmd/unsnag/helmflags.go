package main

import (
	"flag"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
)

// helmFlags are all the flags of helm upgrade, in Helm 3 and 4, but for --output, --color and --debug.
func (s *settings) helmFlags() []*pflag.FlagSet {
	return []*pflag.FlagSet{s.valueFlags(), s.chartFlags(), s.upgradeFlags(), s.clusterFlags(), ignoredFlags()}
}

func (s *settings) valueFlags() *pflag.FlagSet {
	flags, v, h := group("Values"), &s.config.Values, &s.config.Helm
	flags.StringSliceVarP(&v.Files, "values", "f", nil, "values from a `file`, a URL, or - for standard input; repeatable")
	flags.StringArrayVar(&v.Set, "set", nil, "values as `KEY=VALUE`; repeatable")
	flags.StringArrayVar(&v.SetString, "set-string", nil, "strings as `KEY=VALUE`; repeatable")
	flags.StringArrayVar(&v.SetFile, "set-file", nil, "the content of files, as `KEY=PATH`; repeatable")
	flags.StringArrayVar(&v.SetJSON, "set-json", nil, "`KEY=JSON`, or for Helm 4 a JSON object; repeatable")
	flags.StringArrayVar(&v.SetLiteral, "set-literal", nil, "one string as `KEY=VALUE`, with no escapes; repeatable")
	flags.BoolVar(&h.ReuseValues, "reuse-values", false,
		"start from the last release's values, its chart's defaults included")
	flags.BoolVar(&h.ResetValues, "reset-values", false, "start from the chart's defaults")
	flags.BoolVar(&h.ResetThenReuseValues, "reset-then-reuse-values", false,
		"start from the chart's defaults and the values given to the last release")
	return flags
}

// helmFolders are the flags for finding charts that every command of Helm's takes.
var helmFolders = []string{"registry-config", "repository-config", "repository-cache", "content-cache"}

func (s *settings) chartFlags() *pflag.FlagSet {
	flags, c := group("Chart"), &s.config.Chart
	flags.StringVar(&c.Version, "version", "", "the chart's `version`, or a range; by default the newest")
	flags.StringVar(&c.Repo, "repo", "", "`URL` of the chart's repository")
	flags.BoolVar(&c.Devel, "devel", false, "consider pre-release versions")
	flags.BoolVar(&c.DependencyUpdate, "dependency-update", false, "download missing dependencies into the chart's folder")
	flags.StringVar(&c.Username, "username", "", "user of the repository or registry")
	flags.StringVar(&c.Password, "password", "", "password of the repository or registry")
	flags.BoolVar(&c.PassCredentials, "pass-credentials", false, "send them to other hosts that the repository points to")
	flags.StringVar(&c.CAFile, "ca-file", "", "`file` of certificate authorities for the download")
	flags.StringVar(&c.CertFile, "cert-file", "", "`file` with a client certificate for the download")
	flags.StringVar(&c.KeyFile, "key-file", "", "`file` with that certificate's key")
	flags.BoolVar(&c.InsecureSkipTLSVerify, "insecure-skip-tls-verify", false, "accept any certificate for the download")
	flags.BoolVar(&c.PlainHTTP, "plain-http", false, "reach the registry without TLS")
	flags.BoolVar(&c.Verify, "verify", false, "check the chart's provenance file")
	flags.StringVar(&c.Keyring, "keyring", "", "`file` of public keys for --verify; by default GnuPG's pubring.gpg")
	flags.StringVar(&c.RegistryConfig, "registry-config", "", "`file` of registry logins; by default Helm's")
	flags.StringVar(&c.RepositoryConfig, "repository-config", "", "`file` of repositories; by default Helm's")
	flags.StringVar(&c.RepositoryCache, "repository-cache", "", "`folder` of repository indexes; by default Helm's")
	flags.StringVar(&c.ContentCache, "content-cache", "",
		"`folder` of downloaded charts; by default Helm's, or a temporary one")
	for _, name := range helmFolders {
		helmVariable(flags, name, "HELM_"+capitals(name))
	}
	return flags
}

func (s *settings) upgradeFlags() *pflag.FlagSet {
	flags, h, p := group("Upgrade"), &s.config.Helm, &s.config.PostRender
	dryRunFlag := flags.VarPF(&s.dryRun, "dry-run", "", "write nothing, as plan does; also =client, =server and =none")
	dryRunFlag.NoOptDefVal = "true"
	flags.BoolVar(&h.Atomic, "atomic", false, "Helm rolls back a failed upgrade; also --rollback-on-failure")
	alias(flags, "atomic", "rollback-on-failure")
	flags.BoolVar(&h.Force, "force", false, "Helm replaces objects rather than patch them; also --force-replace")
	alias(flags, "force", "force-replace")
	flags.BoolVar(&h.ForceConflicts, "force-conflicts", false, "Helm's server-side apply overrides other field managers")
	flags.Var(oneOf(&h.ServerSide, "auto", "true", "false"), "server-side",
		"server-side apply: true, false, or auto (the default) to follow the last release")
	flags.BoolVar(&h.TakeOwnership, "take-ownership", false, "Helm adopts existing objects, whoever owns them")
	flags.BoolVar(&h.CreateNamespace, "create-namespace", false, "Helm creates the namespace")
	flags.BoolVar(&h.NoHooks, "no-hooks", false, "Helm runs no hooks")
	flags.BoolVar(&h.SkipCRDs, "skip-crds", false, "leave the chart's crds/ folder alone")
	flags.BoolVar(&h.SkipSchemaValidation, "skip-schema-validation", false,
		"do not check the values against the chart's schema")
	flags.BoolVar(&h.DisableOpenAPIValidation, "disable-openapi-validation", false,
		"Helm does not check the manifests against the cluster's schema")
	flags.BoolVar(&h.EnableDNS, "enable-dns", false, "let templates look up host names")
	flags.DurationVar(&h.Timeout, "timeout", h.Timeout, "Helm's wait for each operation, from which --stale-after follows")
	flags.IntVar(&h.HistoryMax, "history-max", h.HistoryMax, "revisions that Helm keeps; 0 for all")
	helmVariable(flags, "history-max", "HELM_MAX_HISTORY")
	flags.StringToStringVarP(&h.Labels, "labels", "l", nil, "labels of the release record, as `KEY=VALUE`")
	flags.Lookup("labels").DefValue = ""
	flags.StringVar(&p.Name, "post-renderer", "", "an executable for Helm 3, a plugin's name for Helm 4")
	flags.StringArrayVar(&p.Args, "post-renderer-args", nil, "an `argument` for the post-renderer; repeatable")
	return flags
}

func (s *settings) clusterFlags() *pflag.FlagSet {
	flags, c := group("Cluster"), &s.config.Cluster
	flags.StringVarP(&s.config.Namespace, "namespace", "n", "",
		"the release's namespace; by default that of the context, or of the pod")
	flags.StringVar(&c.Kubeconfig, "kubeconfig", "",
		"kubeconfig `file`; by default KUBECONFIG, ~/.kube/config, or the pod's credentials")
	flags.StringVar(&c.Context, "kube-context", "", "context of the kubeconfig")
	flags.StringVar(&c.APIServer, "kube-apiserver", "", "`URL` of the API server")
	flags.StringVar(&c.Token, "kube-token", "", "bearer token")
	flags.StringVar(&c.AsUser, "kube-as-user", "", "user to impersonate")
	flags.StringArrayVar(&c.AsGroups, "kube-as-group", nil, "`group` to impersonate; repeatable")
	flags.StringVar(&c.CAFile, "kube-ca-file", "", "`file` with the API server's certificate authority")
	flags.StringVar(&c.TLSServerName, "kube-tls-server-name", "", "name to expect in the API server's certificate")
	flags.BoolVar(&c.InsecureSkipTLSVerify, "kube-insecure-skip-tls-verify", false,
		"accept any certificate from the API server")
	flags.Float32Var(&c.QPS, "qps", 0, "requests a second; 0 for no limit")
	flags.IntVar(&c.Burst, "burst-limit", 100, "requests in a burst, with --qps")
	for name, variable := range clusterVariables {
		helmVariable(flags, name, variable)
	}
	return flags
}

// clusterVariables gives Helm's variable for each cluster flag that has one.
var clusterVariables = map[string]string{
	"namespace":                     "HELM_NAMESPACE",
	"kube-context":                  "HELM_KUBECONTEXT",
	"kube-apiserver":                "HELM_KUBEAPISERVER",
	"kube-token":                    "HELM_KUBETOKEN",
	"kube-as-user":                  "HELM_KUBEASUSER",
	"kube-as-group":                 "HELM_KUBEASGROUPS",
	"kube-ca-file":                  "HELM_KUBECAFILE",
	"kube-tls-server-name":          "HELM_KUBETLS_SERVER_NAME",
	"kube-insecure-skip-tls-verify": "HELM_KUBEINSECURE_SKIP_TLS_VERIFY",
	"qps":                           "HELM_QPS",
	"burst-limit":                   "HELM_BURST_LIMIT",
}

const ignoredHeading = "Accepted for Helm's sake, and ignored"

// ignoredFlags have no bearing on the rehearsal. They are accepted so that a pipeline's line can be copied whole.
func ignoredFlags() *pflag.FlagSet {
	flags := group(ignoredHeading)
	flags.BoolP("install", "i", false, "")
	flags.String("description", "", "")
	flags.String("wait", "", "")
	flags.Lookup("wait").NoOptDefVal = "watcher"
	switches := []string{
		"wait-for-jobs", "cleanup-on-fail", "recreate-pods", "render-subchart-notes", "hide-notes", "hide-secret",
	}
	for _, name := range switches {
		flags.Bool(name, false, "")
	}
	// Helm has klog's flags as hidden ones. Here they set nothing: a high -v would log request bodies.
	var klogs flag.FlagSet
	klog.InitFlags(&klogs)
	klogs.VisitAll(func(original *flag.Flag) {
		like := pflag.PFlagFromGoFlag(original)
		name := strings.ReplaceAll(like.Name, "_", "-")
		flags.StringP(name, like.Shorthand, "", "")
		flags.Lookup(name).NoOptDefVal, flags.Lookup(name).Hidden = like.NoOptDefVal, true
	})
	return flags
}
