package e2e_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// manualScene has the release that the manual speaks of. Its Helm is fixed, since the reports quote Helm's errors.
func manualScene(t *testing.T) *scene.Scene {
	t.Helper()
	t.Parallel()
	s := scene.New(t, scene.Shared(t), "3.19.0")
	s.Release = "web"
	s.Env = []string{"HELM_BIN=" + s.HelmPath()}
	return s
}

// checkSample runs the command of a page's first console block, and compares the report with the rest of the block.
// In a sample, "..." stands for any text.
func checkSample(t *testing.T, s *scene.Scene, page string) {
	t.Helper()
	content, err := os.ReadFile("../" + page)
	s.Must(err)
	block := regexp.MustCompile("(?s)```console\n\\$ unsnag (.*?)\n(.*?)```").FindStringSubmatch(string(content))
	if block == nil {
		t.Fatalf("%s has no console block that runs unsnag", page)
	}
	command := strings.NewReplacer("./chart", s.Chart, "-n shop", "-n "+s.Namespace).Replace(block[1])
	report := strings.ReplaceAll(s.Unsnag(strings.Fields(command)...).Stdout, s.Namespace, "shop")
	pattern := strings.ReplaceAll(regexp.QuoteMeta(block[2]), `\.\.\.`, ".*")
	if !regexp.MustCompile("(?s)^" + pattern + "$").MatchString(report) {
		t.Errorf("the sample in %s is stale; unsnag %s prints:\n%s", page, block[1], report)
	}
}

func TestSampleOfReadme(t *testing.T) {
	s := manualScene(t)
	s.Deploy(doc.Deployment("web"))
	s.Expect(s.Count("Pod", 1))
	s.Incoming(doc.Deployment("web").Selecting("{app: web, tier: front}").Container("image: app:2"))
	checkSample(t, s, "README.md")
}

func TestSampleOfPlan(t *testing.T) {
	s := manualScene(t)
	web := doc.Deployment("web").Spec("replicas: 2")
	s.Deploy(web, doc.Service("legacy"), doc.Secret("smtp", "{password: first-Pw-81723}"))
	s.Edit("Deployment/web", "spec: {replicas: 5}")
	s.Incoming(web.Container("{image: 'app:2', env: [{name: CACHE, value: 'on'}]}"),
		doc.Secret("smtp", "{password: second-Pw-55190}"), doc.ConfigMap("cache", "{size: large}"),
		doc.Job("migrate").Container("image: app:2").Hook("pre-upgrade"))
	checkSample(t, s, "docs/plan.md")
}

func TestSampleOfOutput(t *testing.T) {
	s := manualScene(t)
	s.Deploy(doc.Service("web"))
	s.Create(doc.ConfigMap("settings", "{colour: red}"))
	s.Incoming(doc.Service("web"), doc.ConfigMap("settings", "{colour: blue}"))
	checkSample(t, s, "docs/output.md")
}
