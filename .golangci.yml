version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - gocritic
    - godox
    - intrange
    - misspell
    - nilerr
    - nilnesserr
    - noctx
    - nolintlint
    - predeclared
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
    - zerologlint
  settings:
    # The layers of docs/architecture.md.
    depguard:
      rules:
        vocabulary:
          files:
            - "**/job/internal/snag/*.go"
            - "!$test"
          deny:
            - pkg: github.com/unsnag/unsnag
              desc: the vocabulary imports none of the others
        only-the-loop-and-a-guard-write:
          files:
            - "**/job/internal/**"
            - "!**/job/internal/deployer/flux/guard.go"
            - "!$test"
          deny:
            - pkg: github.com/unsnag/unsnag/job/internal/repair
              desc: describe the write as a repair, and let the loop make it
        no-client-of-their-own:
          files:
            - "**/job/internal/checks/**"
            - "**/job/internal/diagnose/**"
            - "**/job/internal/handover/**"
            - "**/job/internal/harm/**"
            - "**/job/internal/plan/**"
            - "**/job/internal/remedy/**"
            - "!$test"
          deny:
            - pkg: k8s.io/client-go
              desc: read through the world
            - pkg: net/http
              desc: read through the world
        deployers-are-data:
          files:
            - "**/job/internal/**"
            - "**/job/*.go"
            - "!**/job/argocd.go"
            - "!**/job/deployer.go"
            - "!**/job/flux.go"
            - "!**/job/task.go"
            - "!**/job/report.go"
            - "!$test"
          deny:
            - pkg: github.com/unsnag/unsnag/job/internal/deployer/
              desc: ask the profile what the deployer does
        the-engine-knows-no-fault:
          files:
            - "**/job/internal/**"
            - "!**/job/internal/checks/**"
            - "!**/job/internal/deployer/flux/**"
            - "!$test"
          deny:
            - pkg: github.com/unsnag/unsnag/job/internal/checks
              desc: checks reach the engine as values
    # Only a Client can write, and the world holds a Reader.
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^cluster\.(Client|Connect)$
          msg: read through the world
    govet:
      enable: [nilness, unusedwrite]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path: ^job/([a-z_]+\.go|internal/(cluster|repair|deployer/flux)/)|_test\.go$

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/unsnag/unsnag]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
