package flux_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

const password = "marked-chart-password"

// servePrivately demands a password and has a CA of its own. It returns the host, and the fields of a source that lead to both.
func (s *stage) servePrivately(handler http.Handler) (host, access string) {
	s.T.Helper()
	address, ca := s.ServeWithPassword("flux", password, handler)
	s.WriteFile("ca.crt", ca)
	s.Create(doc.Secret("trust", fmt.Sprintf("{ca.crt: %q}", ca)))
	return strings.TrimPrefix(address, "https://"), "{secretRef: {name: login}, certSecretRef: {name: trust}}"
}

// cutOff makes a source's artifact one that cannot be downloaded.
func (s *stage) cutOff(source string) {
	s.T.Helper()
	s.Patch("source-controller", source, "status: {artifact: {url: '"+s.artifacts+"/collected.tgz'}}", "status")
}

func TestChartFromTheArtifactOrElseTheRepository(t *testing.T) {
	const helmChart = "HelmChart/$NS-shop"
	s := newStage(t)
	s.hold()
	chart := s.want(red)
	s.manifest = s.manifest.Spec("chart: {spec: {version: '*'}}")
	s.apply(s.manifest)
	s.publish(helmChart, chart.version, chart)
	s.Expect(s.fails(helmRelease, "dependency"))
	fetches := func(want string) {
		t.Helper()
		if result := s.plan().Exits(0); result.Report.Chart != want {
			result.Fatalf("it rehearses %s, want %s", result.Report.Chart, want)
		}
	}
	fetches("shop-1.0.0")

	newer := s.pack(s.BuildChart(blue))
	s.Helm("repo", "index", "repo").Exits(0)
	host, access := s.servePrivately(http.FileServer(http.Dir(filepath.Join(s.Dir, "repo"))))
	s.apply(doc.New(sourceAPI, "HelmRepository", "charts").Spec("url: https://" + host).Spec(access))
	s.cutOff(helmChart)
	s.plan().Exits(1).Mentions("its Secret login does not exist")
	s.Create(doc.Secret("login", "{username: flux, password: "+password+"}"))
	fetches("shop-1.0.0") // the artifact's version, not the newest in range
	s.Patch("source-controller", helmChart, "status: {artifact: null}", "status")
	fetches("shop-2.0.0")

	s.Must(os.Rename(newer.path, chart.path))
	s.publish(helmChart, chart.version, chart)
	s.plan().Exits(1).Mentions("should be " + chart.digest)
	s.cutOff(helmChart)
	s.Must(os.RemoveAll(filepath.Join(s.Dir, ".cache")))
	s.plan().Exits(1).Mentions("is not the artifact", "should be "+chart.digest)

	s.manifest = s.manifest.Spec("chart: {spec: {sourceRef: {kind: GitRepository}}}")
	s.apply(s.manifest)
	s.Expect(s.Has(helmChart, ".spec.sourceRef.kind", "GitRepository"))
	s.publish(helmChart, chart.version, newer)
	s.plan().Exits(1).Mentions("out of reach", "flux.networkPolicy")
}

func TestChartFromAnOCIRepository(t *testing.T) {
	const source = "OCIRepository/shop"
	s := newStage(t)
	host, access := s.servePrivately(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	login := base64.StdEncoding.EncodeToString([]byte("flux:" + password))
	logins := fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host, login)
	s.Create(doc.Secret("login", fmt.Sprintf("{.dockerconfigjson: %q}", logins)).With("type: kubernetes.io/dockerconfigjson"))
	chart := s.pack(s.BuildChart(mirror))
	pushed := s.Helm("push", chart.path, "oci://"+host, "--ca-file=ca.crt", "--registry-config", s.WriteFile("logins.json", logins)).Exits(0)
	digest := regexp.MustCompile(`sha256:\w+`).FindString(pushed.Stdout + pushed.Stderr)

	// A HelmRepository of type oci leaves the version as it is.
	charts := doc.New(sourceAPI, "HelmRepository", "charts").Meta("namespace: $NS").Spec("{type: oci, url: 'oci://" + host + "'}").Spec(access)
	if result := s.Unsnag(s.fromFile("plan", charts)...).Exits(0); result.Report.Chart != "shop-1.0.0" {
		result.Fatalf("it rehearses %s", result.Report.Chart)
	}

	repository := doc.New(sourceAPI, "OCIRepository", "shop").Meta("namespace: $NS").Spec("{interval: 1h, url: 'oci://" + host + "/shop'}").Spec(access)
	s.manifest = s.manifest.Spec("{chart: null, chartRef: {kind: OCIRepository, name: shop}}")
	var rehearsed []*scene.Result
	for _, ref := range []string{"{tag: 1.0.0}", "{semver: 1.x}", "{digest: '" + digest + "'}"} {
		rehearsed = append(rehearsed, s.Unsnag(s.fromFile("plan", repository.Spec("ref: "+ref))...).Exits(0))
	}
	letGo := s.hold()
	s.apply(repository.Spec("ref: {tag: 1.0.0}"), s.manifest)
	s.publish(source, "1.0.0@"+digest, chart)
	s.cutOff(source)
	s.Expect(s.fails(helmRelease, "dependency"))
	rehearsed = append(rehearsed, s.plan().Exits(0))
	s.publish(source, "1.0.0@"+digest, chart)
	s.Delete("Secret/login")
	rehearsed = append(rehearsed, s.plan().Exits(0))

	letGo()
	s.Expect(s.runs(helmRelease, "1.0.0+"+digest[7:19]))
	for _, result := range rehearsed {
		s.stores(1, result)
	}
}

func TestChartFromAnyOtherChartRef(t *testing.T) {
	t.Parallel()
	for kind, source := range map[string]struct{ spec, revision, version string }{
		"HelmChart":        {"{interval: 1h, chart: ./shop, sourceRef: {kind: GitRepository, name: charts}}", "1.0.0", "1.0.0"},
		"ExternalArtifact": {"{}", "latest@sha256:0123456789abcdef", "1.0.0+0123456789ab"},
	} {
		t.Run(kind, func(t *testing.T) {
			s := newStage(t)
			s.manifest = s.manifest.Spec("{chart: null, chartRef: {kind: " + kind + ", name: shop}}")
			letGo := s.hold()
			s.apply(doc.New(sourceAPI, kind, "shop").Spec(source.spec), s.manifest)
			s.Expect(s.fails(helmRelease, "dependency"))
			s.plan().Exits(4).Finds("flux-busy", scene.Waiting).Mentions(kind + "/shop")

			s.publish(kind+"/shop", source.revision, s.pack(s.BuildChart(mirror)))
			result := s.plan().Exits(0)
			letGo()
			s.Expect(s.runs(helmRelease, source.version))
			s.stores(1, result)
		})
	}
}
