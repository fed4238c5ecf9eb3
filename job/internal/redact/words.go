package redact

import (
	_ "embed"
	"iter"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// wordList holds the words that messages about charts and clusters are made of, in lower case.
//
//go:embed words.txt
var wordList string

var commonWords = sync.OnceValue(func() map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(wordList) {
		set[word] = true
	}
	return set
})

// shortestWord is the length below which a word or a number is taken to be in a message by chance.
const shortestWord = 4

// common reports whether a word in lower case is in messages whatever the secrets are.
func common(word string) bool {
	return len(word) < shortestWord || commonWords()[word] || commonWords()[strings.TrimSuffix(word, "s")]
}

func allCommon(text string) bool {
	for word := range words(text) {
		if !common(text[word.start:word.end]) {
			return false
		}
	}
	return true
}

func inWord(c byte) bool {
	between := func(first, last byte) bool { return first <= c && c <= last }
	letter := between('a', 'z') || between('A', 'Z')
	return letter || between('0', '9') || c >= utf8.RuneSelf
}

func isWord(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return c < utf8.RuneSelf && !inWord(byte(c)) })
}

// words yields the runs of letters and digits.
func words(text string) iter.Seq[span] {
	return func(yield func(span) bool) {
		for at := 0; at < len(text); at++ {
			start := at
			for at < len(text) && inWord(text[at]) {
				at++
			}
			if at > start && !yield(span{start, at}) {
				return
			}
		}
	}
}

// looksRandom reports whether the text has a word that mixes letters with digits, or keeps changing its case.
func looksRandom(text string) bool {
	for at := range words(text) {
		word := text[at.start:at.end]
		letters, digits, humps, previous := 0, 0, 0, 'A'
		for _, c := range word {
			if unicode.IsDigit(c) {
				digits++
			} else {
				letters++
			}
			if unicode.IsUpper(c) && unicode.IsLower(previous) {
				humps++
			}
			previous = c
			if letters > 0 && digits > 0 {
				break // the rest of a long word changes nothing
			}
		}
		// A name in camel case has a hump every five letters or so.
		mixed, humpy := letters > 0 && digits > 0, humps > 0 && humps*4 >= letters
		if (mixed || humpy) && !common(strings.ToLower(word)) {
			return true
		}
	}
	return false
}
