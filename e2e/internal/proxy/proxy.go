// Package proxy stands between a program and the API server, to record its requests and to meddle with them.
package proxy

import (
	"bytes"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"

	"k8s.io/client-go/rest"
)

// Hook handles a request in the proxy's place; next passes it on to the API server. Hooks run concurrently.
// To drop a reply, give next an httptest.ResponseRecorder and then panic with http.ErrAbortHandler.
type Hook func(w http.ResponseWriter, r *http.Request, request Request, next http.Handler)

// Proxy is a TLS server on loopback. It passes the client's bearer token on and has no credentials of its own.
type Proxy struct {
	server  *httptest.Server
	forward http.Handler

	mu       sync.Mutex
	hook     Hook
	requests []Request
}

// Start runs a proxy for the API server at target.
func Start(target, caFile string) (*Proxy, error) {
	upstream, err := url.Parse(target)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAFile: caFile}})
	if err != nil {
		return nil, err
	}
	quiet := log.New(io.Discard, "", 0) // clients that are killed on purpose leave broken connections
	p := &Proxy{forward: &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(upstream) },
		Transport: transport, ErrorLog: quiet,
	}}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	p.server.EnableHTTP2, p.server.Config.ErrorLog = true, quiet
	p.server.StartTLS()
	return p, nil
}

// URL returns the address to give to clients.
func (p *Proxy) URL() string {
	return p.server.URL
}

// CA returns the certificate that verifies the proxy, as PEM.
func (p *Proxy) CA() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
}

// Close stops the proxy.
func (p *Proxy) Close() {
	p.server.CloseClientConnections()
	p.server.Close()
}

// SetHook routes every later request through hook, or with nil straight to the API server.
func (p *Proxy) SetHook(hook Hook) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hook = hook
}

// Requests returns all that the proxy has received, in order, whether or not a hook passed them on.
func (p *Proxy) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	request := Request{Method: r.Method, Path: r.URL.Path, Query: r.URL.Query(), Body: body}

	p.mu.Lock()
	p.requests = append(p.requests, request)
	hook := p.hook
	p.mu.Unlock()

	if hook == nil {
		p.forward.ServeHTTP(w, r)
		return
	}
	hook(w, r, request, p.forward)
}
