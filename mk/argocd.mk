.PHONY: test-argocd

test-argocd: ## Run the tests against the real Argo CD, which the first run builds; RUN=regexp picks some
	go test -count=1 -timeout=60m -run '$(value RUN)' ./e2e/argocd
