package scene

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Admission is a webhook's server on loopback.
type Admission struct {
	URL string
	// CA is its certificate as PEM.
	CA string
}

// ServeAdmission starts a webhook's server that denies a request if objection has anything to say.
func (s *Scene) ServeAdmission(objection func(*admissionv1.AdmissionRequest) string) Admission {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil || review.Request == nil {
			http.Error(w, "not a review", http.StatusBadRequest)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if why := objection(review.Request); why != "" {
			review.Response.Allowed, review.Response.Result = false, &metav1.Status{Message: why}
		}
		_ = json.NewEncoder(w).Encode(review) // the API server reports a broken reply
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	s.T.Cleanup(server.Close)
	return Admission{server.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))}
}

// Client returns the clientConfig that reaches the server and trusts these CAs, by default its own.
func (a Admission) Client(cas ...string) string {
	bundle := a.CA
	if len(cas) > 0 {
		bundle = ""
		for _, ca := range cas {
			bundle += ca
		}
	}
	return "{url: '" + a.URL + "', caBundle: " + base64.StdEncoding.EncodeToString([]byte(bundle)) + "}"
}
