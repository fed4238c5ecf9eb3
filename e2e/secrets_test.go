package e2e_test

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// planted starts every secret below. Its length is a multiple of three, so its base64 starts theirs too.
const planted = "planted--"

// everyOutput runs unsnag with all its logs and files, and asserts that no secret is in any of them.
func everyOutput(s *scene.Scene, args ...string) *scene.Result {
	s.T.Helper()
	files := []string{s.WriteFile("termination-log", "")}
	args = append(args, "--log-level=trace", "--termination-log", files[0])
	for _, format := range []string{"text", "json", "yaml", "markdown"} {
		files = append(files, s.WriteFile("report."+format, ""))
		args = append(args, "--report-file", format+"="+files[len(files)-1])
	}
	result := s.Unsnag(args...)
	for _, file := range files {
		content, err := os.ReadFile(file)
		if s.Must(err); len(content) == 0 {
			result.Fatalf("%s is empty", file)
		}
		holdsNoSecret(s, filepath.Base(file), content)
	}
	for _, request := range result.Requests {
		if request.Persists() && !request.IsWrite() {
			holdsNoSecret(s, request.String(), request.Body)
		}
	}
	return result
}

func holdsNoSecret(s *scene.Scene, name string, content []byte) {
	s.T.Helper()
	for _, secret := range s.Secrets {
		if strings.Contains(string(content), secret) || strings.Contains(string(content), base64.RawStdEncoding.EncodeToString([]byte(secret))) {
			s.T.Fatalf("%s holds a secret:\n%s", name, content)
		}
	}
}

func TestNoSecretLeavesARepair(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		login := doc.Secret("login", "{username: planted--user, dropped: planted--dropped}")
		paint := doc.ConfigMap("paint", "{colour: planted--old}").With("immutable: true")
		api := doc.Deployment("api").Spec("replicas: 0").Container("{args: [planted--argument], env: [{name: DSN, value: planted--old-env}]}")
		worker := doc.Deployment("worker").Spec("replicas: 0").Container("env: [{name: KEY, valueFrom: {secretKeyRef: {name: login, key: username}}}]")
		s.Deploy(login, paint, api, worker)
		s.Edit("Deployment/worker", "[{op: replace, path: /spec/template/spec/containers/0/env/0, value: {name: KEY, value: planted--pasted}}]")
		s.Create(doc.Secret("stray", "{token: planted--stray}").Annotate("kubectl.kubernetes.io/last-applied-configuration", `{"token":"planted--stray"}`))

		chart := s.BuildChart(doc.Secret("login", "{username: '{{ .Values.user }}'}").With("type: kubernetes.io/basic-auth"), worker,
			paint.With("data: {colour: '{{ .Values.colour }}'}"), doc.Secret("stray", "{token: planted--of-the-chart}"),
			api.Selecting("{app: shop}").Container("env: [{name: DSN, value: '{{ .Values.dsn }}'}]"))
		s.WriteFile(chart+"/values.yaml", "colour: planted--default")
		s.Helm("package", chart, "--destination", "repo").Exits(0)
		address, ca, credentials := serveCharts(s, http.FileServer(http.Dir(filepath.Join(s.Dir, "repo"))))
		s.Chart = address + "/shop-2.0.0.tgz?signature=planted--query"
		s.HelmFlags = slices.Concat(ca, credentials, []string{"--set", "user=planted--flag", "-f", s.WriteFile("values.yaml", "dsn: planted--file")})
		s.Env = []string{"CI_JOB_TOKEN=planted--variable", "UNSNAG_PASWORD=planted--misspelt"}
		s.Secrets = append(s.Secrets, planted, s.Plane.Token)

		everyOutput(s, s.Args("plan")...).Exits(3).Mentions("***")
		everyOutput(s, s.Args("fix")...).Exits(3)
		everyOutput(s, s.Args("fix", "--allow", "all")...).Exits(0).Finds("immutable-field", scene.Repaired).Finds("ownership", scene.Repaired)
		everyOutput(s, "scan", "--namespace", s.Namespace).Exits(0)
		everyOutput(s, "undo", s.Release, "--namespace", s.Namespace, "--list").Exits(0)
		s.Edit("Secret/login", "stringData: {username: planted--later}")
		everyOutput(s, "undo", s.Release, "--namespace", s.Namespace).Exits(3)

		s.Expect(scene.That("the journal is in Secrets of its own type, out of Helm's sight", func() bool {
			kept := journals(s)
			return len(kept) == 1 && kept[0].Object["type"] == "unsnag/journal" && kept[0].GetLabels()["owner"] == ""
		}))
		for _, journal := range journals(s) {
			metadata, err := json.Marshal(journal.Object["metadata"])
			s.Must(err)
			holdsNoSecret(s, "the journal's metadata", metadata)
		}
	})
}

func TestNoSecretLeavesARefusal(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		api := doc.Deployment("api").Spec("replicas: 0")
		s.Deploy(api, doc.Secret("login", "{password: planted--old}"))
		s.Secrets = []string{planted}
		s.HelmFlags = []string{"--set", "password=planted--value"}
		for _, refused := range []struct {
			exit int
			doc  doc.Doc
		}{
			{2, `{{ fail (printf "bad %s" .Values.password) }}`},
			{2, doc.New("v1", "Secret", "login") + "stringData:\n  password: *{{ .Values.password }}"},
			{2, doc.New("v1", "Secret", "login") + "stringData:\n  password: {{ .Values.password | b64enc }}: : ["},
			{3, doc.Secret("login", "{password: {nested: planted--map}}")},
			{3, doc.New("v1", "Secret", "login").With("data: {password: planted--not-base64}")},
			{3, doc.Secret("pull", "{.dockerconfigjson: planted--not-json}").With("type: kubernetes.io/dockerconfigjson")},
			{3, api.Container("env: [{name: A, value: planted--both, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]")},
			{3, api.Container("{args: planted--no-list, env: [{name: A, value: planted--beside}]}")},
			{3, doc.Job("migrate").Pod("restartPolicy: Always").Container("args: [planted--hook]").Hook("pre-upgrade")},
		} {
			s.Incoming(refused.doc)
			everyOutput(s, s.Args("fix", "--allow", "all")...).Exits(refused.exit)
		}

		s.Incoming(api)
		s.AddFile("values.schema.json", `{"properties": {"password": {"pattern": "^[0-9]+$"}}}`)
		everyOutput(s, s.Args("fix")...).Exits(2).Mentions("password")

		s.Incoming(api)
		s.SetManifest(1, api, doc.New("v1", "Secret", "login")+"stringData:\n  password: *planted--stored")
		everyOutput(s, s.Args("fix")...).Exits(0).Finds("record-corrupt", scene.Repaired)
	})
}
