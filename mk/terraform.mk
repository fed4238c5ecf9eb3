.PHONY: test-terraform

test-terraform: ## Apply the Terraform example with OpenTofu and the Helm provider; needs micromamba
	go test -count=1 -timeout=10m ./e2e/terraform
