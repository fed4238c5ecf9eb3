package argocd_test

import (
	"fmt"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// These tests give the hook values that repeat the Application's, in place of having it read the Application.

// addRepeatingHook names the scene's second chart.
func (s *stage) addRepeatingHook(values string) {
	const repeated = "{deployer: argocd, release: {name: shop}, chart: {ref: shop, repo: %q, version: 2.0.0}}"
	s.addHook(fmt.Sprintf(repeated, s.repository))
	s.hook = s.hook.With("helm: {valuesObject: " + values + "}")
}

func TestRepeatedValuesRepair(t *testing.T) {
	eachApplyMode(t, func(_ *testing.T, s *stage) {
		s.deploy(oldWeb)
		s.want(newWeb)
		s.sync().fails(immutable)
		s.addRepeatingHook(fmt.Sprintf("{allow: [recreate], argocd: {serverSideApply: %t}}", len(s.options) > 0))
		s.sync().succeeds().unsnag().Finds("immutable-field", scene.Repaired)
		s.Expect(s.runsNewWeb())
	})
}

func TestRepeatedValuesWithTheWrongApplyMode(t *testing.T) {
	eachApplyMode(t, func(_ *testing.T, s *stage) {
		s.deploy(oldWeb)
		s.want(newWeb)
		s.addRepeatingHook(fmt.Sprintf("{allow: [recreate], argocd: {serverSideApply: %t}}", len(s.options) == 0))
		s.sync().succeeds().unsnag().Finds("immutable-field", scene.Repaired).
			Finds("sync-settings", scene.Warning).Mentions("--server-side")
		s.Expect(s.runsNewWeb())
	})
}

func TestRepeatedValuesUnderReplace(t *testing.T) {
	s := newStage(t)
	kept := s.deployWithData(data, red)
	s.options = []string{"Replace=true"}
	s.want(data, blue)
	s.addRepeatingHook("{}")
	s.push()
	s.operate("retry: {limit: 1, backoff: {duration: 1s}}").blocked().
		Finds("force-replace", scene.Blocked).Finds("sync-settings", scene.Warning)
	s.Expect(kept, s.isColour("red"), s.Count("RoleBinding", 0))
}

func TestRepeatedValuesWarnOfEarlierHooks(t *testing.T) {
	s := newStage(t)
	s.deploy(oldWeb)
	s.want(oldWeb, doc.Job("migrate").Hook("pre-upgrade").Annotate("helm.sh/hook-weight", "-5"))
	s.addRepeatingHook("{env: [{name: TZ, value: UTC}]}")
	s.sync().passes().Finds("sync-settings", scene.Warning).Mentions("run even if it blocks: Job/migrate")

	s.addRepeatingHook("{env: [{name: TZ, value: UTC}], argocd: {wave: -6}}")
	s.sync().passes().Healthy()
}

func TestRepeatedValuesWithAnotherApplicationsName(t *testing.T) {
	s := newStage(t)
	s.deploy(red)
	s.want(blue)
	s.addRepeatingHook("{argocd: {app: other}}")
	s.sync().passes().Finds("sync-settings", scene.Warning).Mentions("--argocd-app")
}

func TestRepeatedValuesFindWhatTheApplicationTracks(t *testing.T) {
	s := newStage(t)
	kept := s.deployWithData(data, red)
	s.want(blue)
	s.chart = s.chart.With("helm: {releaseName: shop}")
	s.addRepeatingHook("{}")
	s.blocksLoss(dataClaim)
	s.Expect(kept)
}

func TestRepeatedValuesFromAnEarlierWave(t *testing.T) {
	s := newStage(t)
	input := doc.ConfigMap("inputs", "{values.yaml: 'colour: blue'}").
		Annotate("argocd.argoproj.io/hook", "PreSync").Annotate(syncWave, "-1")
	s.others = []doc.Doc{s.publish(s.BuildChart(input))}
	s.want(doc.ConfigMap("settings", `{colour: '{{ required "no colour" .Values.colour }}'}`))
	s.chart = s.chart.With("helm: {valuesObject: {colour: blue}}")
	s.addRepeatingHook("{valuesFrom: [{kind: ConfigMap, name: inputs}]}")
	s.sync().passes()
	s.Expect(s.synced(), s.isColour("blue"))
}
