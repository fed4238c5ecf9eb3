package charts_test

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/proxy"
	"github.com/unsnag/unsnag/e2e/internal/scene"
	"github.com/unsnag/unsnag/e2e/internal/tools"
)

const givesAnAddress = "it gives the API server an address to call"

// play is one install of the old chart, and what follows it.
type play struct {
	*scene.Scene
	pair    pair
	standIn *standIn
	before  snapshot
}

// compare plays the pair twice: with Helm alone, and with unsnag first.
func (st *stage) compare(t *testing.T, p pair, helm tools.Helm) row {
	r := row{pair: p.name, helm: helm}
	finished := t.Run("alone", func(t *testing.T) {
		r.leftOut = st.perform(t, p, helm, func(pl *play) { r.alone = pl.upgrade() })
	})
	if finished && r.leftOut == "" {
		finished = t.Run("unsnag", func(t *testing.T) {
			r.leftOut = st.perform(t, p, helm, func(pl *play) { pl.withUnsnag(&r) })
		})
	}
	r.broken = !finished
	return r
}

// perform installs the old chart and calls then. It returns why the pair cannot be used, if that is so.
func (st *stage) perform(t *testing.T, p pair, helm tools.Helm, then func(*play)) (leftOut string) {
	s, guard := st.scene(t, helm), &fence{}
	s.Env = []string{"KUBECONFIG=" + s.Kubeconfig} // so that Helm is behind the fence too
	pl := &play{Scene: s, pair: p, standIn: startStandIn(s)}
	if install := pl.install(guard); install.Exit != 0 {
		leftOut = "the old chart does not install: " + errorOf(install)
	} else {
		pl.standIn.settle(t.Context())
		s.Chart, s.HelmFlags, pl.before = p.next, p.helmFlags(p.next), takeSnapshot(s)
		then(pl)
	}
	if guard.touched.Load() {
		return givesAnAddress
	}
	return leftOut
}

var namespaced = regexp.MustCompile(`/namespaces/([^/]+)/`)

// install deploys the old chart. As its user would have, it creates the namespaces that the chart takes for granted.
func (pl *play) install(guard *fence) *scene.Result {
	defer pl.Proxy.SetHook(guard.serve)
	pl.Proxy.SetHook(func(w http.ResponseWriter, r *http.Request, request proxy.Request, next http.Handler) {
		match := namespaced.FindStringSubmatch(request.Path)
		if request.Persists() && match != nil && match[1] != pl.Namespace {
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: match[1]}}
			// It mostly exists, and Helm tells of any other failure.
			_, _ = pl.Client.CoreV1().Namespaces().Create(r.Context(), namespace, metav1.CreateOptions{})
		}
		guard.serve(w, r, request, next)
	})
	pl.Chart, pl.HelmFlags = pl.pair.old, pl.pair.helmFlags(pl.pair.old)
	result := pl.Upgrade()
	// Helm 4 can outrun a CRD that it has just installed.
	if strings.Contains(result.Stderr, "ensure CRDs are installed first") && len(result.Writes()) > 0 {
		pl.standIn.settle(pl.T.Context())
		return pl.Upgrade()
	}
	return result
}

func errorOf(helm *scene.Result) string {
	if _, text, found := strings.Cut("\n"+helm.Stderr, "\nError: "); found {
		return strings.TrimSpace(strings.TrimPrefix(text, "UPGRADE FAILED: "))
	}
	return "exit " + strconv.Itoa(helm.Exit) + " " + helm.Stderr
}

// upgrade runs Helm, and looks at what it has left.
func (pl *play) upgrade() *upgrade {
	if result := pl.Upgrade(); result.Exit != 0 {
		return &upgrade{failure: errorOf(result)}
	}
	pl.standIn.settle(pl.T.Context())
	render := sync.OnceValue(func() map[secretKey][]byte {
		flags := slices.Concat([]string{"template", pl.Release, pl.Chart, "--is-upgrade", "--validate"}, pl.HelmFlags)
		return secretsOf(pl.Scene, pl.Helm(flags...).Stdout)
	})
	crds, err := pl.pair.newCRDs()
	pl.Must(err)
	deployed := pl.List("Secret", "owner=helm", "name="+pl.Release, "status=deployed")
	revision, err := strconv.Atoi(deployed[0].GetLabels()["version"])
	pl.Must(err)
	promised := append(schemasOf(pl.Scene, crds), objectsOf(pl.Scene, pl.Record(revision).Manifest())...)
	flaws := append(takeSnapshot(pl.Scene).harmSince(pl.before, render), shortfalls(pl.Scene, promised)...)
	slices.SortFunc(flaws, func(a, b flaw) int { return strings.Compare(a.String(), b.String()) })
	return &upgrade{flaws: flaws}
}

// withUnsnag runs fix, again with the consent that it asks for, once more if it has written, and then Helm.
func (pl *play) withUnsnag(r *row) {
	for {
		fix := pl.fix(r.consent)
		r.runs = append(r.runs, fix)
		asked := slices.DeleteFunc(fix.needs(), func(grant string) bool { return slices.Contains(r.consent, grant) })
		if fix.exit != exitBlocked || len(asked) == 0 {
			break
		}
		r.consent = append(r.consent, asked...)
	}
	if r.last().exit != 0 {
		return
	}
	if r.last().writes > 0 {
		r.second = new(pl.fix(r.consent))
	}
	r.after = pl.upgrade()
}

func (pl *play) fix(consent []string) run {
	result := pl.Fix("--allow="+strings.Join(consent, ","), "--max-wait=30s")
	return run{exit: result.Exit, writes: len(result.Writes()), report: result.Report}
}
