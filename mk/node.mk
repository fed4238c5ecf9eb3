.PHONY: test-node

# Run inside its folder, the package prints its counts also when it passes.
test-node: ## Count failed requests to real pods on a node of its own; needs root; RUN=regexp picks some
	go test -C e2e/node -count=1 -timeout=60m -run '$(value RUN)'
