package e2e_test

import (
	"net"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

func TestCLITakesEveryFlagThatHelmLists(t *testing.T) {
	listed := regexp.MustCompile(`(?m)^ {2}(?:(-\w), | {4})(--[\w-]+)`)
	scene.EachHelm(t, func(t *testing.T, s *scene.Scene) {
		ours := s.Unsnag("fix", "--help").Exits(0).Stdout
		flags := listed.FindAllStringSubmatch(s.Helm("upgrade", "--help").Exits(0).Stdout, -1)
		if len(flags) < 40 {
			t.Fatalf("found only %d flags in Helm's help", len(flags))
		}
		for _, flag := range flags {
			if short, long := flag[1], flag[2]; !regexp.MustCompile(regexp.QuoteMeta(strings.TrimSpace(flag[0])) + `\s`).MatchString(ours) {
				// Not in our help in that form: it may be an alias, or ignored. An unknown flag fails before --help is heeded.
				s.Unsnag(strings.Fields("fix " + short + " " + long + " never --help")...).Exits(0)
			}
		}
	})
}

func TestCLIByVariablesAlone(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	s.Deploy(doc.Deployment("web"))
	s.Incoming(doc.Deployment("web").Selecting("{app: shop}").Container("image: app:2"))
	termination, summary := s.WriteFile("termination-log", ""), s.Dir+"/summary.md"
	s.Secrets = []string{s.Plane.Token}
	s.Env = []string{
		"UNSNAG_RELEASE=shop", "UNSNAG_CHART= " + s.Chart, "UNSNAG_NAMESPACE=$NS", "UNSNAG_OUTPUT=None", "UNSNAG_LOG_LEVEL=DEBUG",
		"UNSNAG_KUBE_TOKEN=" + s.Plane.Token, "UNSNAG_TERMINATION_LOG=" + termination, "UNSNAG_REPORT_FILE=markdown=" + summary,
		"UNSNAG_ALOW=recreate", "NAMESPACE=elsewhere", "ALLOW=all",
	}
	blocked := s.Unsnag("fix").Exits(3).WritesNothing().Mentions("did you mean UNSNAG_ALLOW?", "recreate=Deployment/web", "field is immutable")
	if last := blocked.Logs[len(blocked.Logs)-1]; blocked.Stdout != "" || last.Outcome != "blocked" || last.Release != "shop" || last.Run == "" {
		blocked.Fatalf("want no report, and the outcome as the last event")
	}
	for _, path := range []string{termination, summary} {
		if content, _ := os.ReadFile(path); !strings.Contains(string(content), "--allow recreate=Deployment/web") {
			t.Errorf("%s does not give the flag:\n%s", path, content)
		}
	}

	s.Unsnag("fix", "--dry-run", "--allow", "recreate", "-o", "text").Exits(0).WritesNothing().Mentions("To be repaired", "~ Deployment/web")
	s.Env = append(s.Env, "UNSNAG_ALLOW=recreate=Deployment/web")
	s.Unsnag("fix", "-o", "text").Exits(0).Mentions("Repaired (", "unsnag undo shop")
	s.Unsnag("undo", "--list", "-o", "text").Exits(0).WritesNothing().Mentions("1 run in the journal")
	s.Upgrade().Exits(0)
}

func TestCLIStopsOnASignal(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	silent, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	s.Must(err)
	defer silent.Close()
	s.Chart = "http://" + silent.Addr().String() + "/shop.tgz"
	unsnag := s.StartUnsnag(s.Args("fix")...)
	s.Must(silent.SetDeadline(time.Now().Add(time.Minute)))
	download, err := silent.Accept()
	s.Must(err)
	defer download.Close()
	s.Must(unsnag.Cmd.Process.Signal(syscall.SIGTERM))
	unsnag.Wait().Exits(1).Mentions(`"outcome":"error"`)
}
