.PHONY: test-charts

# Run inside its folder, the package prints its table also when it passes.
test-charts: ## Upgrade each pair of charts in the folder CHARTS, with and without unsnag; RUN=regexp picks some
	$(if $(CHARTS),,$(error name a folder of pairs, as in "make test-charts CHARTS=DIR"; docs/charts.md has its layout))
	E2E_CHARTS="$$(case "$$CHARTS" in /*) ;; *) printf '%s/' "$$PWD" ;; esac)$$CHARTS" \
		go test -C e2e/charts -count=1 -timeout=6h -run '$(if $(value RUN),TestCharts//($(value RUN)))'
