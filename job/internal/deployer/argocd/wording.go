package argocd

import "strings"

const pruneCaveat = "Self-heal, selective syncs and rollbacks skip hooks, so only that annotation, " +
	"on the live object, protects it for certain."

const staleRecords = "They are stale: Argo CD ignores them, " +
	"and `helm uninstall` or `helm rollback` would act on its live objects."

// wording turns the checks' sentences on Helm into those on a sync. At one place in a text, the first pair wins.
var wording = strings.NewReplacer(
	// These are about Helm itself.
	" Helm records", " Helm records",
	" Helm release", " Helm release",
	" Helm that", " Helm that",
	"The exact version of Helm is", "The exact version of Argo CD and its Helm is",
	"exact version of Helm,", "exact version of Argo CD and its Helm,",

	"for the release's own, add --create-namespace", "for the destination, add the sync option CreateNamespace=true",
	"upgrade with --server-side=false", "give it the sync option ServerSideApply=false",
	"Apply it server-side", "Give it the sync option ServerSideApply=true",
	"--force erases", "Replace=true erases",
	"eave out --force", "eave out Replace=true",
	"`helm rollback` may fail", "A sync of the old chart may fail",
	"Helm's hooks", "the sync's hooks",
	"Helm never runs", "the sync goes no further",
	"Helm's ", "Argo CD's ",
	" Helm ", " Argo CD ",
	"ahead of Helm", "ahead of the sync",
	"Helm would", "Argo CD would",
	"Helm deletes", "Argo CD deletes",
	"Helm cannot", "Argo CD cannot",
	"An install ", "A sync ",
	"an upgrade", "a sync",
	"he upgrade", "he sync",
	"his upgrade", "his sync",
	"one upgrade", "one sync",
	"every upgrade", "every sync",
	"later upgrade", "later sync",
)
