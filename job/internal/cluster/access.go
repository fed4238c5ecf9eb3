package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/unsnag/unsnag/job/internal/snag"
)

// Review asks whether the job may use a rule's first verb. The server's reason names the binding that allows it.
func (c *Reader) Review(ctx context.Context, rule snag.Rule) (authorizationv1.SubjectAccessReviewStatus, error) {
	resource, subresource, _ := strings.Cut(rule.Resource, "/")
	review := authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Namespace: rule.Namespace, Verb: rule.Verbs[0], Group: rule.APIGroup, Resource: resource, Subresource: subresource,
		},
	}}
	err := ask(ctx, c, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", &review)
	return review.Status, err
}

// User returns the job's user name, or "" where the server cannot say (before Kubernetes 1.28).
func (c *Reader) User(ctx context.Context) string {
	var review authenticationv1.SelfSubjectReview
	if ask(ctx, c, "/apis/authentication.k8s.io/v1/selfsubjectreviews", &review) != nil {
		return ""
	}
	return review.Status.UserInfo.Username
}

// ask posts a review, which the server answers and does not store.
func ask[Review any](ctx context.Context, c *Reader, path string, review *Review) error {
	body, err := json.Marshal(review)
	if err != nil {
		return err
	}
	reply, err := c.send(ctx, Request{Method: http.MethodPost, Path: path, Body: body})
	if err != nil {
		return err
	}
	return json.Unmarshal(reply.Body, review)
}

// Require returns a *snag.PermissionError with all of the rules that the job lacks.
func (c *Reader) Require(ctx context.Context, rules []snag.Rule) error {
	var single []snag.Rule
	for _, rule := range MergeRules(rules) {
		for _, verb := range rule.Verbs {
			rule.Verbs = []string{verb}
			single = append(single, rule)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(Parallel)
	for at, rule := range single {
		group.Go(func() error {
			status, err := c.Review(ctx, rule)
			if status.Allowed {
				single[at].Verbs = nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if missing := MergeRules(single); len(missing) > 0 {
		return &snag.PermissionError{Rules: missing}
	}
	return nil
}

// MergeRules returns one sorted rule for each resource and namespace that has verbs.
func MergeRules(rules []snag.Rule) []snag.Rule {
	order := func(a, b snag.Rule) int {
		return cmp.Or(
			cmp.Compare(a.Namespace, b.Namespace),
			cmp.Compare(a.APIGroup, b.APIGroup),
			cmp.Compare(a.Resource, b.Resource),
		)
	}
	var merged []snag.Rule
	for _, rule := range slices.SortedFunc(slices.Values(rules), order) {
		if len(rule.Verbs) == 0 {
			continue
		}
		if last := len(merged) - 1; last >= 0 && order(merged[last], rule) == 0 {
			rule.Verbs, merged = slices.Concat(merged[last].Verbs, rule.Verbs), merged[:last]
		}
		rule.Verbs = slices.Compact(slices.Sorted(slices.Values(rule.Verbs)))
		merged = append(merged, rule)
	}
	return merged
}
