package main

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/unsnag/unsnag/job"
)

// resolved returns the settings of fix for a command line, with variables given as NAME=value.
func resolved(t *testing.T, line string, variables ...string) (*settings, error) {
	t.Helper()
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	s := newSettings()
	flags := merged(s.fixFlags()...)
	if err := flags.Parse(strings.Fields(line)); err != nil {
		return s, err
	}
	_, err := s.resolveOperation(flags, flags.Args())
	return s, err
}

func mustResolve(t *testing.T, line string, variables ...string) *settings {
	t.Helper()
	s, err := resolved(t, line, variables...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAPipelinesLineCanBeCopied(t *testing.T) {
	s := mustResolve(t, "--wait web -i ./chart -nshop -f a.yaml,b.yaml --set a=1,b=2 --rollback-on-failure --force-replace "+
		"--server-side false --timeout 1m -l team=a -v 9 --wait=legacy --description hello -o table --colour never --dry-run=server")
	want := job.DefaultConfig()
	want.Release, want.Chart.Ref, want.Namespace, want.Cluster.Burst = "web", "./chart", "shop", 100
	want.Values = job.ValueOptions{Files: []string{"a.yaml", "b.yaml"}, Set: []string{"a=1,b=2"}}
	want.Helm = job.HelmFlags{Atomic: true, Force: true, ServerSide: "false", Timeout: time.Minute, HistoryMax: 10, Labels: map[string]string{"team": "a"}}
	if !reflect.DeepEqual(s.config, want) || s.output != job.FormatText || s.color != colorNever || !bool(s.dryRun) {
		t.Errorf("got  %+v\nwant %+v", s, want)
	}
}

func TestDryRunForms(t *testing.T) {
	for flag, want := range map[string]dryRun{"--dry-run": true, "--dry-run=client": true, "--dry-run=true": true, "--dry-run=none": false, "--dry-run=false": false} {
		if got := mustResolve(t, flag+" web chart").dryRun; got != want {
			t.Errorf("%s gives %v", flag, got)
		}
	}
}

func TestUntidyVariablesMeanWhatTheFlagsDo(t *testing.T) {
	want := mustResolve(t, "web chart -f a -f b -f c --set a=1,b=2 --set c=3 --allow recreate,crds --deployer helm3 --max-wait 90s "+
		"--plain-http --force -o json -l a=b,c=d --report-file markdown=summary.md")
	got := mustResolve(t, "", "UNSNAG_RELEASE= web\n", "UNSNAG_CHART=chart", "UNSNAG_VALUES=a, b\r\n\nc,", "UNSNAG_SET=a=1,b=2\n  c=3\n",
		"UNSNAG_ALLOW=recreate\ncrds", "UNSNAG_DEPLOYER= Helm3 ", "UNSNAG_MAX_WAIT=90S", "UNSNAG_PLAIN_HTTP=tRUE", "UNSNAG_FORCE_REPLACE=1",
		"UNSNAG_OUTPUT=JSON", "UNSNAG_LABELS=a=b\nc=d", "UNSNAG_REPORT_FILE=Markdown=summary.md", "UNSNAG_DEADLINE=", "UNSNAG_ATOMIC= ",
		"VERSION=leak", "NAMESPACE=leak", "PASSWORD=leak", "DEBUG=true")
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestAFlagBeatsOurVariableWhichBeatsHelms(t *testing.T) {
	c := mustResolve(t, "web --kube-context flag -f flag --force-replace=false",
		"UNSNAG_RELEASE=ours", "UNSNAG_CHART=ours", "UNSNAG_VALUES=ours", "UNSNAG_FORCE=true",
		"UNSNAG_KUBE_CONTEXT=ours", "HELM_KUBECONTEXT=helm", "UNSNAG_NAMESPACE=ours", "HELM_NAMESPACE=helm",
		"HELM_KUBEASGROUPS=a,b", "HELM_MAX_HISTORY=many", "HELM_QPS=5.00", "HELM_DRIVER=ConfigMap").config
	got := []any{c.Release, c.Chart.Ref, c.Values.Files, c.Helm.Force, c.Cluster.Context, c.Namespace, c.Cluster.AsGroups, c.Helm.HistoryMax, c.Cluster.QPS, c.Driver}
	want := []any{"web", "ours", []string{"flag"}, false, "flag", "ours", []string{"a", "b"}, 10, float32(5), "configmap"}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestABadVariableIsNamed(t *testing.T) {
	_, err := resolved(t, "web chart", "UNSNAG_MAX_WAIT=15", "UNSNAG_DEPLOYER=helm2")
	for _, want := range []string{`UNSNAG_MAX_WAIT: "15": expected a duration`, `UNSNAG_DEPLOYER: "helm2": expected one of helm3`} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestMisspeltVariablesGetAWarning(t *testing.T) {
	for _, name := range []string{"UNSNAG_ALOW", "UNSNAG_SHARDS", "UNSNAG_PORT", "UNSNAG_DB_SERVICE_HOST", "UNSNAG_SERVICE_PORT_HTTP", "UNSNAG_PORT_80_TCP_ADDR"} {
		t.Setenv(name, "1")
	}
	var out bytes.Buffer
	log := zerolog.New(&out)
	warnOfUnknownVariables(&log, new(app).rootCommand())
	if strings.Count(out.String(), "\n") != 1 || !strings.Contains(out.String(), `"variable":"UNSNAG_ALOW","nearest":"UNSNAG_ALLOW"`) {
		t.Errorf("got %s", out.String())
	}
}

func TestHelmLineIgnoresOurVariables(t *testing.T) {
	t.Setenv("UNSNAG_SET", "a=1")
	t.Setenv("HELM_NAMESPACE", "shop")
	s := newSettings()
	helm, err := parseHelmLine(s, strings.Fields("helm --kube-context test upgrade --debug web chart -o json --kube-token secret --kube-as-group a --kube-as-group b"))
	if err != nil {
		t.Fatal(err)
	}
	if c := s.config; c.Release != "web" || c.Namespace != "shop" || c.Values.Set != nil || !helm.printsData || s.debug {
		t.Errorf("got %+v", s)
	}
	if got := clusterArguments(helm.flags); !slices.Equal(got, []string{"--kube-context=test", "--kube-as-group=a", "--kube-as-group=b"}) {
		t.Errorf("post-render would get %q", got)
	}
}

func TestWithPostRenderer(t *testing.T) {
	args := strings.Fields("upgrade --post-renderer old --force --post-renderer-args=a --post-renderer-args b -- web chart")
	got := strings.Join(withPostRenderer(args, job.PostRenderOptions{Name: "new", Args: []string{"c"}}), " ")
	if got != "upgrade --force --post-renderer=new --post-renderer-args=c -- web chart" {
		t.Errorf("got %s", got)
	}
}

// A flag that the command line takes for an operation must reach its rehearsal, and one that it refuses must not.
func TestOperationsKeepTheFlagsThatTheyAccept(t *testing.T) {
	samples := map[string]string{"word": "true", "bool": "true", "int": "7", "duration": "7s", "stringToString": "a=b"}
	flagsOf := func(s *settings) *pflag.FlagSet { return merged(s.valueFlags(), s.upgradeFlags()) }
	flagsOf(newSettings()).VisitAll(func(flag *pflag.Flag) {
		s := newSettings()
		flags, untouched := flagsOf(s), newSettings().config.Helm
		if err := flags.Set(flag.Name, samples[flag.Value.Type()]); err != nil {
			t.Fatalf("--%s: %v", flag.Name, err)
		}
		if reflect.DeepEqual(s.config.Helm, untouched) {
			return // it sets something else, such as the values
		}
		for _, operation := range []job.Operation{job.Rollback, job.Uninstall} {
			kept := !reflect.DeepEqual(s.config.Helm.For(operation), untouched.For(operation))
			if accepted := refuseForeignFlags(operation, []string{flag.Name}) == nil; accepted != kept {
				t.Errorf("%s --%s: accepted is %t, and kept is %t", operation, flag.Name, accepted, kept)
			}
		}
	})
}
