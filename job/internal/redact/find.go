package redact

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
)

// deepestEncoding allows for a template that encodes what a Secret holds encoded already.
const deepestEncoding = 2

// find returns the parts of a text that must be hidden. They may overlap.
func (r *Redactor) find(text string, from origin, encodings int) []span {
	found := r.findCredentials(text)
	if from == identifier || from == prose && r.familiar(text) {
		return found
	}
	for _, read := range r.unread {
		read()
	}
	r.unread = nil
	f := fold(text)
	matches := r.secrets.matches(text, f, from)
	if from >= foreign {
		matches = append(matches, r.private.matches(text, f, from)...)
	}
	for _, m := range matches {
		if !r.staysReadable(f.text, m) && (from != prose || !mayBeProse(f.text, m)) {
			found = append(found, f.source(m.span))
		}
	}
	if encodings > 0 {
		found = append(found, r.findEncoded(text, from, encodings-1)...)
	}
	return found
}

// mayBeProse reports whether a match is a plain word that neither quotes nor an equals sign mark as a value.
func mayBeProse(text string, m match) bool {
	before := text[:m.start]
	plain := strings.Trim(text[m.start:m.end], "abcdefghijklmnopqrstuvwxyz") == ""
	markedAsValue := strings.Count(before, `"`)%2 == 1 || strings.HasSuffix(before, "=")
	return plain && !m.random && !markedAsValue
}

// familiar reports whether a text has only common words and known names. That is all a healthy run prints, so it
// never pays for taking its secrets apart.
func (r *Redactor) familiar(text string) bool {
	apart := func(c rune) bool { return strings.ContainsRune(" ,:;/()\"`", c) }
	for token := range strings.FieldsFuncSeq(strings.ToLower(text), apart) {
		if token = strings.TrimSuffix(token, "."); !common(token) && r.readable[token] != name {
			return false
		}
	}
	return true
}

// findCredentials needs no index, and takes even a common word for the password that it is.
func (r *Redactor) findCredentials(text string) []span {
	var found []span
	for _, credential := range r.credentials {
		for at := 0; strings.Contains(text[at:], credential); {
			start := at + strings.Index(text[at:], credential)
			s := span{start, start + len(credential)}
			at = s.end
			isName := r.readable[widen(text, s, "-_.")] == name
			if !isName && (standsAlone(text, s) || !common(strings.ToLower(credential))) {
				found = append(found, s)
			}
		}
	}
	return found
}

var (
	encodedText  = regexp.MustCompile(`[A-Za-z0-9+/_-]{6,}={0,2}|[A-Za-z0-9+/]{2,3}={1,2}`)
	printableRun = regexp.MustCompile(`[ -~]{6}`)
)

// findEncoded decodes what may be an encoding, since a secret has no one encoded form once other text precedes it.
func (r *Redactor) findEncoded(text string, from origin, encodings int) []span {
	var found []span
	for _, at := range encodedText.FindAllStringIndex(text, -1) {
		token := text[at[0]:at[1]]
		if r.readable[strings.ToLower(token)] == name {
			continue
		}
		for _, decoded := range decodings(token) {
			plausible := isText(decoded) || printableRun.Match(decoded)
			if plausible && len(r.find(`"`+strings.ToValidUTF8(string(decoded), " ")+`"`, from, encodings)) > 0 {
				found = append(found, span{at[0], at[1]})
			}
		}
	}
	return found
}

var standardAlphabet = strings.NewReplacer("-", "+", "_", "/", "=", "")

// decodings returns what a token may stand for. Of one that was cut short, the decoders return what there is.
func decodings(token string) [][]byte {
	if decoded, err := hex.DecodeString(token[:len(token)&^1]); err == nil {
		return [][]byte{decoded}
	}
	if token == strings.ToLower(token) {
		return nil // a word or a name
	}
	token = standardAlphabet.Replace(token)
	decoded, _ := base32.StdEncoding.WithPadding(base32.NoPadding).DecodeString(token)
	all := [][]byte{decoded}
	// Other letters may be glued to the front, and base64 comes in groups of four.
	for start := 0; start < 4 && (start == 0 || len(token) >= longPiece); start++ {
		decoded, _ = base64.RawStdEncoding.DecodeString(token[start:])
		all = append(all, decoded)
	}
	return all
}

// hide puts one mark in place of each run of spans.
func hide(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	var out strings.Builder
	done := 0
	for at, s := range spans {
		if at == 0 || s.start > done {
			out.WriteString(text[done:s.start] + Hidden)
		}
		done = max(done, s.end)
	}
	return out.String() + text[done:]
}
