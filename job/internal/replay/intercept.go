package replay

import (
	"encoding/json"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Write picks the real writes that match, as in "DELETE services/db". A * stands for any text.
func Write(pattern string) func(Request) bool {
	return func(request Request) bool { return request.IsWrite() && matches(pattern, request.String()) }
}

// AnswerWrite returns an Intercept that gives this answer to the writes that match.
func AnswerWrite(pattern string, answer *Answer) func(Request) *Answer {
	return func(request Request) *Answer {
		if Write(pattern)(request) {
			return answer
		}
		return nil
	}
}

// Before sets Intercept so that it acts once, ahead of the first request that is picked.
func (c *Cluster) Before(picked func(Request) bool, act func()) {
	done := false
	c.Intercept = func(request Request) *Answer {
		if !done && picked(request) {
			done = true
			act()
		}
		return nil
	}
}

// Meanwhile makes a write as somebody else: a POST, a merge PATCH or a DELETE, with $NS for the namespace in its path.
// A replay has nothing to do for it, since the later answers show its effect.
func (c *Cluster) Meanwhile(method, path, body string) {
	if c.recorder == nil {
		return
	}
	if err := c.recorder.interfere(method, strings.ReplaceAll(path, "$NS", c.Config.Namespace), body); err != nil {
		c.t.Errorf("%s %s: %v", method, path, err)
	}
}

// Found is the answer to a read that finds this object.
func Found(object string) *Answer {
	return &Answer{Status: http.StatusOK, ContentType: "application/json", Body: []byte(object)}
}

// Denial is the answer of an admission webhook that turns a write down.
func Denial() *Answer {
	body, _ := json.Marshal(metav1.Status{ // a plain struct always encodes
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure,
		Code:     http.StatusBadRequest,
		Message:  `admission webhook "policy.unsnag.test" denied the request: not today`,
	})
	return &Answer{Status: http.StatusBadRequest, ContentType: "application/json", Body: body}
}

// NoVerdict is the answer of a gateway that has lost its route. Unlike after a 5xx, unsnag spends no time on retries.
func NoVerdict() *Answer {
	return &Answer{Status: http.StatusNotFound, ContentType: "text/plain", Other: []byte("no route")}
}
