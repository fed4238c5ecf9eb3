package e2e_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// The two halves of a password, neither of which may be printed.
const (
	front = "Kx7mellow"
	back  = "Tq4walrus"
	whole = front + back
)

func guardHalves(s *scene.Scene) { s.Secrets = append(s.Secrets, front, back) }

// givePassword sets a value whose key does not say that it is a password.
func givePassword(s *scene.Scene, password string) {
	values, err := json.Marshal(map[string]any{"login": password, "image": map[string]string{"tag": "9f8e7d6c5b"}})
	s.Must(err)
	s.HelmFlags = []string{"-f", s.WriteFile("values.json", string(values))}
}

func TestSecretThatBreaksAParser(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		guardHalves(s)
		s.Incoming(doc.New("v1", "Secret", "login") + "stringData:\n  key: {{ .Values.login }}")
		for _, password := range []string{
			"*" + front + "." + back, "{" + front + ": [" + back + "]}", "{{" + whole + "}}", "!!int " + whole,
			"[" + front + ", " + back + "]", front + "\n---" + back, front + "\n" + back, "{" + whole + "}",
		} {
			givePassword(s, password)
			result := everyOutput(s, s.Args("plan")...).Fails()
			if !strings.Contains(result.Stdout, "shop/templates/") {
				result.Fatalf("it does not say where %q breaks the chart", password)
			}
		}

		givePassword(s, front+"'\n"+back)
		s.Incoming(doc.ConfigMap("settings", "{}"))
		s.AddFile("values.schema.json",
			`{"properties": {"login": {"pattern": "^[0-9]+$"}, "image": {"properties": {"tag": {"pattern": "^v"}}}}}`)
		everyOutput(s, s.Args("plan")...).Exits(2).Mentions("/login", "does not match pattern", "9f8e7d6c5b")
	})
}

func TestSecretInATemplatesError(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		guardHalves(s)
		complains := func(expression string) {
			s.Incoming(doc.Doc(`{{ fail (print "too weak: " (` + expression + `) " for tag " .Values.image.tag) }}`))
			s.AddFile("values.yaml", "image: {tag: 9f8e7d6c5b}\nadminPassword: Zv2default8")
			everyOutput(s, s.Args("plan")...).Exits(2).
				Mentions("too weak: ", "***", "tag 9f8e7d6c5b", "templates/")
		}
		s.Secrets = append(s.Secrets, "Zv2default8")
		complains(".Values.adminPassword")

		s.Create(doc.Secret("db", "{key: '"+front+"/"+back+"'}"))
		const live = `(lookup "v1" "Secret" .Release.Namespace "db").data.key`
		complains(live)
		complains(live + " | b64dec | trunc 9")
		complains(live + " | b64dec | urlquery")
		complains(`(lookup "v1" "Secret" .Release.Namespace "").items | toJson`)
		s.Delete("Secret/db")

		givePassword(s, whole)
		complains(".Values.login | substr 9 18")
		complains(`print "admin:" .Values.login | b64enc`)
		s.Incoming(doc.ConfigMap("settings", "{}"))
		s.Upgrade().Exits(0)
		s.HelmFlags = []string{"--reuse-values"}
		complains(".Values.login | quote")

		givePassword(s, front+"{{"+back+"}}")
		s.Incoming("{{ tpl .Values.login . }}")
		everyOutput(s, s.Args("plan")...).Exits(2).Mentions("not defined", "templates/")
	})
}

func TestSecretInAPolicysMessage(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		guardHalves(s)
		const admission = "admissionregistration.k8s.io/v1"
		s.Create(doc.New(admission, "ValidatingAdmissionPolicy", "$NS").Spec(`
matchConstraints:
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
  resourceRules: [{operations: [CREATE], apiGroups: ['*'], apiVersions: [v1], resources: [secrets, deployments]}]
variables:
  - {name: container, expression: 'object.spec.template.spec.containers[0]'}
validations:
  - expression: object.metadata.name != 'login'
    messageExpression: "'the key ' + object.data.key + ' is on the list'"
  - expression: object.metadata.name != 'api'
    messageExpression: "variables.container.image + ' gets ' + variables.container.env[0].value.substring(9)"
`), doc.New(admission, "ValidatingAdmissionPolicyBinding", "$NS").Spec("{policyName: $NS, validationActions: [Deny]}"))
		login := doc.Secret("login", "{key: "+whole+"}")
		s.Expect(scene.That("the policy holds", func() bool {
			return s.TryCreate(login, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}) != nil
		}))

		s.Incoming(login, doc.Deployment("api").Container("env: [{name: LOGIN, value: "+whole+"}]"))
		everyOutput(s, s.Args("plan")...).Exits(3).
			Mentions("Secret/login", "the key *** is on the list", "app:1 gets ***")
	})
}

func TestSecretInAnotherProgramsOutput(t *testing.T) {
	scene.EachHelm(t, func(_ *testing.T, s *scene.Scene) {
		guardHalves(s)
		s.Incoming(doc.Secret("login", "{key: "+whole+"}"))
		parrot := installPostRenderer(s, "parrot", "echo cannot read this: >&2; cat >&2; exit 1")
		// Helm 4 keeps a post-renderer's messages to itself.
		if result := everyOutput(s, s.Args("plan", "--post-renderer", parrot)...).Fails("parrot"); !s.Helm4() {
			result.Mentions("cannot read this:", "name: login")
		}

		script := s.WriteFile("plugins/vault/get", "#!/bin/sh\necho \"sealed for $VAULT_TOKEN\" >&2; exit 1\n")
		s.Must(os.Chmod(script, 0o700))
		s.WriteFile("plugins/vault/plugin.yaml",
			"{name: vault, version: 1.0.0, downloaders: [{command: get, protocols: [vault]}]}")
		s.Env = append(s.Env, "HELM_PLUGINS="+s.Dir+"/plugins", "VAULT_TOKEN="+whole)
		everyOutput(s, s.Args("plan", "-f", "vault://values")...).Fails("sealed for ***")
		console := s.UnsnagCommand(s.Args("plan", "-f", "vault://values", "--log-format=console")...)
		holdsNoSecret(s, "the console", []byte(s.Start(console).Wait().Fails("sealed for ***").Stderr))
	})
}

func TestSecretInHelmsErrorUnderRun(t *testing.T) {
	t.Parallel()
	s := scene.Single(t)
	guardHalves(s)
	s.Incoming(doc.Secret("login", "{key: "+whole+"}"))
	helm := s.WriteFile("wrapper",
		"#!/bin/sh\n[ $1 = version ] && exec helm \"$@\"\nprintf 'Error: no "+whole+"' >&2; exit 1\n")
	s.Must(os.Chmod(helm, 0o700))
	run := s.UnsnagCommand("run", "--", helm, "upgrade", "--install", s.Release, s.Chart, "-n", s.Namespace)
	holdsNoSecret(s, "standard error", []byte(s.Start(run).Wait().Exits(1).Mentions("Error: no ***").Stderr))
}
