package snag

// Deployer is what applies the chart after unsnag has run.
type Deployer string

// The deployers.
const (
	Helm3  Deployer = "helm3"
	Helm4  Deployer = "helm4"
	Flux   Deployer = "flux"
	ArgoCD Deployer = "argocd"
)

// FieldManager is the name under which the deployer writes.
func (d Deployer) FieldManager() string {
	switch d {
	case Flux:
		return "helm-controller"
	case ArgoCD:
		return "argocd-controller"
	default:
		return "helm"
	}
}

// FieldManager is the name under which unsnag itself writes.
const FieldManager = "unsnag"
