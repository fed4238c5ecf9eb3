package snag

// Traits are the part of a deployer's profile that is needed where only its name is at hand, as in a stored report.
type Traits struct {
	// Operation is its one word for all that it does, if it has one.
	Operation string
	// AppliesByHelm says that Helm's code makes its writes.
	AppliesByHelm bool
}

var traits = map[Deployer]Traits{
	Helm3:  {AppliesByHelm: true},
	Helm4:  {AppliesByHelm: true},
	Flux:   {AppliesByHelm: true},
	ArgoCD: {Operation: "sync"},
}

// Traits returns those of the deployer.
func (d Deployer) Traits() Traits { return traits[d] }

// TraitsOfManager returns those of a deployer that writes under that name, and none for any other writer.
func TraitsOfManager(manager string) Traits {
	for deployer, known := range traits {
		if deployer.FieldManager() == manager {
			return known
		}
	}
	return Traits{}
}
