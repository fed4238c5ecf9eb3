// Package staging is what the end-to-end harness and the fast tests tell each other while `make record` runs.
// It stands apart because neither may import the other's internal packages.
package staging

// Variable names the environment variable with the address at which faults are staged.
// Where it is set, the fast tests talk to a real server and record its answers.
const Variable = "E2E_STAGE"

// Order asks for a fault of the catalogue. The scene lasts until the request that carries the order is closed.
type Order struct {
	Fault    string `json:"fault"`
	Deployer string `json:"deployer"`
}

// Scene is a staged fault.
type Scene struct {
	Input Input `json:"input"`
	// Kubeconfig is the path of a file that leads to the server, as the account that the fault chose.
	Kubeconfig string `json:"kubeconfig"`
}

// Input is what a user would give to unsnag.
type Input struct {
	Release   string   `json:"release"`
	Namespace string   `json:"namespace"`
	Driver    string   `json:"driver,omitempty"`
	Flags     []string `json:"flags,omitempty"`
	// Chart holds the incoming chart's files, values included, by their path in it.
	Chart map[string]string `json:"chart"`
}
