package storage_test

import (
	"encoding/base64"
	"math/rand/v2"
	"testing"

	"github.com/unsnag/unsnag/job"
	"github.com/unsnag/unsnag/job/internal/replay"
)

func TestCorruptRecord(t *testing.T) {
	rebuilt := func(record, damage string) replay.Finding {
		return replay.Repairable("record-corrupt", record).By("patch").Saying(damage, "rebuild")
	}

	replay.Check(t,
		replay.Both("newest-record-is-not-base64", rebuilt("Secret/shop.v2", "not base64")),
		replay.Helm4("only-record-is-truncated", rebuilt("Secret/shop.v1", "cut off")),
		replay.Helm4("record-without-info", rebuilt("Secret/shop.v2", "no info")),
		replay.Helm3("manifest-is-not-yaml", rebuilt("Secret/shop.v1", "does not parse")),
		replay.Helm3("record-has-a-field-of-the-wrong-type", rebuilt("Secret/shop.v2", "cannot decode")),
		// The server's defaults in the rebuilt manifest must not look like fields that the chart has dropped.
		replay.Helm3("rebuilt-record-holds-defaults", rebuilt("Secret/shop.v2", "not base64")),
		replay.Helm4("corrupt-record-and-no-values",
			replay.Blocked("record-corrupt", "Secret/shop.v2").Saying("values are lost").Advising("--reset-values")),

		replay.Helm3("uncompressed-record"),
	)
}

func TestRecordLabels(t *testing.T) {
	relabelled := func(record string, fields ...string) replay.Finding {
		return replay.Repairable("record-labels", record).At(fields...).By("patch")
	}

	replay.Check(t,
		replay.Helm3("name-label-is-wrong",
			relabelled("Secret/shop.v2", "metadata.labels.name", "metadata.labels.status")),
		replay.Helm4("deployed-label-on-the-wrong-record",
			relabelled("Secret/shop.v1", "metadata.labels.status"),
			relabelled("Secret/shop.v2", "metadata.labels.status")),
		replay.Helm4("payload-version-is-too-low", relabelled("Secret/shop.v2").Saying("calls itself revision 1")),
	)
}

func TestHistory(t *testing.T) {
	superseded := func(code job.Code, record string) replay.Finding {
		return replay.Repairable(code, record).By("patch").Saying("superseded")
	}

	replay.Check(t,
		replay.Helm4("three-deployed",
			superseded("several-deployed", "Secret/shop.v1"),
			superseded("several-deployed", "Secret/shop.v2")),
		replay.Helm3("deployed-behind-an-uninstall", superseded("several-deployed", "Secret/shop.v1")),
		replay.Helm4("rolled-back-from-v9", superseded("history-order", "Secret/shop.v9")),
		replay.Helm3("uninstalled-at-v10",
			replay.Repairable("history-order", "Secret/shop.v10").By("create Secret/shop.v11").Saying("revision 9")),
	)
}

func TestMissingRecords(t *testing.T) {
	replay.Check(t,
		// The claim and the ReplicaSet carry the release's marks too, and must stay out of the baseline.
		replay.Helm3("storage-lost",
			replay.Repairable("lost-storage", "Secret/tokens").Saying("4 live objects").By(
				"baseline ConfigMap/settings", "baseline Deployment/api", "baseline", "baseline Service/retired",
				"create Secret/shop.v1")),
		replay.Helm4("records-under-the-other-driver",
			replay.Warning("other-storage", "Secret/shop.v1").Saying("HELM_DRIVER")),
		replay.Helm3("objects-of-tiller",
			replay.Warning("other-storage", "ConfigMap/shop.v3").Saying("Tiller"),
			replay.Repairable("ownership", "ConfigMap/settings").By("patch")),
		replay.Helm3("records-name-another-namespace",
			replay.Warning("record-namespace", "Secret/shop.v1").Saying("former").Advising(".Release.Namespace"),
			replay.Repairable("ownership", "ConfigMap/settings").By("patch")),

		replay.Both("reinstall-over-kept-objects"),
	)
}

func TestMissingNamespace(t *testing.T) {
	notJudged := replay.Unverified("ConfigMap/settings", "Namespace/")

	replay.Check(t,
		replay.Helm4("chart-creates-its-namespace", notJudged,
			replay.Repairable("missing-namespace", "Namespace/$NS").By("create").Saying("never deletes a Namespace")),

		replay.Both("install-into-a-new-namespace", notJudged),
	)
}

// The catalogue's own fault brings a megabyte of noise, which the recording would have to hold.
func TestRecordTooLarge(t *testing.T) {
	t.Parallel()
	cluster := replay.Stage(t, "uncompressed-record", job.Helm4)
	noise := make([]byte, 800<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it never fails
	cluster.AddFile("dashboards/huge.json", base64.StdEncoding.EncodeToString(noise))

	cluster.Plan().Ends(job.Blocked).Finds(
		replay.Blocked("record-too-large", "Secret/shop.v2").Saying("dashboards/huge.json").Advising(".helmignore"))
}
