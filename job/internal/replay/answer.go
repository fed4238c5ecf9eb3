package replay

import (
	"encoding/json"
	"net/http"
	"time"
)

// Answer is the server's reply to one request.
type Answer struct {
	Status int `json:"status"`
	// Date is the server's clock. unsnag judges ages by it, so a recording never grows old.
	Date        time.Time `json:"date"`
	ContentType string    `json:"contentType"`
	Warnings    []string  `json:"warnings,omitempty"`
	// Body holds JSON, and Other anything else.
	Body  json.RawMessage `json:"body,omitempty"`
	Other []byte          `json:"other,omitempty"`
}

func (a Answer) succeeded() bool { return a.Status < http.StatusMultipleChoices }

func (a Answer) send(w http.ResponseWriter) {
	w.Header().Set("Date", a.Date.UTC().Format(http.TimeFormat))
	w.Header().Set("Content-Type", a.ContentType)
	w.Header()["Warning"] = a.Warnings
	w.WriteHeader(a.Status)
	body := a.Other
	if a.Body != nil {
		body = a.Body
	}
	_, _ = w.Write(body) // the client may be gone
}
