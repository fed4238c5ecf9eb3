package dialect

import (
	"cmp"
	"maps"
	"slices"
)

// Processed returns the chart as this Helm has it once it has processed the dependencies. It takes the chart as
// loaded, and as the linked library has processed it, which is right for every Helm since 3.13.
func (n Nulls) Processed(loaded, processed Chart, given Table) Chart {
	if !n.inPlace {
		return processed
	}
	chart := rewound(loaded, processed, Copy(loaded.Defaults))
	if len(chart.Declared) > 0 {
		// Helm merges once to see which subcharts are enabled. If that fails, so does the last merge.
		_, _ = n.Values(chart, given)
	}
	return n.folded(chart, processed)
}

// rewound returns the enabled subcharts, under their aliases, with the defaults that they were loaded with.
func rewound(loaded, processed Chart, defaults Table) Chart {
	chart := Chart{Name: processed.Name, Defaults: defaults, Declared: loaded.Declared}
	shared := map[string]Table{} // the aliases of a chart have one table between them
	for _, sub := range processed.Subcharts {
		name := cmp.Or(loaded.Declared[sub.Name], sub.Name)
		original := sub
		if at := slices.IndexFunc(loaded.Subcharts, named(name)); at >= 0 {
			original = loaded.Subcharts[at]
		}
		if shared[name] == nil {
			shared[name] = Copy(original.Defaults)
		}
		chart.Subcharts = append(chart.Subcharts, rewound(original, sub, shared[name]))
	}
	return chart
}

// folded merges the defaults of the subcharts into their parents', from the innermost up.
func (n Nulls) folded(chart, processed Chart) Chart {
	for at, sub := range chart.Subcharts {
		chart.Subcharts[at] = n.folded(sub, processed.Subcharts[at])
	}
	if len(chart.Declared) == 0 {
		return chart
	}
	chart.Defaults, _ = n.Values(chart, nil)
	imported := Copy(processed.Defaults)
	maps.DeleteFunc(imported, func(key string, _ any) bool { return slices.ContainsFunc(chart.Subcharts, named(key)) })
	none.fill(chart.Defaults, imported)
	return chart
}

func named(name string) func(Chart) bool {
	return func(chart Chart) bool { return chart.Name == name }
}
