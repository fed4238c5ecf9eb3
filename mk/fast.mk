# The packages whose tests run on recorded answers of the API server. docs/testing.md describes them.
RECORDED = $$(go list -f '{{.ImportPath}} {{.XTestImports}}' ./job/... | awk '/\[.*internal\/replay/ {print $$1}')
CATALOGUE := ^Test(Repairs|Refusals|HarmlessUpgrades)$$

.PHONY: record test-race

# Without RUN it starts from nothing, so that no recording outlives its test. The versions are the harness's defaults.
record: ## Record the API server's answers for the fast tests again; RUN=regexp picks some
	go build -o .tools/build/record ./e2e/record
	$(if $(value RUN),,find job -path '*/testdata/recorded/*.json.gz' -delete)
	E2E_KUBERNETES= E2E_HELM= .tools/build/record \
		go test -count=1 -p=1 -parallel=4 -timeout=30m -run '$(value RUN)' $(RECORDED)
	go test -count=1 -run '$(value RUN)' $(RECORDED)

# The race detector needs cgo. The scenes make a binary exit with 66 at its first race, which no test expects.
test-race: ## Run the fast tests and the catalogue of faults under the race detector; RUN=regexp picks some faults
	CGO_ENABLED=1 go test -race $$(go list ./... | grep -v /e2e)
	CGO_ENABLED=1 go build -race -o .tools/build/unsnag-race ./cmd/unsnag
	E2E_BINARY=.tools/build/unsnag-race go test -count=1 -timeout=60m -run '$(CATALOGUE)/$(value RUN)' ./e2e
