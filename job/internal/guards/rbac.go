package guards

import (
	"cmp"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/unsnag/unsnag/job/internal/fields"
	"github.com/unsnag/unsnag/job/internal/snag"
)

// Allows reports whether a role, which may be nil, has a right: a rule with one verb and at most one name.
func Allows(role fields.Object, right snag.Rule) bool {
	return slices.ContainsFunc(fields.At("rules").Items(role), func(item fields.Object) bool {
		rule := decode[rbacv1.PolicyRule](item.Object)
		named := func(name string) bool { return slices.Contains(rule.ResourceNames, name) }
		if len(rule.ResourceNames) > 0 && !slices.ContainsFunc(right.ResourceNames, named) {
			return false
		}
		onKind := lists(rule.APIGroups, right.APIGroup) && lists(rule.Resources, right.Resource)
		return onKind && lists(rule.Verbs, right.Verbs[0])
	})
}

// Binds reports whether a binding, which may be nil, has the user among its subjects. One without a name may be any.
func Binds(binding fields.Object, user authenticationv1.UserInfo) bool {
	return slices.ContainsFunc(fields.At("subjects").Items(binding), func(item fields.Object) bool {
		switch subject := decode[rbacv1.Subject](item.Object); {
		case user.Username == "":
			return true
		case subject.Kind == rbacv1.GroupKind:
			return slices.Contains(user.Groups, subject.Name)
		case subject.Kind == rbacv1.ServiceAccountKind:
			namespace := cmp.Or(subject.Namespace, binding.GetNamespace())
			return user.Username == "system:serviceaccount:"+namespace+":"+subject.Name
		default:
			return user.Username == subject.Name
		}
	})
}

// Aggregates reports whether a ClusterRole, which may be nil, takes in the rules of another.
func Aggregates(role, part fields.Object) bool {
	rule := decode[rbacv1.AggregationRule](fields.At("aggregationRule").Map(role))
	for _, selector := range rule.ClusterRoleSelectors {
		if selects(&selector, fields.Labels.Strings(part)) {
			return true
		}
	}
	return false
}
