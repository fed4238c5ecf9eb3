package e2e_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

const chartPassword = "marked-chart-password"

// serveCharts starts a server that demands a password and has a CA of its own, and returns the flags that get past both.
func serveCharts(s *scene.Scene, handler http.Handler) (address string, ca, login []string) {
	address, authority := s.ServeWithPassword("ci", chartPassword, handler)
	return address, []string{"--ca-file", s.WriteFile("charts-ca.pem", authority)}, []string{"--username", "ci", "--password", chartPassword}
}

// packageVersion puts a chart whose one object is named for its version into the scene's folder repo, and returns the archive.
func packageVersion(s *scene.Scene, version string, flags ...string) string {
	chart := s.BuildChart(doc.ConfigMap("v"+version, "{}"))
	s.Helm(append([]string{"package", chart, "--version", version, "--destination", "repo"}, flags...)...).Exits(0)
	return filepath.Join(s.Dir, "repo", "shop-"+version+".tgz")
}

// fetches asserts that unsnag rehearses this version of packageVersion's chart.
func fetches(s *scene.Scene, version, chart string, flags ...string) {
	s.T.Helper()
	s.Chart = chart
	result := s.Plan(append(flags, "--debug")...).Exits(0)
	if created := fmt.Sprint(result.Report.Upgrade.Create); created != "[ConfigMap/v"+version+"]" {
		result.Fatalf("it would create %s, want version %s", created, version)
	}
}

// rehearsesWhatHelmDeploys asserts that a plan renders the very manifest that Helm then records as this revision.
func rehearsesWhatHelmDeploys(s *scene.Scene, revision int, flags ...string) {
	s.T.Helper()
	plan := s.Plan(flags...).Healthy()
	s.Upgrade(flags...).Exits(0)
	manifest := s.Record(revision).Manifest()
	if !strings.HasSuffix(plan.Report.Upgrade.ManifestDigest, fmt.Sprintf("%x", sha256.Sum256([]byte(manifest)))) {
		plan.Fatalf("Helm deployed another manifest:\n%s", manifest)
	}
}

func TestChartFromARepository(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		archive := packageVersion(s, "1.0.0")
		packageVersion(s, "1.1.0")
		packageVersion(s, "2.0.0-rc.1")
		s.Helm("repo", "index", "repo").Exits(0)
		address, ca, login := serveCharts(s, http.FileServer(http.Dir(filepath.Dir(archive))))
		access := slices.Concat(ca, login)
		repo := slices.Concat(access, []string{"--repo", address})

		fetches(s, "1.0.0", archive)
		fetches(s, "1.0.0", address+"/shop-1.0.0.tgz", access...)
		fetches(s, "1.0.0", strings.Replace(address, "://", "://ci:"+chartPassword+"@", 1)+"/shop-1.0.0.tgz", ca...)
		fetches(s, "1.1.0", "shop", repo...)
		fetches(s, "2.0.0-rc.1", "shop", append(repo, "--devel")...)
		s.Plan(append(repo, "--version", "3")...).Exits(1).Mentions("no chart version found")
		s.Plan(append(ca, "--repo", address)...).Exits(1).Mentions("401")
		s.Plan(append(login, "--repo", address)...).Exits(1).Mentions("certificate")

		s.Helm(append([]string{"repo", "add", "private", address}, access...)...).Exits(0)
		fetches(s, "1.0.0", "private/shop", "--version", "~1.0")

		s.Chart = s.BuildChart()
		s.AddFile("Chart.yaml", "apiVersion: v2\nname: parent\nversion: 1.0.0\ndependencies: [{name: shop, version: ^1, repository: "+address+"}]\n")
		s.Plan().Exits(2).Mentions("missing in charts/ directory: shop")
		fetches(s, "1.1.0", s.Chart, "--dependency-update")
	})
}

func TestChartFromARegistry(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	address, ca, login := serveCharts(s, registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	host, access := strings.TrimPrefix(address, "https://"), slices.Concat(ca, login)
	s.Helm(append([]string{"registry", "login", host, "--registry-config", "logins.json"}, access...)...).Exits(0)
	for _, version := range []string{"1.0.0", "1.1.0"} {
		s.Helm(append([]string{"push", packageVersion(s, version), "oci://" + host + "/charts", "--registry-config", "logins.json"}, ca...)...).Exits(0)
	}
	chart := "oci://" + host + "/charts/shop"

	s.Env = []string{"HOME=", "TMPDIR=" + t.TempDir()} // as in the image
	fetches(s, "1.1.0", chart, access...)
	fetches(s, "1.0.0", chart, append(ca, "--version", "1.0.0", "--registry-config", "logins.json")...)
	s.Plan(ca...).Exits(1).Mentions("not fetched")
	s.Plan(login...).Exits(1).Mentions("certificate")
}

func TestChartProvenanceIsVerified(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	signer, err := openpgp.NewEntity("releases", "", "releases@example.test", nil)
	s.Must(err)
	var keys bytes.Buffer
	s.Must(signer.SerializePrivate(&keys, nil))
	keyring := filepath.Join(s.Dir, "keyring.gpg")
	s.Must(os.WriteFile(keyring, keys.Bytes(), 0o600))
	archive := packageVersion(s, "1.0.0", "--sign", "--key", "releases", "--keyring", keyring)
	address, ca, login := serveCharts(s, http.FileServer(http.Dir(filepath.Dir(archive))))
	s.HelmFlags = slices.Concat(ca, login, []string{"--verify", "--keyring", keyring})

	fetches(s, "1.0.0", archive)
	fetches(s, "1.0.0", address+"/shop-1.0.0.tgz")
	s.Must(os.Rename(packageVersion(s, "6.6.6"), archive))
	s.Plan().Fails("sha256 sum does not match")
	s.Chart = archive
	s.Plan().Exits(2).Mentions("sha256 sum does not match")
}
