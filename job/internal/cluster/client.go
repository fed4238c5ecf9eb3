package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/rest"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/redact"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Parallel bounds the requests that one step of the job has in flight.
const Parallel = 48

// Client is a connection to an API server.
type Client struct {
	*Reader

	// Namespace is the default one of the kubeconfig's context, or of the pod.
	Namespace string
}

// Reader is the part of a Client that stores nothing: reads, dry runs and reviews.
type Reader struct {
	config *rest.Config
	http   *http.Client
	rest   *rest.RESTClient
	meter  *meter
	// kubectlFlags lead kubectl to the same cluster.
	kubectlFlags []string
}

// Connect prepares a client. It sends nothing.
func Connect(options Options) (*Client, error) {
	flags := &genericclioptions.ConfigFlags{
		KubeConfig: &options.Kubeconfig, Context: &options.Context,
		APIServer: &options.APIServer, BearerToken: &options.Token,
		CAFile: &options.CAFile, TLSServerName: &options.TLSServerName, Insecure: &options.InsecureSkipTLSVerify,
	}
	loader := flags.ToRawKubeConfigLoader()
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("no cluster to talk to: %w", err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, fmt.Errorf("reading the default namespace: %w", err)
	}
	// Set here and not as an override, which in-cluster credentials ignore.
	if options.AsUser != "" || len(options.AsGroups) > 0 {
		config.Impersonate = rest.ImpersonationConfig{UserName: options.AsUser, Groups: options.AsGroups}
	}
	config.QPS = -1 // Parallel bounds the load, and the server's own fairness does the rest
	if options.QPS > 0 {
		config.QPS, config.Burst = options.QPS, max(options.Burst, 1)
	}
	config.UserAgent, config.WarningHandlerWithContext = "unsnag", rest.NoWarnings{}
	config.ContentConfig = resource.UnstructuredPlusDefaultContentConfig()
	return newClient(config, namespace, Reader{meter: &meter{}, kubectlFlags: options.kubectlFlags()})
}

// newClient gives the reader a connection of its own.
func newClient(config *rest.Config, namespace string, reader Reader) (*Client, error) {
	direct, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("setting up the connection: %w", err)
	}
	reader.config, reader.http = config, &http.Client{Transport: &retrying{direct, reader.meter}}
	if reader.rest, err = rest.UnversionedRESTClientForConfigAndClient(config, reader.http); err != nil {
		return nil, fmt.Errorf("setting up the connection: %w", err)
	}
	return &Client{Reader: &reader, Namespace: namespace}, nil
}

// As returns a client that impersonates the user.
func (c *Client) As(user string) (*Client, error) {
	config := rest.CopyConfig(c.config)
	config.Impersonate = rest.ImpersonationConfig{UserName: user}
	return newClient(config, c.Namespace, *c.Reader)
}

// LearnCredentials tells the context's redactor what the client logs in with.
func (c *Client) LearnCredentials(ctx context.Context) {
	redactor := redact.From(ctx)
	redactor.LearnCredentials(c.config.BearerToken)
	redactor.LearnLogin(c.config.Username, c.config.Password)
	redactor.LearnAddress(c.config.Host)
}

// Requests returns the number of requests sent so far.
func (c *Reader) Requests() int64 { return c.meter.requests.Load() }

// Now returns the time by the server's clock, to the second, so that a skewed local clock decides nothing.
func (c *Reader) Now() time.Time { return c.meter.now() }

// Request is one call to the API server.
type Request struct {
	Method      string
	Path        string
	Query       url.Values
	Accept      string
	ContentType string
	Body        []byte
}

// Reply is a successful answer.
type Reply struct {
	Body     []byte
	Warnings []string
}

// Object decodes the body.
func (r Reply) Object() (fields.Object, error) {
	obj := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(r.Body, &obj.Object); err != nil || obj.Object == nil {
		return nil, errors.New("the API server's answer is not a JSON object")
	}
	return obj, nil
}

// Read sends a GET.
func (c *Reader) Read(ctx context.Context, path string, query url.Values) (Reply, error) {
	return c.send(ctx, Request{Method: http.MethodGet, Path: path, Query: query})
}

