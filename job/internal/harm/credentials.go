package harm

import (
	"crypto/tls"
	"regexp"
	"slices"
	"strings"
)

var (
	// credentialName matches what is called a credential, outside of a Secret.
	credentialName = regexp.MustCompile(
		`(?i)pass(word|wd|phrase)?($|[^a-z])|secret|token|credential|cookie|[a-z][-_.]?key$`)
	// setting matches the name that a file or an argument gives to a value.
	setting     = regexp.MustCompile(`([\w.-]+)["']? *[=:] *["']?[^\s"',;&{]*|--([\w-]+) +[^\s-]\S*`)
	urlPassword = regexp.MustCompile(`://[^/\s:]*:[^/\s@]+@`)

	// placeholder matches a value that only reserves its key.
	placeholder = regexp.MustCompile(`(?i)^\s*(|\{\}|\[\]|""|null|nil|empty|unset|dummy|todo|tbd|x+|-+|<[^>]*>|` +
		`.{0,20}(placeholder|change[-_ ]?(me|it|this)|replace[-_ ]?(me|this|with)|fill[-_ ]?(me|in)|` +
		`(to|will)[-_ ]?be[-_ ]?(filled|replaced|set|generated|injected)).{0,30})\s*$`)

	certificate = regexp.MustCompile(`-----BEGIN [A-Z0-9 ]*CERTIFICATE`)
	pemBlock    = regexp.MustCompile(`(?s)-----BEGIN [A-Z0-9 ]+-----.*?-----END [A-Z0-9 ]+-----`)
	// encodedPEM matches a block in base64, as in a kubeconfig.
	encodedPEM = regexp.MustCompile(`LS0tLS1CRUdJTi[A-Za-z0-9+/=]+`)
	tlsKeyName = regexp.MustCompile(`(?i)(^|[._-])(tls|ssl|ca|server|client)[._-]?key`)
	// incidental matches what differs between two renderings and means the same: a salted hash, or the time.
	incidental = regexp.MustCompile(`\$(2[abxy]?|apr1|[156]|argon2i?d?)\$[./A-Za-z0-9$=,+]+|\b1\d{9}(\d{3}){0,3}\b|` +
		`\d{4}-?\d\d-?\d\d[T ]?\d\d:?\d\d:?\d\d[^\n"']*|[\w ,/.-]{0,20}\b\d\d:\d\d:\d\d[\w +:.=-]{0,40}`)
)

// encodedCertificate is how "-----BEGIN CERTIFICATE" starts in base64.
const encodedCertificate = "LS0tLS1CRUdJTiBDRVJUSUZJQ0FU"

// changesCredential reports whether a text, such as a file or a command line, changes where it names a credential.
func changesCredential(old, text string) bool {
	for _, match := range setting.FindAllStringSubmatch(text, -1) {
		if credentialName.MatchString(match[1]+match[2]) && !strings.Contains(old, match[0]) {
			return true
		}
	}
	return slices.ContainsFunc(urlPassword.FindAllString(text, -1), func(login string) bool {
		return !strings.Contains(old, login)
	})
}

// reissuable reports whether a live value is a certificate, or the key to one. Those can be issued again.
func (f *future) reissuable(key, value string) bool {
	if !pemBlock.MatchString(value) {
		return false
	}
	if certificate.MatchString(value) || tlsKeyName.MatchString(key) {
		return true
	}
	for _, w := range f.writes {
		for _, other := range dataOf(w.now) {
			if _, err := tls.X509KeyPair([]byte(other), []byte(value)); err == nil {
				return true
			}
		}
	}
	return false
}

// sameInEffect reports whether two renderings of a value differ only in certificates, salts and times.
func (f *future) sameInEffect(key, old, value string) bool {
	reissuable := f.reissuable(key, old)
	essence := func(text string) string {
		if reissuable {
			text = pemBlock.ReplaceAllString(text, "")
		}
		if strings.Contains(text, encodedCertificate) {
			text = encodedPEM.ReplaceAllString(text, "")
		}
		return incidental.ReplaceAllString(text, "")
	}
	return strings.Contains(strings.ToLower(key), "salt") || essence(old) == essence(value)
}
