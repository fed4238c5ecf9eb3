package history

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// Judge runs fix and then Helm for one more chart, asserts that the verdict was true, and returns the report.
func (h *History) Judge() scene.Report {
	s := h.s
	h.nextChart()
	allow := pick(h, "recreate,takeover", "recreate,takeover", "recreate,takeover", "")
	claim := h.bindClaim()
	h.awaitSilence()
	fix := s.Fix("--allow", allow)
	h.tell("fix --allow %q: exit %d %v%s", allow, fix.Exit, fix.Report.Findings, h.chart)

	if fix.Exit == 3 {
		fix.WritesNothing()
		if upgrade := s.Upgrade(); upgrade.Exit == 0 && scene.Check(claim...) == nil {
			fix.Fatalf("it blocked an upgrade that passes and loses nothing")
		}
		return fix.Report
	}
	if len(fix.Exits(0).Writes()) > 0 {
		s.Fix("--allow", allow).Exits(0).WritesNothing()
	}
	s.Upgrade().Exits(0)
	s.Must(scene.Check(claim...))
	for _, p := range h.cast {
		if !warnsOf(fix.Report, p.ref) {
			s.Must(h.matchesChart(p))
		}
	}
	// Every third history looks once more. A hook that has run is the one new fault that an upgrade may leave.
	if h.random.IntN(3) == 0 && !strings.Contains(h.chart.String(), "hook-failed") {
		s.Fix("--allow", allow).Exits(0).WritesNothing()
	}
	return fix.Report
}

// bindClaim gives the release's claim a volume, if it has one, and claims that it stays.
func (h *History) bindClaim() []scene.Claim {
	s := h.s
	if !slices.ContainsFunc(h.cast, func(p part) bool { return p.ref == claimRef }) || scene.Check(s.Exists(claimRef)) != nil {
		return nil
	}
	s.Create(doc.Storage("1Gi")[1].Spec("accessModes: [ReadWriteOnce, ReadWriteMany]"))
	s.Expect(s.Has(claimRef, ".status.phase", "Bound"))
	h.tell("the claim is bound")
	return []scene.Claim{s.Same(claimRef)}
}

func warnsOf(report scene.Report, ref string) bool {
	return slices.ContainsFunc(report.Findings, func(f scene.Finding) bool {
		return f.Status == scene.Warning && f.Object.String() == strings.Replace(ref, "."+group, "", 1)
	})
}

// matchesChart compares the live object with the chart's by rules of its own, which share no code with the product.
func (h *History) matchesChart(p part) error {
	live := h.s.Get(p.ref)
	if h.chart[p.ref] == nil {
		if live == nil || live.GetDeletionTimestamp() != nil || h.unaccounted[p.ref] ||
			live.GetAnnotations()["helm.sh/resource-policy"] == "keep" || live.GetAnnotations()["helm.sh/hook"] != "" {
			return nil
		}
		return fmt.Errorf("%s is left behind", p.ref)
	}
	if live == nil {
		return fmt.Errorf("%s is missing", p.ref)
	}
	var want, have map[string]any
	raw, err := live.MarshalJSON()
	h.s.Must(err)
	h.s.Must(json.Unmarshal(raw, &have))
	text := h.s.Expand(string(p.doc(h.chart[p.ref])))
	h.s.Must(yaml.Unmarshal([]byte(text), &want))
	if plain, found := want["stringData"].(map[string]any); found {
		for key, value := range plain {
			plain[key] = base64.StdEncoding.EncodeToString(fmt.Append(nil, value))
		}
		want["data"] = plain
		delete(want, "stringData")
	}
	if !holds(have, want) {
		return fmt.Errorf("%s lacks some of\n%sbeing %s", p.ref, text, raw)
	}
	if stale := h.staleNames(p, text); len(stale) > 0 && !h.unaccounted[p.ref] {
		return fmt.Errorf("%s still has %q from an earlier chart: %s", p.ref, stale, raw)
	}
	return nil
}

// holds reports whether have has all that want has. Lists of scalars must be equal.
func holds(have, want any) bool {
	switch wanted := want.(type) {
	case map[string]any:
		held, _ := have.(map[string]any)
		return !slices.ContainsFunc(slices.Collect(maps.Keys(wanted)), func(key string) bool { return !holds(held[key], wanted[key]) })
	case []any:
		held, _ := have.([]any)
		if _, ofMaps := wanted[0].(map[string]any); ofMaps {
			return !slices.ContainsFunc(wanted, func(item any) bool {
				return !slices.ContainsFunc(held, func(candidate any) bool { return holds(candidate, item) })
			})
		}
	}
	return reflect.DeepEqual(have, want)
}

// staleNames returns the keys and names of the live object that neither its document nor an edit accounts for.
func (h *History) staleNames(p part, document string) []string {
	var names []string
	for _, path := range p.lists {
		found := h.s.Field(p.ref, path)
		var members map[string]any
		if json.Unmarshal([]byte(found), &members) == nil {
			names = slices.AppendSeq(names, maps.Keys(members))
		} else {
			names = append(names, strings.Fields(found)...)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		edited := slices.ContainsFunc(h.Story, func(line string) bool {
			return strings.Contains(line, " patches "+p.ref) && strings.Contains(line, name)
		})
		return edited || name == "app.kubernetes.io/managed-by" || strings.Contains(document, name+":") || strings.Contains(document, ": "+name+"\n")
	})
}
