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

// Review asks whether the job may use a rule's first verb on its first name. The server's reason names the binding
// that allows it.
func (c *Reader) Review(ctx context.Context, rule snag.Rule) (authorizationv1.SubjectAccessReviewStatus, error) {
	if c.getsOnly {
		return authorizationv1.SubjectAccessReviewStatus{Allowed: true}, nil // its rights are not the deployer's
	}
	resource, subresource, _ := strings.Cut(rule.Resource, "/")
	review := authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Namespace: rule.Namespace, Verb: rule.Verbs[0], Group: rule.APIGroup, Resource: resource, Subresource: subresource,
		},
	}}
	if len(rule.ResourceNames) > 0 {
		review.Spec.ResourceAttributes.Name = rule.ResourceNames[0]
	}
	err := ask(ctx, c, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", &review)
	return review.Status, err
}

// Identity returns the job's user name and groups, or nothing where the server cannot say (before Kubernetes 1.28).
func (c *Reader) Identity(ctx context.Context) authenticationv1.UserInfo {
	var review authenticationv1.SelfSubjectReview
	if ask(ctx, c, "/apis/authentication.k8s.io/v1/selfsubjectreviews", &review) != nil {
		return authenticationv1.UserInfo{}
	}
	return review.Status.UserInfo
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

// Require returns a *snag.PermissionError with all of the rules that the job lacks. A rule that names objects is met
// by a right on those alone.
func (c *Reader) Require(ctx context.Context, rules []snag.Rule) error {
	questions := byVerb(rules)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(Parallel)
	for at, question := range questions {
		group.Go(func() (err error) {
			questions[at], err = c.lacking(ctx, question)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if missing := MergeRules(questions); len(missing) > 0 {
		return &snag.PermissionError{Rules: missing}
	}
	return nil
}

// byVerb returns one rule for each verb, resource and namespace. It names objects if all the rules behind it do.
func byVerb(rules []snag.Rule) []snag.Rule {
	var single []snag.Rule
	for _, rule := range rules {
		for _, verb := range rule.Verbs {
			rule.Verbs = []string{verb}
			at := slices.IndexFunc(single, func(known snag.Rule) bool {
				return known.Verbs[0] == verb && compareTargets(known, rule) == 0
			})
			switch {
			case at < 0:
				rule.ResourceNames = slices.Clip(rule.ResourceNames) // the first append must copy it
				single = append(single, rule)
			case rule.ResourceNames == nil || single[at].ResourceNames == nil:
				single[at].ResourceNames = nil
			default:
				single[at].ResourceNames = append(single[at].ResourceNames, rule.ResourceNames...)
			}
		}
	}
	return single
}

// lacking returns the part of a rule with one verb that the job may not use. That has no verb if nothing is missing.
func (c *Reader) lacking(ctx context.Context, rule snag.Rule) (snag.Rule, error) {
	names := slices.Compact(slices.Sorted(slices.Values(rule.ResourceNames)))
	rule.ResourceNames = nil
	// Most rights are not given by name, so one question answers for all objects.
	if status, err := c.Review(ctx, rule); err != nil || status.Allowed {
		return snag.Rule{}, err
	}
	var denied []string
	for _, name := range names {
		named := rule
		named.ResourceNames = []string{name}
		status, err := c.Review(ctx, named)
		if err != nil {
			return snag.Rule{}, err
		}
		if !status.Allowed {
			denied = append(denied, name)
		}
	}
	switch len(denied) {
	case len(names):
	case 0:
		rule.Verbs = nil
	default:
		rule.ResourceNames = denied
	}
	return rule, nil
}

func compareTargets(a, b snag.Rule) int {
	return cmp.Or(
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.APIGroup, b.APIGroup),
		cmp.Compare(a.Resource, b.Resource),
	)
}

// MergeRules returns one sorted rule for each resource, namespace and list of names that has verbs.
func MergeRules(rules []snag.Rule) []snag.Rule {
	order := func(a, b snag.Rule) int {
		return cmp.Or(compareTargets(a, b), slices.Compare(a.ResourceNames, b.ResourceNames))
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
