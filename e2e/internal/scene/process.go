package scene

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/unsnag/unsnag/e2e/internal/proxy"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

// longestRun ends a program that hangs, so that its test fails with the output and the others go on.
const longestRun = 3 * time.Minute

// Process is a running program. It is killed when the test ends.
type Process struct {
	Cmd *exec.Cmd

	scene          *Scene
	stdout, stderr output
	requestsBefore int
	wait           func() error
	unsnag         bool
}

// Command prepares a program with the scene's variables, its Helm first on PATH, and the administrator's kubeconfig.
func (s *Scene) Command(program string, args ...string) *exec.Cmd {
	s.T.Helper()
	ctx, cancel := context.WithTimeout(s.T.Context(), longestRun)
	s.T.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program)
	for _, arg := range args {
		cmd.Args = append(cmd.Args, s.Expand(arg))
	}
	cmd.Dir, cmd.SysProcAttr, cmd.WaitDelay = s.Dir, tools.Tied(), 5*time.Second
	// Nothing else is inherited, so that no test can reach the developer's own clusters or repositories.
	cmd.Env = []string{
		"PATH=" + filepath.Dir(s.HelmPath()) + string(os.PathListSeparator) + os.Getenv("PATH"),
		"HOME=" + s.Dir, "TMPDIR=" + os.TempDir(), "KUBECONFIG=" + s.Plane.Kubeconfig,
		// A binary built with -race then dies with 66 at the first race. Otherwise only exit 0 would become 66.
		"GORACE=halt_on_error=1 atexit_sleep_ms=0",
	}
	if s.Driver != "" {
		cmd.Env = append(cmd.Env, "HELM_DRIVER="+s.Driver)
	}
	for _, variable := range s.Env {
		cmd.Env = append(cmd.Env, s.Expand(variable))
	}
	return cmd
}

// Start runs a prepared command in the background.
func (s *Scene) Start(cmd *exec.Cmd) *Process {
	s.T.Helper()
	p := &Process{Cmd: cmd, scene: s, requestsBefore: len(s.Proxy.Requests()), wait: sync.OnceValue(cmd.Wait)}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	s.Must(cmd.Start())
	s.T.Cleanup(p.Kill)
	return p
}

// Kill ends the process as SIGKILL does, and returns once it is gone. Any goroutine may call it.
func (p *Process) Kill() {
	_ = p.Cmd.Process.Kill() // fails only if it has ended already
	_ = p.wait()             // Wait reports the result
}

// Stderr returns what the process has logged so far.
func (p *Process) Stderr() string {
	return p.stderr.String()
}

// Wait returns the result once the process has ended.
func (p *Process) Wait() *Result {
	p.scene.T.Helper()
	err := p.wait()
	r := &Result{
		scene: p.scene, command: strings.Join(slices.Concat([]string{filepath.Base(p.Cmd.Path)}, p.Cmd.Args[1:]), " "),
		Exit: p.Cmd.ProcessState.ExitCode(), Stdout: p.stdout.String(), Stderr: p.stderr.String(),
		Requests: p.scene.Proxy.Requests()[p.requestsBefore:],
	}
	if exit := new(exec.ExitError); err != nil && !errors.As(err, &exit) {
		r.Fatalf("%v", err)
	}
	if p.unsnag {
		r.readUnsnag()
	}
	return r
}

// Result is what a program did. Its assertions end the test on failure, and return it for chaining.
type Result struct {
	// Exit is -1 after a signal.
	Exit           int
	Stdout, Stderr string
	// Requests passed the scene's proxy while the program ran.
	Requests []proxy.Request
	// Report and Logs are unsnag's. Report is empty unless standard output was a JSON report.
	Report Report
	Logs   []Log

	scene   *Scene
	command string
}

// Fatalf ends the test, showing the program's output.
func (r *Result) Fatalf(format string, args ...any) {
	r.scene.T.Helper()
	r.scene.T.Fatalf("%s\n$ %s\nexit %d\n%s%s", fmt.Sprintf(format, args...), r.command, r.Exit, clip(r.Stdout), clip(r.Stderr))
}

func clip(text string) string {
	const most = 6000
	if len(text) <= most {
		return text
	}
	return text[:most/2] + "\n[...]\n" + text[len(text)-most/2:]
}

// Exits asserts the exit code.
func (r *Result) Exits(want int) *Result {
	r.scene.T.Helper()
	if r.Exit != want {
		r.Fatalf("exit code %d, want %d", r.Exit, want)
	}
	return r
}

// Fails asserts any exit code but 0, and that the output mentions the texts.
func (r *Result) Fails(texts ...string) *Result {
	r.scene.T.Helper()
	if r.Exit == 0 {
		r.Fatalf("it succeeded, want a failure with %q", texts)
	}
	return r.Mentions(texts...)
}

// Mentions asserts that each text is on standard output or standard error.
func (r *Result) Mentions(texts ...string) *Result {
	r.scene.T.Helper()
	for _, text := range texts {
		if text = r.scene.Expand(text); !strings.Contains(r.Stdout+r.Stderr, text) {
			r.Fatalf("the output does not mention %q", text)
		}
	}
	return r
}

// Writes returns the requests that were real writes, leaving out Leases and Events.
func (r *Result) Writes() []proxy.Request {
	return slices.DeleteFunc(slices.Clone(r.Requests), func(request proxy.Request) bool { return !request.IsWrite() })
}

// WritesNothing asserts that there are no Writes.
func (r *Result) WritesNothing() *Result {
	r.scene.T.Helper()
	if writes := r.Writes(); len(writes) > 0 {
		r.Fatalf("it wrote when it must not: %v", writes)
	}
	return r
}

// output is a buffer that can be read while a process writes to it.
type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}
