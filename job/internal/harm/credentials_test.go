package harm

import "testing"

func TestACredentialIsKnownByTheNameBesideIt(t *testing.T) {
	for _, c := range []struct {
		old, text string
		want      bool
	}{
		{"[security]\nSECRET_KEY = one", "[security]\nSECRET_KEY = two", true},
		{`{"db": {"password": "one"}}`, `{"db": {"password": "two"}}`, true},
		{"db:\n  password: one", "db:\n  password: two", true},
		{"--password one", "--password two", true},
		{"postgres://shop:one@db/shop", "postgres://shop:two@db/shop", true},
		{"password: one\nbuild: 1", "password: one\nbuild: 2", false},
		{"postgres://shop:one@db/a", "postgres://shop:one@db/b", false},
	} {
		if got := changesCredential(c.old, c.text); got != c.want {
			t.Errorf("from %q to %q: got %t", c.old, c.text, got)
		}
	}
}

func TestWhatDiffersOnEachRenderAndMeansTheSame(t *testing.T) {
	block := func(kind, body string) string {
		return "-----BEGIN " + kind + "-----\n" + body + "\n-----END " + kind + "-----"
	}
	for _, c := range []struct {
		key, old, value string
		want            bool
	}{
		{"htpasswd", "admin:$2a$10$abc", "admin:$2a$10$xyz", true},
		{"rendered", "Mon Jan 2 15:04:05.000 2026", "Tue Jan 3 09:00:01.250 2026", true},
		{"ca.crt", block("CERTIFICATE", "a"), block("CERTIFICATE", "b"), true},
		{"tls.key", block("PRIVATE KEY", "a"), block("PRIVATE KEY", "b"), true},
		{"kubeconfig", "ca: " + encodedCertificate + "a", "ca: " + encodedCertificate + "b", true},
		{"encryption.pem", block("PRIVATE KEY", "a"), block("PRIVATE KEY", "b"), false},
		{"password", "Kx7mellow4Rq", "Zp2harbor9Wt", false},
	} {
		if got := new(future).sameInEffect(c.key, c.old, c.value); got != c.want {
			t.Errorf("%s: got %t", c.key, got)
		}
	}
}
