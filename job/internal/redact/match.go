package redact

import (
	"regexp"
	"slices"
	"strings"
)

// span is a part of a text, in bytes.
type span struct{ start, end int }

// match is a secret, or a piece of one, in a folded text.
type match struct {
	span

	random, private bool
}

// matches returns what a text has of the index.
func (x *index) matches(original string, f folded, from origin) []match {
	if x.update(); x.noted == nil {
		return nil
	}
	found := slices.Concat(x.wholeMatches(f.text), x.pieceMatches(original, f, from))
	if from == verdict || from >= own && !x.private {
		found = append(found, x.faintMatches(f.text, from)...)
	}
	return found
}

func (x *index) wholeMatches(text string) []match {
	var found []match
	for at := 0; at+shortestWord <= len(text); at++ {
		for _, secret := range x.wholes[text[at:at+shortestWord]] {
			if !strings.HasPrefix(text[at:], secret.text) {
				continue
			}
			// A secret such as "rest" is not in "restart".
			s := span{at, at + len(secret.text)}
			if secret.random && len(secret.text) >= shortestPiece || standsAlone(text, s) {
				found = append(found, match{s, secret.random, x.private})
			}
		}
	}
	return found
}

func standsAlone(text string, s span) bool {
	splitsWord := func(at int) bool {
		inside := at > 0 && at < len(text)
		return inside && inWord(text[at-1]) && inWord(text[at])
	}
	return !splitsWord(s.start) && !splitsWord(s.end)
}

const (
	// A piece of this length counts even if all its words are common.
	longPiece = 12
	// window is the length of a piece that is recognised in the middle of a word.
	window = 8
)

// pieceMatches finds, from each word on, the longest run of words that is part of a secret.
func (x *index) pieceMatches(original string, f folded, from origin) []match {
	var found []match
	all := slices.Collect(words(f.text))
	covered := 0
	for at, word := range all {
		if word.end <= covered {
			continue
		}
		run := span{word.start, word.start}
		for _, next := range all[at:] {
			if x.private && next.end-run.start < shortestPiece {
				continue // too short to be telling, and held if a longer run is
			}
			if !x.holds(f.text[run.start:next.end]) {
				break
			}
			run.end = next.end
		}
		if run.end == run.start && x.holdsPartOf(f.text[word.start:word.end]) {
			run = word
		}
		source := f.source(run)
		random := looksRandom(original[source.start:source.end])
		if x.telling(f.text[run.start:run.end], random, from) {
			found, covered = append(found, match{run, random, x.private}), run.end
		}
	}
	return found
}

// holdsPartOf finds a piece that is glued to other letters. A word without digits would be found by its syllables.
func (x *index) holdsPartOf(word string) bool {
	if len(word) < longPiece || !strings.ContainsAny(word, "0123456789") {
		return false
	}
	for at := 0; at+window <= len(word); at += 2 {
		if x.holds(word[at : at+window]) {
			return true
		}
	}
	return false
}

// telling reports whether a piece of a secret is more than a word that the secret happens to hold.
func (x *index) telling(piece string, random bool, from origin) bool {
	switch {
	case len(piece) < shortestWord:
		return false
	case x.private:
		return random && len(piece) >= shortestPiece
	case allCommon(piece):
		return len(piece) >= longPiece && !isWord(piece) && from >= foreign
	case len(piece) >= shortestPiece:
		return random || from >= foreign
	case from < foreign:
		return false
	case random:
		return x.passwords.contains(piece)
	default:
		return x.passwords.contains("\x00" + piece)
	}
}

// valuePosition matches what is quoted, follows an equals sign, or ends a message after a colon.
var valuePosition = regexp.MustCompile(`"([^"]+)"|'([^' ]+)'|=([^\s"',;)]+)|: ([^\s"':]+) ?$`)

// faintMatches takes a small number for a secret only in a verdict. Elsewhere it is more likely a count or a code.
func (x *index) faintMatches(text string, from origin) []match {
	var found []match
	for _, groups := range valuePosition.FindAllStringSubmatchIndex(text, -1) {
		for at := 2; at < len(groups); at += 2 {
			s := span{groups[at], groups[at+1]}
			if s.start < 0 || !x.faint[text[s.start:s.end]] {
				continue
			}
			if from == verdict || strings.Trim(text[s.start:s.end], "0123456789") != "" {
				found = append(found, match{span: s, private: x.private})
			}
		}
	}
	return found
}