// DryRun has the server judge a create, update or patch without storing it.
// It sends no DELETE: one with an options body ignores the query and really deletes. TryDelete asks about those.
func (c *Reader) DryRun(ctx context.Context, request Request) (Reply, error) {
	if request.Method != http.MethodPost && request.Method != http.MethodPut && request.Method != http.MethodPatch {
		return Reply{}, fmt.Errorf("refusing to rehearse %s %s", request.Method, request.Path)
	}
	query := url.Values{}
	for name, values := range request.Query {
		query[name] = values
	}
	query.Set("dryRun", "All")
	request.Query = query
	return c.send(ctx, request)
}

// TryDelete has the server judge a delete without making it. It builds the request itself, so that the options always
// say dryRun, and it does not risk an object that holds data.
func (c *Reader) TryDelete(ctx context.Context, resource Resource, ref snag.Ref) (Reply, error) {
	if ref.HoldsData() || !Addressable(ref.Name) {
		return Reply{}, fmt.Errorf("refusing to rehearse the deletion of %s", ref)
	}
	body, _ := json.Marshal(metav1.DeleteOptions{ // a plain struct always encodes
		TypeMeta:          metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
		DryRun:            []string{metav1.DryRunAll},
	})
	return c.send(ctx, Request{
		Method: http.MethodDelete, Path: resource.Path(ref.Namespace, ref.Name),
		Query: url.Values{"dryRun": {metav1.DryRunAll}}, Body: body,
	})
}

// Write sends a real write. Only package repair calls it.
func (c *Client) Write(ctx context.Context, request Request) (Reply, error) {
	return c.send(ctx, request)
}

// send returns a RefusedError for the server's verdicts, and another error when there is no verdict.
func (c *Reader) send(ctx context.Context, request Request) (Reply, error) {
	accept := cmp.Or(request.Accept, "application/json")
	call := c.rest.Verb(request.Method).AbsPath(request.Path).MaxRetries(0).SetHeader("Accept", accept)
	for name, values := range request.Query {
		for _, value := range values {
			call.Param(name, value)
		}
	}
	if request.Body != nil {
		call.SetHeader("Content-Type", cmp.Or(request.ContentType, "application/json")).Body(request.Body)
	}
	result := call.Do(ctx)
	body, err := result.Raw()
	if err != nil {
		if refusal := RefusalIn(body); refusal != nil {
			return Reply{}, RefusedError{refusal}
		}
		return Reply{}, failure(request, body, err)
	}
	reply := Reply{Body: body}
	for _, warning := range result.Warnings() {
		reply.Warnings = append(reply.Warnings, warning.Text)
	}
	return reply, nil
}

// ErrNoSuchPath is a 404 that names no object: the kind is not served just now, or a proxy has answered.
var ErrNoSuchPath = errors.New("the server could not find the requested resource")

// failure describes a request that got no verdict. The answer to a write may quote what was sent, so only its code is
// given.
func failure(request Request, body []byte, err error) error {
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%s %s: %w", request.Method, request.Path, ErrNoSuchPath)
	}
	if status := statusIn(body); status != nil {
		if request.Body != nil {
			codeText := http.StatusText(int(status.Code))
			return fmt.Errorf("%s %s: the API server answered %d %s", request.Method, request.Path, status.Code, codeText)
		}
		err = errors.New(status.Message)
	}
	return fmt.Errorf("%s %s: %w", request.Method, request.Path, err)
}

// ReadOnlyConfig returns a configuration for other libraries' clients, such as that of Helm's lookup function.
// It lets only GETs through, and offers each to answer first.
func (c *Reader) ReadOnlyConfig(ctx context.Context, answer func(*http.Request) *http.Response) *rest.Config {
	return &rest.Config{
		Host: c.config.Host, QPS: -1, UserAgent: c.config.UserAgent, WarningHandlerWithContext: rest.NoWarnings{},
		Transport: RoundTripper(func(request *http.Request) (*http.Response, error) {
			if request.Method != http.MethodGet {
				return nil, fmt.Errorf("refusing to send %s %s while rehearsing", request.Method, request.URL.Path)
			}
			if answer != nil {
				if response := answer(request); response != nil {
					return response, nil
				}
			}
			request = request.Clone(ctx)
			request.URL.Scheme = c.rest.Get().URL().Scheme // without TLS settings, a bare host would mean http
			return c.http.Transport.RoundTrip(request)
		}),
	}
}

// RoundTripper makes a function a transport.
type RoundTripper func(*http.Request) (*http.Response, error)

// RoundTrip calls the function.
func (f RoundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// ManagedBy returns the query that names a field manager, by default unsnag.
func ManagedBy(manager string) url.Values {
	return url.Values{"fieldManager": {cmp.Or(manager, snag.FieldManager)}}
}
