package scene

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
)

// ServeWithPassword starts a server on loopback that demands a password and has a CA of its own, which it returns as PEM.
// The password becomes one of the scene's Secrets.
func (s *Scene) ServeWithPassword(user, password string, handler http.Handler) (url, ca string) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if givenUser, givenPassword, _ := r.BasicAuth(); givenUser != user || givenPassword != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	s.T.Cleanup(server.Close)
	s.Secrets = append(s.Secrets, password, user+":"+password)
	return server.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}
