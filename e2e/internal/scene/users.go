package scene

import (
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsnag/unsnag/e2e/internal/doc"
	"github.com/unsnag/unsnag/e2e/internal/plane"
)

// Account is the ServiceAccount that AsNobody and AsNamespaceAdmin create.
const Account = "deployer"

// UseToken makes unsnag run with a bearer token. It starts with the administrator's, Plane.Token.
func (s *Scene) UseToken(token string) {
	s.T.Helper()
	s.Must(plane.WriteKubeconfig(s.Kubeconfig, s.Proxy.URL(), s.WriteFile("proxy.crt", string(s.Proxy.CA())), token))
}

// Token returns a real token of a ServiceAccount in the namespace.
func (s *Scene) Token(account string) string {
	s.T.Helper()
	token, err := s.Client.CoreV1().ServiceAccounts(s.Namespace).
		CreateToken(s.T.Context(), account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	s.Must(err)
	return token.Status.Token
}

// AsNobody makes unsnag run as Account, which has no rights until the test grants some.
func (s *Scene) AsNobody() {
	s.T.Helper()
	s.Create(doc.New("v1", "ServiceAccount", Account))
	s.UseToken(s.Token(Account))
}

// AsNamespaceAdmin makes unsnag run as Account, with the admin role in the namespace and nothing outside it.
func (s *Scene) AsNamespaceAdmin() {
	s.T.Helper()
	s.AsNobody()
	s.Create(doc.RoleBinding(Account, "ClusterRole/admin", Account))
	if !s.Plane.AtLeast("1.25") { // the admin role of old versions lacks Leases
		s.Create(doc.Role("leases").With("rules: [{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}]"),
			doc.RoleBinding("leases", "Role/leases", Account))
	}
	s.Expect(s.May(Account, "create", "secrets"))
}

// May claims that a ServiceAccount has a right on a core resource in the namespace. The authorizer learns of bindings late.
func (s *Scene) May(account, verb, resource string) Claim {
	return That(account+" may "+verb+" "+resource, func() bool {
		review, err := s.Client.AuthorizationV1().SubjectAccessReviews().Create(s.T.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               "system:serviceaccount:" + s.Namespace + ":" + account,
				ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: s.Namespace, Verb: verb, Resource: resource},
			},
		}, metav1.CreateOptions{})
		s.Must(err)
		return review.Status.Allowed
	})
}
