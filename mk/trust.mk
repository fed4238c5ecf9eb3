# The full sets of the tests behind docs/guarantees.md. `make test` runs a sample of the first two, and the fuzzers' seeds.
HISTORIES ?= 1-3000
PAIRS ?= 1.21.2/3.9.0 1.25.3/3.14.4 1.30.3/4.0.5 1.34.3/3.19.0,4.2.0
MATRIX_RUN ?= ^Test(Repairs|Refusals|HarmlessUpgrades|Undo.*|AskingAboutADeleteDeletesNothing)$$
FUZZERS := snag/FuzzConsent record/FuzzRecord manifest/FuzzManifest manifest/FuzzDecode manifest/FuzzBodies \
	fields/FuzzPaths fields/FuzzCauseNames redact/FuzzText
FUZZTIME ?= 30s

# Run inside its folder, a package prints its counts also when it passes.
LONG_TEST := go test -C e2e -count=1 -timeout=6h

.PHONY: test-both-helms test-kill test-histories test-versions test-cluster-upgrade fuzz

test-both-helms: ## Run the end-to-end tests under both Helms, where make test takes them in turn
	E2E_HELM=3.19.0,4.2.0 $(LONG_TEST) -run '$(RUN)'

test-kill: ## Interrupt every kind of repair at each of its writes
	E2E_KILL=all $(LONG_TEST) -run '^TestKilledAnywhere$$'

test-histories: ## Play random histories; HISTORIES=7,20-30 picks the seeds
	E2E_HISTORIES=$(HISTORIES) $(LONG_TEST) -run '^TestRandomHistories$$'

test-versions: test-cluster-upgrade ## Run the faults on old and new versions; PAIRS='KUBERNETES/HELM ...' picks others
	failed=; for pair in $(PAIRS); do \
		echo "Kubernetes $${pair%/*}, Helm $${pair#*/}"; \
		E2E_KUBERNETES=$${pair%/*} E2E_HELM=$${pair#*/} $(LONG_TEST) -run '$(MATRIX_RUN)' || failed="$$failed $$pair"; \
	done; test -z "$$failed" || { echo "failed:$$failed"; exit 1; }

test-cluster-upgrade: ## Upgrade a control plane from 1.24 to 1.25 under a release; needs micromamba
	$(LONG_TEST) -tags upgrade -run '^TestClusterUpgrade$$'

# Only our own packages are instrumented: go test -fuzz would compile all of client-go again.
fuzz: ## Run each fuzzer for FUZZTIME
	set -e; for fuzzer in $(FUZZERS); do \
		go test -c -gcflags='./job/internal/...=-d=libfuzzer' -o .tools/build/fuzz ./job/internal/$${fuzzer%/*}; \
		(cd job/internal/$${fuzzer%/*} && $(CURDIR)/.tools/build/fuzz -test.run='^$$' -test.fuzz="^$${fuzzer#*/}$$" \
			-test.fuzztime=$(FUZZTIME) -test.fuzzcachedir=$(CURDIR)/.tools/fuzz); \
	done
