package traffic_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/traffic"
)

func TestEveryFailureCountsAndNoneIsRetried(t *testing.T) {
	var received atomic.Int64
	enough := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		switch received.Add(1) {
		case 2:
			panic(http.ErrAbortHandler)
		case 3:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 5:
			close(enough)
		}
		fmt.Fprint(w, "hello")
	}))
	defer server.Close()

	client := traffic.Start(server.Listener.Addr().String(), "only")
	<-enough
	got := client.Stop().String()
	if want := fmt.Sprintf("2 of %d requests failed (only 2/%[1]d)", received.Load()); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if answer := client.LastAnswer(); answer != "hello" {
		t.Errorf("the last answer is %q", answer)
	}
}
