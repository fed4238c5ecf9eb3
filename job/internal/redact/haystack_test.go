package redact

import "testing"

func TestHaystackAnswersAlikeWithAndWithoutItsIndex(t *testing.T) {
	var secrets haystack
	secrets.add("correct-horse")
	secrets.add("battery-staple")
	for range searchesWorthAnIndex {
		if !secrets.contains("rrect-hor") || secrets.contains("horsebattery") {
			t.Fatalf("a wrong answer after %d searches", secrets.searches)
		}
	}
	secrets.add("learnt-later")
	if !secrets.contains("nt-later") {
		t.Error("a secret that is learnt after the indexing is not found")
	}
}
