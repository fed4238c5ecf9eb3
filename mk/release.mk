RELEASE_VERSION := $(shell sed -n 's/^version: //p' charts/unsnag/Chart.yaml)
IMAGE ?= unsnag
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
IMAGE_FLAGS = --tag $(IMAGE):$(RELEASE_VERSION) --build-arg VERSION=$(RELEASE_VERSION) \
	--build-arg REVISION=$(shell git rev-parse HEAD 2>/dev/null)
ACTIONLINT_VERSION := 1.7.12
ACTIONLINT := $(TOOLS)/actionlint-$(ACTIONLINT_VERSION)/bin/actionlint
HELM_VERSION := 4.2.0
HELM := $(TOOLS)/helm-release-$(HELM_VERSION)/bin/helm

.PHONY: image image-local dist test-image lint-workflows lint-chart

image: ## Build the image with Docker or buildah; IMAGE= names it
	$$(docker info >/dev/null 2>&1 && echo docker || echo buildah) build $(IMAGE_FLAGS) $(if $(BUILDER),--build-arg BUILDER=$(BUILDER)) .

image-local: ## Build the image with buildah and the installed Go, pulling nothing
	mk/local-image.sh $(IMAGE_FLAGS)

dist: $(HELM) ## Build a release's archives and chart in dist/; PLATFORMS= picks some
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} \
			go build -ldflags "-s -w -X main.version=$(RELEASE_VERSION)" -o dist/stage/binary ./cmd/unsnag; \
		mk/archives.sh dist/stage/binary $(RELEASE_VERSION) $${platform%/*}-$${platform#*/} dist; \
	done
	cp -R charts/unsnag dist/stage/chart
	cp LICENSE dist/stage/chart/
	sed 's|^  repository: unsnag$$|  repository: $(IMAGE)|' charts/unsnag/values.yaml >dist/stage/chart/values.yaml
	$(HELM) package dist/stage/chart --destination dist
	rm -rf dist/stage
	cd dist && $$(command -v sha256sum || echo shasum -a 256) *.tgz >SHA256SUMS

test-image: ## Build the image and run it as the chart's pod; needs root, buildah and runc
	go test -count=1 -timeout=30m -tags image -run '^TestImage' ./e2e

lint: lint-workflows lint-chart

lint-workflows: $(ACTIONLINT)
	$(ACTIONLINT) .github/workflows/*.yaml e2e/examples/ci/github-actions.yaml

lint-chart: $(HELM)
	$(HELM) lint --strict --quiet charts/unsnag --values e2e/examples/chart/repository.yaml

# $(call install-tool,CONDA_PACKAGE,GO_PACKAGE,VERSION)
define install-tool
	if command -v micromamba >/dev/null; then \
		micromamba create -qy -p $(dir $(@D)) -c conda-forge $(1)=$(3); \
	else \
		GOBIN=$(@D) go install $(2)@v$(3); \
	fi
endef

$(ACTIONLINT):
	$(call install-tool,actionlint,github.com/rhysd/actionlint/cmd/actionlint,$(ACTIONLINT_VERSION))

$(HELM):
	$(call install-tool,kubernetes-helm,helm.sh/helm/v4/cmd/helm,$(HELM_VERSION))
