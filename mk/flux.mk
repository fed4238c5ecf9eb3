.PHONY: test-flux

test-flux: ## Run the tests against the real helm-controller, which the first run builds; RUN=regexp picks some
	go test -count=1 -timeout=30m -run '$(RUN)' ./e2e/flux
