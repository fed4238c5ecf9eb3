name: CI
on:
  pull_request:
  push:
    branches: [main]
  workflow_call:
permissions:
  contents: read
jobs:
  check:
    name: ${{ matrix.target }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test-unit, test-both-helms, test-flux]
    env:
      E2E_CLUSTER: kind
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: make ${{ matrix.target }}

  argocd:
    runs-on: ubuntu-latest
    timeout-minutes: 75
    env:
      E2E_CLUSTER: kind
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache-dependency-path: |
            go.sum
            e2e/argocd/programs/go.sum
      # The runner has no micromamba, so the tests take Redis, and its own Kustomize, from PATH.
      - run: sudo apt-get update && sudo apt-get install --yes redis-server
      - run: make test-argocd

  image:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      E2E_CLUSTER: kind
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: sudo .ci/install-image-tools
      - run: sudo --preserve-env=E2E_CLUSTER env "PATH=$PATH" make test-image
      # The test builds with buildah; releases build with Docker.
      - run: make image

  govulncheck:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: go run golang.org/x/vuln/cmd/govulncheck@latest ./cmd/... ./job/...
