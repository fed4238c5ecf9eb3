package redact

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"strconv"
	"strings"
	"testing"
)

const password = "Kx7mellow4Rq"

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func withValues(t *testing.T, values string) *Redactor {
	t.Helper()
	r := New()
	r.LearnValues(object(t, values).Object)
	return r
}

func expectTexts(t *testing.T, r *Redactor, texts map[string]string) {
	t.Helper()
	for text, want := range texts {
		if got := r.Text(text); got != want {
			t.Errorf("%s\n shows as %s\n want     %s", text, got, want)
		} else if again := r.Text(got); again != got {
			t.Errorf("%s is masked again, to %s", got, again)
		}
	}
}

func TestEverySpellingIsHidden(t *testing.T) {
	const odd = `Kx7 <mel"low'&4\Rq/ü`
	asJSON, _ := json.Marshal(odd)
	r := New()
	r.LearnValues(map[string]any{"password": odd})
	for name, spelling := range map[string]string{
		"plain":          odd,
		"upper case":     strings.ToUpper(odd),
		"Go":             strconv.Quote(odd),
		"Go twice":       strconv.Quote(strconv.Quote(odd)),
		"Go in ASCII":    strconv.QuoteToASCII(odd),
		"JSON":           string(asJSON),
		"YAML":           strings.ReplaceAll(odd, "'", "''"),
		"HTML":           html.EscapeString(odd),
		"query":          url.QueryEscape(odd),
		"path":           url.PathEscape(odd),
		"hex":            hex.EncodeToString([]byte(odd)),
		"base64":         encoded(odd),
		"glued base64":   "id_" + encoded(odd),
		"base32":         base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString([]byte(odd)),
		"base64 twice":   encoded(encoded(odd)),
		"base64 for URL": base64.RawURLEncoding.EncodeToString([]byte(odd)),
		"basic login":    encoded("admin:" + odd),
	} {
		got := r.Text("got " + spelling + " here")
		if strings.NewReplacer(`"`, "", `\`, "").Replace(got) != "got *** here" {
			t.Errorf("%s: %s shows as %s", name, spelling, got)
		}
	}
}

func TestPiecesAreHidden(t *testing.T) {
	r := withValues(t, `{password: `+password+`, passphrase: "purple walrus-tambourine", pin: 123456789012,
		token: "first-Line8\nsecond-Line9", url: "postgres://app:inner5Word@db/app"}`)
	expectTexts(t, r, map[string]string{
		"starts with Kx7m":                   "starts with ***",
		"ends with ...low4Rq":                "ends with ...***",
		"glued x" + password + "y":           "glued ***",
		"glued abcmellow4Rqdef":              "glued ***",
		"cut off " + encoded(password)[:11]:  "cut off ***",
		`function "tambourine" not defined`:  `function "***" not defined`,
		"near second-Line9":                  "near ***",
		"login inner5Word is refused":        "login *** is refused",
		"123456789012 or 1.23456789012e+11.": "*** or ***.",
	})
}

func TestSecretsAreLearnedFromEverySource(t *testing.T) {
	secret := fmt.Sprintf("{kind: Secret, data: {k: %s}}", encoded(password))
	objects := func(text string) func(*Redactor) { return func(r *Redactor) { r.LearnObjects(nil, object(t, text)) } }
	for name, learn := range map[string]func(*Redactor){
		"credential": func(r *Redactor) { r.LearnCredentials(password) },
		"login":      func(r *Redactor) { r.LearnCredentials(encoded("ci:" + password)) },
		"URL":        func(r *Redactor) { r.LearnAddress("https://ci:" + password + "@a.test") },
		"broken URL": func(r *Redactor) { r.LearnAddress("https://ci:" + password + "/x@a.test") },
		"query":      func(r *Redactor) { r.LearnAddress("https://a.test?signature=" + password) },
		"variable":   func(r *Redactor) { r.LearnEnvironment([]string{"VAULT_TOKEN=" + password}) },
		"argument":   func(r *Redactor) { r.LearnArguments([]string{"--key=" + password}) },
		"any value":  func(r *Redactor) { r.LearnValues(map[string]any{"a": []any{password}}) },
		"a setting":  func(r *Redactor) { r.LearnValues(map[string]any{"hookPath": password}) },
		"a registry": func(r *Redactor) { r.LearnValues(map[string]any{"registry": "ci:" + password + "@a.test"}) },
		"stored":     func(r *Redactor) { r.LearnStoredValues(`{"a":"` + password + `"}`) },
		"default":    func(r *Redactor) { r.LearnDefaults(map[string]any{"dbPass": password}) },
		"manifest":   func(r *Redactor) { r.LearnManifest("a: b\n---\n" + secret) },
		"broken":     func(r *Redactor) { r.LearnManifest("kind: Secret\nstringData:\n  k: *" + password) },
		"lookup": func(r *Redactor) {
			r.LearnJSON([]byte(`{"kind":"SecretList","items":[{"data":{"k":"` + encoded(password) + `"}}]}`))
		},
		"Secret":    objects(secret),
		"file":      objects(`{kind: Secret, stringData: {k: "[db]\nlogin = ` + password + `\n"}}`),
		"ConfigMap": objects(`{kind: ConfigMap, data: {k: "[db]\nlogin = ` + password + `\n"}}`),
		"env":       objects("{kind: Pod, spec: {env: [{name: A, value: " + password + "}]}}"),
		"args":      objects("{kind: Pod, spec: {args: ['--login=" + password + "']}}"),
		"field":     objects("{kind: Gadget, spec: {apiKey: " + password + "}}"),
	} {
		r := New()
		learn(r)
		if got := r.Text("too weak: " + password + "!"); got != "too weak: ***!" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestWhatAReaderNeedsStays(t *testing.T) {
	r := withValues(t, `{image: {repository: shop/api, tag: 9f8e7d6c5b}, replicas: 3, tls: true, storageClass: fast-ssd,
		existingSecret: db-login, auth: {username: postgres, password: postgres, adminPasswordKey: admin-key1},
		images: {web: c0ffee42}, sidecar: "a.test/proxy:7e57ab1e",
		external-secrets: {image: {tag: 5ca1ab1e}},
		stage: production, limit: 512Mi, token: required, note: "the service is not ready"}`)
	r.LearnObjects(
		object(t, `{kind: Secret, metadata: {name: storefront}, stringData: {a: storefront, b: "3", c: "true"}}`),
		object(t, `{kind: Pod, spec: {volumes: [{secret: {secretName: certs-v2, items: [{key: ca2.crt}]}}]}}`))
	r.LearnEnvironment([]string{"PWD=/home/builder7", "TOKEN_FILE=vault7"})
	for _, text := range []string{
		"image shop/api:9f8e7d6c5b is not signed, and neither is the tag 9f8e7d6c5b",
		"c0ffee42 or 5ca1ab1e is older than a.test/proxy:7e57ab1e",
		`Secret "storefront" is invalid: replicas=3, tls="true", limit 512Mi`,
		"execution error at (shop/templates/postgres.yaml:3:4): .Values.auth.password is required in production",
		`no key "admin-key1" in db-login of class fast-ssd for the user postgres`,
		"the service is not ready: certs-v2 lacks ca2.crt",
		"- at '/image/tag': '9f8e7d6c5b' does not match pattern '^v'",
		"open /home/builder7/vault7: no such file",
		"digest sha256:" + strings.Repeat("0a", 32) + " of oci://a.test/shop",
	} {
		if got := r.Text(text); got != text {
			t.Errorf("%s\n shows as %s", text, got)
		}
	}
}

func TestAWeakPasswordIsHiddenWhereItIsAValue(t *testing.T) {
	expectTexts(t, withValues(t, "{password: changeme, token: abc}"), map[string]string{
		"too weak: changeme":      "too weak: ***",
		`"abc" is too short, abc`: `"***" is too short, abc`,
	})
}

func TestProseKeepsPlainWordsAndOtherValues(t *testing.T) {
	r := withValues(t, "{password: sidecar, token: "+password+", flavour: pistachio}")
	const want = `The sidecar has "***", *** and "pistachio".`
	if got := r.Prose(`The sidecar has "sidecar", ` + password + ` and "pistachio".`); got != want {
		t.Errorf("got %s", got)
	}
}

func TestUnreadSecretsAreKnownByTheirShape(t *testing.T) {
	expectTexts(t, nil, map[string]string{
		`Get "https://ci:x@a.test/b?sig=c": EOF`:      `Get "https://***@a.test/b?***": EOF`,
		"Authorization: Bearer " + password:           "Authorization: Bearer ***",
		`{"password":"` + password + `"}`:             `{"password":"***"}`,
		"record " + strings.Repeat("H4sIAAAA", 30):    "record ***",
		"invalid token: unexpected end of JSON input": "invalid token: unexpected end of JSON input",
	})
}

func TestFamiliarProseTakesNoSecretApart(t *testing.T) {
	r := withValues(t, "{password: "+password+"}")
	r.LearnNames("shop")
	if r.Prose("the upgrade of shop will apply"); len(r.secrets.pending) == 0 {
		t.Error("the secrets were indexed")
	}
}

func FuzzText(f *testing.F) {
	f.Add("with \"quotes\"\n\tand <more>", "before ")
	f.Add("\xff\x00", "%2\\")
	f.Add("\x8d\x8d\x8d\x8d\x8d", "")
	f.Add("://a:b@", "at '': ")
	f.Fuzz(func(t *testing.T, tail, noise string) {
		if strings.Contains(noise+tail, encoded(password)) {
			return // glued to other letters, base64 does not decode
		}
		secret := password + tail
		for key, stored := range map[string]string{"stringData": secret, "data": encoded(secret)} {
			r := New()
			r.walkObject(map[string]any{key: map[string]any{"a": stored}}, "Secret")
			message := fmt.Sprintf("%s %s, %q, %s", noise, secret, secret, encoded(secret))
			event, _ := json.Marshal(map[string]string{"error": message})
			masked := r.JSON(event)
			if !json.Valid(masked) {
				t.Fatalf("%s is no JSON", masked)
			}
			for _, got := range []string{r.Text(message), string(masked)} {
				if strings.Contains(got, password) || strings.Contains(got, encoded(password)) {
					t.Fatalf("%s shows as %s", key, got)
				}
			}
		}
	})
}

func TestAKeyAboveAPasswordDoesNotSwitchMaskingOff(t *testing.T) {
	const token = "9f8e7d6c5b4a39281706f5e4"
	r := withValues(t, `{modelSelector: {apiKey: `+password+`, tier: premium-eu}, pullSecret: `+token+`}`)
	expectTexts(t, r, map[string]string{
		"bad key " + password + " for premium-eu": "bad key *** for premium-eu",
		"bad login " + token:                      "bad login ***",
	})
}

func TestWhatTheSetParserMakesOfAPasswordIsHidden(t *testing.T) {
	r := New()
	r.LearnAssignment("db.password=ab," + password + "==,image.tag=v2")
	r.LearnValues(map[string]any{password: "="})
	expectTexts(t, r, map[string]string{"unknown key " + password + " beside image.tag": "unknown key *** beside image.tag"})
}

func TestAShownFieldHidesThePasswordOfAConnectionString(t *testing.T) {
	got := New().mask(`"Server=db;Password=summer;Pool=5" "jdbc:x://db?password=summer&ssl=true"`, own)
	if want := `"Server=db;Password=***;Pool=5" "jdbc:x://db?password=***&ssl=true"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
