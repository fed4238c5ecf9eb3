// Command podserver is what the pods of the node tests run. It answers every request with its version.
// Without a version it only waits for its end, as a pod's sandbox does, and so never becomes ready.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os/signal"
	"syscall"
	"time"
)

const (
	// warmUp makes the time without a ready pod long enough for a client to notice.
	warmUp = 2 * time.Second
	// drain lets kube-proxy take a stopping pod out of its rules, so that a plain rollout loses no request.
	drain = 4 * time.Second
)

func main() {
	version := flag.String("version", "", "the answer to every request")
	flag.Parse()
	running, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	if *version == "" {
		<-running.Done()
		return
	}
	time.AfterFunc(warmUp, func() { serve(*version) })
	<-running.Done()
	time.Sleep(drain)
}

// serve listens on every address of the pod's own network namespace.
func serve(version string) {
	log.Fatal(http.ListenAndServe(":8080", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, version)
	})))
}
