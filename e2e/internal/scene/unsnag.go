package scene

import (
	"encoding/base64"
	"encoding/json"
	"os/exec"
	"slices"
	"strings"

	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// Binary returns the path of the unsnag under test.
func (s *Scene) Binary() string {
	s.T.Helper()
	binary, err := tools.Unsnag()
	s.Must(err)
	return binary
}

// UnsnagCommand prepares unsnag with exactly these arguments and the proxy's kubeconfig.
// Given to Start, it runs without the checks of StartUnsnag, as output that is not JSON needs.
func (s *Scene) UnsnagCommand(args ...string) *exec.Cmd {
	s.T.Helper()
	cmd := s.Command(s.Binary(), args...)
	if !slices.ContainsFunc(s.Env, func(variable string) bool { return strings.HasPrefix(variable, "KUBECONFIG=") }) {
		cmd.Env = append(cmd.Env, "KUBECONFIG="+s.Kubeconfig)
	}
	return cmd
}

// StartUnsnag starts unsnag with exactly these arguments. Wait then parses the report if there is one,
// and asserts that every line on standard error is a JSON event with a level and that none of Secrets was printed.
func (s *Scene) StartUnsnag(args ...string) *Process {
	s.T.Helper()
	p := s.Start(s.UnsnagCommand(args...))
	p.unsnag = true
	return p
}

// Unsnag runs unsnag with exactly these arguments.
func (s *Scene) Unsnag(args ...string) *Result {
	s.T.Helper()
	return s.StartUnsnag(args...).Wait()
}

// Args returns the command line of fix or plan for the incoming chart, with a JSON report.
func (s *Scene) Args(command string, flags ...string) []string {
	return slices.Concat([]string{command, s.Release, s.Chart, "--namespace", s.Namespace,
		"--deployer", s.HelmVersion.Deployer(), "--output", "json"}, s.HelmFlags, s.Flags, flags)
}

// Fix runs unsnag fix for the incoming chart.
func (s *Scene) Fix(flags ...string) *Result {
	s.T.Helper()
	return s.Unsnag(s.Args("fix", flags...)...)
}

// Plan runs unsnag plan for the incoming chart, and asserts that it writes nothing.
func (s *Scene) Plan(flags ...string) *Result {
	s.T.Helper()
	return s.Unsnag(s.Args("plan", flags...)...).WritesNothing()
}

// Undo runs unsnag undo for the release.
func (s *Scene) Undo(flags ...string) *Result {
	s.T.Helper()
	return s.Unsnag(append([]string{"undo", s.Release, "--namespace", s.Namespace, "--output", "json"}, flags...)...)
}

func (r *Result) readUnsnag() {
	r.scene.T.Helper()
	for line := range strings.Lines(r.Stderr) {
		var event Log
		if err := json.Unmarshal([]byte(line), &event); err != nil || event.Level == "" {
			r.Fatalf("this line is not a JSON event with a level: %s", line)
		}
		r.Logs = append(r.Logs, event)
	}
	for _, secret := range r.scene.Secrets {
		for _, form := range []string{secret, base64.RawStdEncoding.EncodeToString([]byte(secret))} {
			if strings.Contains(r.Stdout+r.Stderr, form) {
				r.Fatalf("it printed the secret %q", form)
			}
		}
	}
	if !strings.HasPrefix(r.Stdout, "{") || r.Exit < 0 {
		return
	}
	// Under unsnag run, Helm's output follows the report.
	if err := json.NewDecoder(strings.NewReader(r.Stdout)).Decode(&r.Report); err != nil {
		r.Fatalf("the report is not JSON: %v", err)
	}
}

// Finding returns the first finding with this code and status, and asserts that there is one.
func (r *Result) Finding(code, status string) Finding {
	r.scene.T.Helper()
	for _, finding := range r.Report.Findings {
		if finding.Code == code && finding.Status == status {
			return finding
		}
	}
	r.Fatalf("no finding %s is %s; there are %v", code, status, r.Report.Findings)
	return Finding{}
}

// Finds asserts that there is a finding with this code and status.
func (r *Result) Finds(code, status string) *Result {
	r.scene.T.Helper()
	r.Finding(code, status)
	return r
}

// Healthy asserts a run that passes with no finding but of what it could not check, and takes not even a Lease.
func (r *Result) Healthy() *Result {
	r.scene.T.Helper()
	r.Exits(0)
	if r.Report.Outcome != "healthy" || slices.ContainsFunc(r.Report.Findings, func(f Finding) bool { return f.Status != Unverified }) {
		r.Fatalf("a false alarm: the outcome is %s with %v", r.Report.Outcome, r.Report.Findings)
	}
	for _, request := range r.Requests {
		if request.Persists() {
			r.Fatalf("a healthy run wrote: %v", request)
		}
	}
	return r
}
