package argocd

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/yaml"

	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/snag"
	"github.com/unsnag/unsnag/job/internal/source"
)

// renderTimeout is above the limits that Argo CD sets its repo-server by default.
const renderTimeout = 3 * time.Minute

var serverBackoff = wait.Backoff{Steps: 4, Duration: 200 * time.Millisecond, Factor: 3}

// server is Argo CD's API server.
type server struct {
	address *url.URL
	token   string
	client  *http.Client
}

func newServer(ctx context.Context, options Options) (*server, error) {
	address, err := url.Parse(options.Server)
	if err != nil || address.Scheme != "https" || address.Host == "" {
		return nil, snag.Invalidf("--argocd-server: expected an https URL, since the token is sent there")
	}
	token, err := options.readToken(ctx)
	if err != nil {
		return nil, err
	}
	trust, err := options.readTrust()
	if err != nil {
		return nil, err
	}
	return &server{address: address, token: token, client: &http.Client{
		Timeout:   renderTimeout,
		Transport: &http.Transport{TLSClientConfig: trust, Proxy: http.ProxyFromEnvironment},
		// A redirect leads to a login page, or takes the token elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// readToken also has the token masked from here on.
func (o Options) readToken(ctx context.Context) (string, error) {
	token := o.Token
	if o.TokenFile != "" {
		content, err := os.ReadFile(o.TokenFile)
		if err != nil {
			return "", snag.Invalidf("--argocd-token-file: %w", err)
		}
		token = string(content)
	}
	token = strings.TrimSpace(token)
	redact.From(ctx).LearnCredentials(token)
	if len(strings.Fields(token)) != 1 {
		return "", snag.Invalidf("the token for --argocd-server is empty, or has a space or line break in it")
	}
	return token, nil
}

func (o Options) readTrust() (*tls.Config, error) {
	if o.CAFile == "" {
		return &tls.Config{}, nil
	}
	bundle, err := os.ReadFile(o.CAFile)
	if err != nil {
		return nil, snag.Invalidf("--argocd-ca-file: %w", err)
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(bundle) {
		return nil, snag.Invalidf("--argocd-ca-file: %s holds no PEM certificate", o.CAFile)
	}
	return &tls.Config{RootCAs: authorities}, nil
}

// statusError is an answer other than 200.
type statusError struct {
	code    int
	Message string `json:"message"`
}

func (e *statusError) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("%d %s %s", e.code, http.StatusText(e.code), redact.Shorten(e.Message, 2000)))
	switch e.code {
	case http.StatusUnauthorized:
		return text + "; the token is wrong or has expired"
	case http.StatusForbidden:
		return text + "; the Application does not exist, or the token lacks `applications, get` on it"
	default:
		return text
	}
}

// isTransient reports whether another attempt may succeed.
func isTransient(err error) bool {
	if status, answered := errors.AsType[*statusError](err); answered {
		return status.code == http.StatusTooManyRequests || status.code >= http.StatusBadGateway
	}
	_, unreachable := errors.AsType[*net.OpError](err)
	return unreachable || errors.Is(err, io.EOF)
}

func (s *server) get(ctx context.Context, query url.Values, path ...string) (body []byte, err error) {
	address := s.address.JoinPath("api/v1/applications").JoinPath(path...)
	address.RawQuery = query.Encode()
	err = retry.OnError(serverBackoff, isTransient, func() (err error) {
		body, err = s.getOnce(ctx, address)
		return err
	})
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		err = fmt.Errorf("%w; give the server's certificate authority as --argocd-ca-file", err)
	}
	return body, err
}

func (s *server) getOnce(ctx context.Context, address *url.URL) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+s.token)
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, source.MaxManifestBytes))
	if err != nil || response.StatusCode == http.StatusOK {
		return body, err
	}
	failure := &statusError{code: response.StatusCode}
	_ = json.Unmarshal(body, failure) // a proxy's page has no message
	return nil, failure
}

// application reads an Application. Without a namespace, it is in Argo CD's own.
func (s *server) application(ctx context.Context, namespace, name string) (*application, error) {
	query := url.Values{}
	if namespace != "" {
		query.Set("appNamespace", namespace)
	}
	body, err := s.get(ctx, query, name)
	if err != nil {
		return nil, fmt.Errorf("reading the Application from Argo CD: %w", err)
	}
	if !json.Valid(body) {
		return nil, snag.Invalidf("--argocd-server does not answer as Argo CD's API server does")
	}
	app, err := parseApplication(body)
	if err != nil {
		return nil, err
	}
	// A template's error may quote the values, which nothing else here reads.
	for _, from := range app.sources() {
		from.Helm.learn(redact.From(ctx))
	}
	return app, nil
}

func (h helmSource) learn(redactor *redact.Redactor) {
	redactor.LearnStoredValues(string(h.ValuesObject))
	if converted, err := yaml.YAMLToJSON([]byte(h.Values)); err == nil {
		redactor.LearnStoredValues(string(converted))
	}
	for _, set := range h.Parameters {
		redactor.LearnAssignment(set.Name + "=" + set.Value)
	}
}
