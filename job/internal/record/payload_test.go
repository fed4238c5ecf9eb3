package record

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"strings"
	"testing"
	"time"
)

const sound = `{"name":"shop","version":2,"info":{"status":"deployed","first_deployed":"2024-01-02T03:04:05.678+01:00","deleted":"","notes":"hi"},` +
	`"manifest":"kind: A","config":{"id":9007199254740993},"later":[1.10],"hooks":[{"path":"a","weight":5},{"path":"b","weight":6}]}`

func stored(raw string) string {
	return base64.StdEncoding.EncodeToString(Gzip([]byte(raw), gzip.BestSpeed))
}

func decoded(t *testing.T, text string) *Payload {
	t.Helper()
	payload, err := Decode(text)
	if err != nil {
		t.Fatal(err)
	}
	return payload
}

func encoded(t *testing.T, draft *Draft) *Payload {
	t.Helper()
	text, err := draft.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return decoded(t, text)
}

func TestDecodeNamesTheDamageWithoutQuotingIt(t *testing.T) {
	for text, want := range map[string]string{
		"marked!":                       "not base64",
		stored(sound)[:80]:              "cut off",
		"":                              "not a release",
		stored("null"):                  "not a release",
		stored(`{"version":"marked"}`):  "not a release",
		stored(`{"manifest":"marked"}`): "no info",
		stored(`{"info":{"last_deployed":"marked"}}`): "times",
	} {
		if _, err := Decode(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "marked") {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}

func TestDecodeReadsARecordWithoutGzip(t *testing.T) {
	if payload := decoded(t, base64.StdEncoding.EncodeToString([]byte(sound))); payload.Version != 2 || payload.Info.Status != Deployed {
		t.Errorf("got %+v", payload)
	}
}

func TestGunzipStopsAtItsLimit(t *testing.T) {
	packed := Gzip(make([]byte, 1000), gzip.BestSpeed)
	if raw, err := Gunzip(packed, 1000); err != nil || len(raw) != 1000 {
		t.Errorf("at the limit: %d bytes, %v", len(raw), err)
	}
	if _, err := Gunzip(packed, 999); !errors.Is(err, ErrTooLarge) {
		t.Errorf("past the limit: %v", err)
	}
}

func TestAnEditKeepsWhatItDoesNotKnow(t *testing.T) {
	edited := encoded(t, decoded(t, stored(sound)).Edit().WithStatus(Failed).WithHooks([]string{"", "kind: B"}))
	for _, want := range []string{`"id":9007199254740993`, `"later":[1.10]`, `"notes":"hi"`, `"status":"failed"`, `"hooks":[{"manifest":"kind: B","path":"b","weight":6}]`} {
		if !bytes.Contains(edited.raw, []byte(want)) {
			t.Errorf("%s lacks %s", edited.raw, want)
		}
	}
}

func TestOnlyARevisionThatRanCountsAsASuccess(t *testing.T) {
	draft := func() *Draft { return decoded(t, stored(sound)).Edit() }
	if !encoded(t, draft().WithStatus(Superseded)).Succeeded() {
		t.Error("a superseded revision does not count")
	}
	for _, failed := range []*Draft{draft().Abandoned("shop", "pending-upgrade"), draft().AsOurs(3, "baseline", time.Now())} {
		if payload := encoded(t, failed.WithStatus(Superseded)); payload.Succeeded() {
			t.Errorf("%q counts once a rollback has superseded it", payload.Info.Description)
		}
	}
}

func TestEncodeGivesUpChartFilesToFit(t *testing.T) {
	noise := make([]byte, MaxStored)
	_, _ = rand.Read(noise) // never fails
	heavy := base64.StdEncoding.EncodeToString(noise)
	payload := decoded(t, stored(`{"info":{},"chart":{"files":["`+heavy+`"],"templates":["kept"]}}`))
	if raw := encoded(t, payload.Edit()).raw; !bytes.Contains(raw, []byte(`{"files":null,"templates":["kept"]}`)) {
		t.Errorf("got %.200s", raw)
	}
	if _, err := decoded(t, stored(sound)).Edit().WithManifest(heavy).Encode(); err == nil {
		t.Error("a manifest that cannot fit was encoded")
	}
}

// Whatever is readable of a record can be rebuilt into one that Helm reads.
func FuzzRecord(f *testing.F) {
	for _, seed := range []string{sound, "{}", `{"info":null,"chart":null,"hooks":[null]}`, `{"info":{"deleted":"x"}}`, "\x1f\x8b\x08", `{"Info":{"deleted":"x"},"Hooks":[{}]}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		payload, err := Decode(base64.StdEncoding.EncodeToString(raw))
		if payload == nil {
			if err == nil {
				t.Fatal("neither a payload nor an error")
			}
			return
		}
		hooks := make([]string, len(payload.Hooks))
		for i := range hooks {
			hooks[i] = "kind: Hook"
		}
		rebuilt := encoded(t, payload.Edit().WithChart().WithHooks(hooks).WithManifest("kind: New").AsOurs(7, "rebuilt", time.Now()))
		if rebuilt.Version != 7 || rebuilt.Info.Status != Failed || rebuilt.Manifest != "kind: New" || rebuilt.Chart.Metadata == nil {
			t.Fatalf("rebuilt as %s", rebuilt.raw)
		}
	})
}
