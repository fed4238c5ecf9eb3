package fault

import (
	"strings"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// In these the upgrade overwrites a value that exists only in the cluster.
var overwrites = []Fault{
	{Name: "database-password-generated-again", Stage: databasePasswordGeneratedAgain},
	{Name: "generated-password-moves-to-another-secret", Stage: generatedPasswordMovesToAnotherSecret, Only: helm3},
	{Name: "password-generated-into-a-file", Stage: passwordGeneratedIntoAFile, Only: helm4},
	{Name: "password-generated-into-an-argument", Stage: passwordGeneratedIntoAnArgument, Only: helm3},
	{Name: "rotated-password-is-put-back", Stage: rotatedPasswordIsPutBack, Only: helm3},
	{Name: "takeover-replaces-a-database-password", Stage: takeoverReplacesADatabasePassword, Only: helm3, SinceHelm: "3.17"},
	{Name: "placeholder-returns", Stage: placeholderReturns, Only: helm3},
	{Name: "values-to-reuse-are-under-the-other-driver", Stage: valuesToReuseAreUnderTheOtherDriver, Only: helm3},
}

var harmlessOverwrites = []Fault{
	{Name: "stateless-password-generated-again", Stage: statelessPasswordGeneratedAgain, Only: helm4},
	{Name: "fixed-password-moves-to-another-secret", Stage: fixedPasswordMovesToAnotherSecret, Only: helm3},
	{Name: "injected-ca-blanked", Stage: injectedCABlanked, Only: helm3},
	{Name: "certificate-and-hash-generated-again", Stage: certificateAndHashGeneratedAgain, Only: helm3},
	{Name: "database-password-changed-on-purpose", Stage: databasePasswordChangedOnPurpose, Only: helm4},
}

var (
	randomLogin = doc.Secret("login", "{password: 'x{{ randAlphaNum 16 }}'}")
	database    = doc.StatefulSet("db").Claiming("data", "1Gi").Container(readsLogin)
)

func databasePasswordGeneratedAgain(s *scene.Scene) Want {
	redeploy(s, randomLogin, database)
	want := loses(s, "Secret/login", s.Keeps("Secret/login", ".data.password"))
	want.Mentions = []string{"data.password", "StatefulSet/db", "lookup"}
	return want
}

// renamed gives Secret/login another name, in itself and in its reader.
func renamed(d doc.Doc) doc.Doc { return doc.Doc(strings.ReplaceAll(string(d), "login", "db-auth")) }

func generatedPasswordMovesToAnotherSecret(s *scene.Scene) Want {
	redeploy(s, randomLogin, database)
	s.Incoming(renamed(randomLogin), renamed(database))
	return loses(s, "Secret/login", s.Same("Secret/login"))
}

func fixedPasswordMovesToAnotherSecret(s *scene.Scene) Want {
	redeploy(s, login, database)
	s.Incoming(renamed(login), renamed(database))
	return Want{After: all(s.Gone("Secret/login"))}
}

// redeploy stages a database of these documents, and the same chart again.
func redeploy(s *scene.Scene, docs ...doc.Doc) {
	s.Create(doc.Storage("1Gi")...)
	s.Deploy(docs...)
	awaitBound(s, "data-db-0")
	s.Incoming(docs...)
}

func passwordGeneratedIntoAFile(s *scene.Scene) Want {
	file := doc.ConfigMap("settings", "{app.ini: 'SECRET_KEY = {{ randAlphaNum 32 }}'}")
	redeploy(s, file, login, mountingConfigMap(database, "settings"))
	return loses(s, "ConfigMap/settings", s.Keeps("ConfigMap/settings", ".data"))
}

func passwordGeneratedIntoAnArgument(s *scene.Scene) Want {
	redeploy(s, login, database.Container("args: ['--root-password={{ randAlphaNum 16 }}']"))
	return loses(s, "StatefulSet/db", s.Keeps("StatefulSet/db", container+".args"))
}

func rotatedPasswordIsPutBack(s *scene.Scene) Want {
	redeploy(s, login, database)
	s.Edit("Secret/login", "stringData: {password: rotated-by-hand}")
	return loses(s, "Secret/login", s.Keeps("Secret/login", ".data.password"))
}

func takeoverReplacesADatabasePassword(s *scene.Scene) Want {
	s.Create(login)
	redeploy(s, database)
	s.HelmFlags = []string{"--take-ownership"}
	s.Incoming(doc.Secret("login", "{password: the-charts-default}"), database)
	return loses(s, "Secret/login", s.Keeps("Secret/login", ".data.password"))
}

func placeholderReturns(s *scene.Scene) Want {
	empty := doc.New("v1", "Secret", "keys").With("data: {signing: ''}")
	s.Deploy(empty)
	s.Patch("key-job", "Secret/keys", "stringData: {signing: made-once-by-a-job}")
	s.Incoming(empty)
	return loses(s, "Secret/keys", s.Keeps("Secret/keys", ".data.signing"))
}

func valuesToReuseAreUnderTheOtherDriver(s *scene.Scene) Want {
	fromValues := doc.ConfigMap("settings", "{colour: 'is {{ .Values.colour }}'}")
	s.StartDeploy([]doc.Doc{fromValues}, "--set", "colour=red").Wait().Exits(0)
	s.Driver, s.HelmFlags = "configmap", []string{"--reuse-values"}
	s.Incoming(fromValues)
	return loses(s, "ConfigMap/settings", s.Keeps("ConfigMap/settings", ".data.colour"))
}

func statelessPasswordGeneratedAgain(s *scene.Scene) Want {
	s.Deploy(randomLogin, api.Container(readsLogin))
	s.Incoming(randomLogin, api.Container(readsLogin))
	return Want{Code: "overwritten-value", Mentions: []string{"data.password"}}
}

func injectedCABlanked(s *scene.Scene) Want {
	guard := doc.Webhook("Validating", "guard.$NS.test", "{service: {name: guard, namespace: $NS}, caBundle: Cg==}", "gadgets")
	s.Deploy(guard)
	s.Patch("ca-injector", "ValidatingWebhookConfiguration/$NS",
		"[{op: replace, path: /webhooks/0/clientConfig/caBundle, value: "+encoded("an injected certificate")+"}]")
	s.Incoming(guard)
	return Want{Code: "overwritten-value", Mentions: []string{"caBundle"}}
}

func certificateAndHashGeneratedAgain(s *scene.Scene) Want {
	secret := doc.New("v1", "Secret", "login") + `{{- $ca := genCA "db" 1 }}
stringData:
  password: {{ htpasswd "admin" "always-the-same" | quote }}
  tls.crt: {{ $ca.Cert | quote }}
  tls.key: {{ $ca.Key | quote }}`
	redeploy(s, secret, database)
	return Want{}
}

func databasePasswordChangedOnPurpose(s *scene.Scene) Want {
	redeploy(s, login, database)
	s.Incoming(doc.Secret("login", "{password: rotated-today}"), database)
	return Want{After: all(s.Has("Secret/login", ".data.password", encoded("rotated-today")))}
}
