package cluster

import (
	"encoding/json"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// unasked is what a read-only Reader answers to a dry run: no objection, and no object.
var unasked = Reply{Body: []byte("{}")}

// ReadOnly returns a client that sends nothing but GET. Its dry runs and access reviews pass unsent, so whoever uses it
// must report those as unverified.
func (c *Client) ReadOnly() *Client {
	reader := *c.Reader
	reader.getsOnly = true
	return &Client{Reader: &reader, Namespace: c.Namespace}
}

// GetsOnly reports whether the reader is that of a read-only client.
func (c *Reader) GetsOnly() bool { return c.getsOnly }

// RefusalFor returns the verdict in an error of the server's own libraries, or nil.
func RefusalFor(err error) *Refusal {
	failure, isStatus := errors.AsType[*apierrors.StatusError](err)
	if !isStatus {
		return nil
	}
	status := failure.Status()
	status.Kind = "Status"
	body, _ := json.Marshal(status) // a plain struct always encodes
	return RefusalIn(body)
}
