package redact

import (
	"bytes"
	"encoding/base64"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// shortestPiece is the length from which a part of a secret, or a private value, is searched for.
	shortestPiece = 6
	// A longer secret is taken for a file.
	longestPassword = 200
)

// index holds secrets in the forms that a text is searched for. All but noted and pending are folded.
type index struct {
	private bool

	noted   map[string]bool
	pending []string

	// wholes are masked where all of one occurs. They are kept by their first bytes.
	wholes map[string][]whole
	// faint are too short or too common to be masked, except where they stand as a value.
	faint map[string]bool
	// Any piece of a password is masked, and any longer piece of the random text in a file.
	passwords, material haystack
	// pieces remembers the searches of those two.
	pieces map[string]bool
}

type whole struct {
	text   string
	random bool
}

// note is all that learning a secret costs.
func (x *index) note(secret string) {
	if secret == "" || x.noted[secret] {
		return
	}
	if x.noted == nil {
		x.noted, x.wholes, x.faint = map[string]bool{}, map[string][]whole{}, map[string]bool{}
	}
	x.noted[secret], x.pending = true, append(x.pending, secret)
}

// update takes apart what has been noted since the last search.
func (x *index) update() {
	for _, secret := range x.pending {
		x.add(secret, deepestEncoding)
		x.pieces = map[string]bool{}
	}
	x.pending = nil
}

func (x *index) add(secret string, encodings int) {
	secret = strings.TrimSpace(secret)
	if decoded, err := base64.StdEncoding.DecodeString(secret); err == nil && encodings > 0 {
		if isText(decoded) {
			x.add(string(decoded), encodings-1)
		} else {
			x.addBinary(string(decoded))
		}
	}
	// The other parts of a file or a URL, such as its keys and its host, are no secrets by themselves.
	isFile := len(secret) > longestPassword || strings.Contains(secret, "\n") || structured.MatchString(secret)
	switch {
	case isFile:
		x.addFile(secret, encodings)
	case x.private && !looksRandom(secret):
		x.addWhole(secret)
		x.addPasswordsIn(secret, encodings)
	default:
		x.addPassword(secret)
	}
}

func isText(content []byte) bool {
	binary := func(c rune) bool { return !unicode.IsPrint(c) && !unicode.IsSpace(c) }
	return len(content) > 0 && utf8.Valid(content) && !bytes.ContainsFunc(content, binary)
}

var (
	structured = regexp.MustCompile(`\w://|^[{\[]\s*"|^--?[a-z][\w.-]*=`)
	// innerPassword finds a password in a URL, a connection string, a flag or a configuration file.
	innerPassword = regexp.MustCompile(`://[^/\s:@]*:(\S+)@|` +
		`(?i:pass(?:word|wd|phrase)?|pwd|token|secret|(?:api|private|access|secret|account)[_-]?key|auth)` +
		`["']?[ \t]*[:=][ \t]*(?:"((?:[^"\\\n]|\\.)+)"|'([^'\n]+)'|([^\s"'{\[|>][^\s;&]*))`)
)

func (x *index) addFile(content string, encodings int) {
	x.addWhole(content)
	for line := range strings.Lines(content) {
		if line = strings.TrimSpace(line); len(line) < shortestPiece || allCommon(strings.ToLower(line)) {
			continue
		}
		if line != content {
			x.addWhole(line)
		}
		x.addPasswordsIn(line, encodings)
	}
	x.addMaterial(content)
}

func (x *index) addBinary(content string) {
	if len(content) >= shortestPiece && len(content) <= longestPassword {
		x.addWhole(content)
	}
	x.addMaterial(content)
}

// addMaterial keeps what may be a key, a token or a line of a certificate.
func (x *index) addMaterial(content string) {
	for text := range strings.FieldsFuncSeq(content, endsMaterial) {
		if len(text) >= window && looksRandom(text) {
			x.material.add(foldSecret(text))
		}
	}
}

func endsMaterial(c rune) bool {
	return c >= utf8.RuneSelf || !inWord(byte(c)) && !strings.ContainsRune("+/_-", c)
}

// passwordHints spare most lines of a large file the regular expression.
var passwordHints = []string{"://", "pass", "pwd", "token", "secret", "key", "auth"}

func (x *index) addPasswordsIn(line string, encodings int) {
	lower, hinted := strings.ToLower(line), false
	for _, hint := range passwordHints {
		hinted = hinted || strings.Contains(lower, hint)
	}
	if !hinted {
		return
	}
	for _, groups := range innerPassword.FindAllStringSubmatch(line, -1) {
		password := strings.Join(groups[1:], "") // one group matches
		x.addPassword(password)
		if decoded, err := base64.StdEncoding.DecodeString(password); err == nil && encodings > 0 && isText(decoded) {
			x.add(string(decoded), encodings-1)
		}
	}
}

func (x *index) addPassword(password string) {
	if x.addWhole(password) {
		x.passwords.add(foldSecret(password))
	}
}

// measure matches a version, a quantity, a duration or an IP address.
var measure = regexp.MustCompile(`^(v?\d+(\.\d+)+(-[a-z]+[.\d]*)?|\d{1,5}([kmgt]i?|ms|[smhd]))$`)

// addWhole reports whether the secret stands out enough to be masked anywhere.
func (x *index) addWhole(secret string) bool {
	text := foldSecret(secret)
	faint := common(text)
	if x.private {
		isSlight := len(text) < shortestPiece || measure.MatchString(text)
		isPhrase := len(text) <= longestPassword && strings.Contains(text, " ") && allCommon(text)
		faint = faint || isSlight || isPhrase
	}
	if faint {
		x.faint[text] = text != "true" && text != "false" && text != "null"
		return false
	}
	start := text[:shortestWord]
	x.wholes[start] = append(x.wholes[start], whole{text, looksRandom(secret)})
	return true
}

// holds reports whether a folded text is part of a password or of random text.
func (x *index) holds(piece string) bool {
	found, known := x.pieces[piece]
	if !known && x.pieces != nil {
		// There may be megabytes of material. Folding has made blanks of its plus signs.
		fitsMaterial := !strings.ContainsFunc(piece, func(c rune) bool { return c != ' ' && endsMaterial(c) })
		found = x.passwords.contains(piece) || fitsMaterial && x.material.contains(piece)
		x.pieces[piece] = found
	}
	return found
}
