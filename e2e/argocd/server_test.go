package argocd_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/scene"
)

// commit puts a file into the scene's Git repository, and returns the repository's URL.
func (s *stage) commit(name, content string) string {
	s.T.Helper()
	dir := filepath.Join(s.Dir, "git")
	s.WriteFile(filepath.Join(dir, name), content)
	for _, args := range [][]string{{"init", "--initial-branch=main"}, {"add", "."}, {"commit", "--message=" + name}} {
		git := append([]string{"-C", dir, "-c", "user.name=test", "-c", "user.email=test@unsnag.test"}, args...)
		s.Start(s.Command("git", git...)).Wait().Exits(0)
	}
	return "file://" + dir
}

// askForToken posts to Argo CD's API, and returns the token in its answer.
func (s *stage) askForToken(path, bearer string, body map[string]string) string {
	s.T.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(argo.ca))
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	defer client.CloseIdleConnections()
	content, err := json.Marshal(body)
	s.Must(err)

	var answer struct{ Token, Message string }
	// The server learns of a new project late.
	s.Expect(func() error {
		request, err := http.NewRequestWithContext(s.T.Context(), http.MethodPost, argo.url+path, bytes.NewReader(content))
		s.Must(err)
		request.Header.Set("Content-Type", "application/json")
		if bearer != "" {
			request.Header.Set("Authorization", "Bearer "+bearer)
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.Token != "" {
			return err
		}
		return fmt.Errorf("%s: %s: %s", path, response.Status, answer.Message)
	})
	return answer.Token
}

// addHookWithServer moves the Application to a tenant's project, and gives the hook a token of the role in the docs.
func (s *stage) addHookWithServer(values string) {
	s.T.Helper()
	s.Create(project("$NS").Spec("destinations: [{server: '*', namespace: $NS}]").
		Spec("roles: [{name: unsnag, policies: ['p, proj:$NS:unsnag, applications, get, $NS/*, allow']}]"))
	s.app = s.app.Spec("project: $NS")

	const admin = "Secret/argocd-initial-admin-secret"
	s.Expect(s.home.Exists(admin))
	password, err := base64.StdEncoding.DecodeString(s.home.Field(admin, ".data.password"))
	s.Must(err)
	session := s.askForToken("/api/v1/session", "", map[string]string{"username": "admin", "password": string(password)})
	token := s.askForToken(s.Expand("/api/v1/projects/$NS/roles/unsnag/token"), session, map[string]string{})
	s.Secrets = append(s.Secrets, token)
	s.Create(doc.Secret("argocd-token", fmt.Sprintf("{token: %q, ca.crt: %q}", token, argo.ca)))

	const server = "{argocd: {server: %q, tokenSecret: argocd-token, caFrom: {kind: Secret, name: argocd-token}}}"
	s.addHook(fmt.Sprintf(server, argo.url))
	s.hook = s.hook.With("helm: {valuesObject: " + values + "}")
}

// wantInGit makes a folder of plain manifests the first source.
func (s *stage) wantInGit(docs ...doc.Doc) {
	s.T.Helper()
	url := s.commit("web/objects.yaml", doc.Join(docs...))
	s.chart = doc.Doc(fmt.Sprintf("{repoURL: %q, path: web, targetRevision: main}", url))
}

func TestGitSourceThroughTheServer(t *testing.T) {
	s := newStage(t)
	login := doc.Secret("login", "{password: hidden-from-the-hook}")
	s.wantInGit(oldWeb, login)
	s.sync().succeeds()
	s.wantInGit(newWeb, login)
	s.sync().fails(immutable)

	s.addHookWithServer("{allow: [recreate]}")
	s.sync().succeeds().unsnag().Finds("immutable-field", scene.Repaired)
	s.Expect(s.runsNewWeb())
}

func TestValuesFromGitThroughTheServer(t *testing.T) {
	s := newStage(t)
	values := func(text string) {
		url := s.commit("values.yaml", text)
		s.others = []doc.Doc{doc.Doc(fmt.Sprintf("{repoURL: %q, targetRevision: main, ref: values}", url))}
	}
	s.Create(doc.Storage("1Gi")...)
	s.want(red, "{{ if .Values.persistent }}\n"+data+"{{ end }}")
	s.chart = s.chart.With("helm: {valueFiles: [$values/values.yaml]}")
	values("persistent: true")
	s.addHookWithServer("{}")
	s.sync().passes()
	s.Expect(s.Has(dataClaim, ".status.phase", "Bound"))
	kept := s.Same(dataClaim)

	values("persistent: false")
	s.blocksLoss(dataClaim)
	s.Expect(kept)
}

func TestGitSourceWithoutTheServerIsUnverified(t *testing.T) {
	s := newStage(t)
	s.Create(doc.Storage("1Gi")...)
	s.wantInGit(data, red)
	s.sync().succeeds()
	s.Expect(s.Has(dataClaim, ".status.phase", "Bound"))
	kept := s.Same(dataClaim)

	s.wantInGit(data, blue)
	s.addHook("{}")
	s.sync().passes().Finds("unverified", scene.Unverified)
	s.Expect(s.synced(), s.isColour("blue"), kept)
}
