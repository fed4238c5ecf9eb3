# One set of build flags everywhere, so that every target shares Go's build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(filter-out -trimpath,$(GOFLAGS)) -trimpath

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -X main.version=$(VERSION)
TOOLS := $(abspath $(or $(E2E_TOOLS),.tools))
GOLANGCI_LINT_VERSION := 2.12.2
GOLANGCI_LINT := $(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)/bin/golangci-lint

.PHONY: build test test-unit test-e2e lint bench demo help

build: ## Build bin/unsnag
	go build -ldflags "$(LDFLAGS)" -o bin/unsnag ./cmd/unsnag

test: test-unit test-e2e ## Run the unit and end-to-end tests

test-unit: ## Run the tests that need no cluster
	go test $$(go list ./... | grep -v /e2e) ./e2e/internal/...

test-e2e: ## Run the end-to-end tests; RUN=regexp picks some
	go test -count=1 -timeout=30m -run '$(RUN)' ./e2e

# The linter caches findings with their absolute paths, so a cache shared between checkouts reports another one's files.
lint: $(GOLANGCI_LINT) ## Run go vet and golangci-lint
	go vet ./...
	GOLANGCI_LINT_CACHE=$(CURDIR)/.tools/lint-cache $(GOLANGCI_LINT) run

bench: ## Time unsnag beside Helm; RUN=regexp picks some
	go test -timeout=60m -run '^$$' -bench '$(or $(RUN),.)' -benchtime=3x ./e2e/bench

demo: ## Wedge a release on a throwaway control plane and repair it
	@go build -o .tools/build/demo ./e2e/demo
	@.tools/build/demo

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "%-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

$(GOLANGCI_LINT):
	if command -v micromamba >/dev/null; then \
		micromamba create -qy -p $(@:/bin/golangci-lint=) -c conda-forge golangci-lint=$(GOLANGCI_LINT_VERSION); \
	else \
		GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION); \
	fi

include $(wildcard mk/*.mk)
