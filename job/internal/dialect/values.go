package dialect

import (
	"fmt"
	"maps"
	"slices"
)

// Table is a map of values.
type Table = map[string]any

// Chart is a chart's defaults and those of its subcharts.
type Chart struct {
	Name      string
	Defaults  Table
	Subcharts []Chart
	// Declared gives the chart behind each name or alias among the dependencies of Chart.yaml.
	Declared map[string]string
}

// Nulls is what one Helm makes of nulls. At the top level, every Helm removes a null that meets a default.
type Nulls struct {
	// nested is for tables within the values, and inherited for those among the globals that a subchart gets.
	nested, inherited removal
	// reachSubcharts says that a null outlasts the parent's defaults, and so removes the subchart's default too.
	reachSubcharts bool
	// inPlace says that merging changes the charts' defaults, so that each of Helm's merges bears on the next.
	inPlace bool
	// dropBlanks says that a key which the chart's defaults leave blank does not exist.
	dropBlanks bool
}

// removal says which nulls within a table are removed as that is laid over another.
type removal int

const (
	none     removal = iota
	overKey          // those whose key the lower table has, even if blank
	all              // whatever the lower table has
	overData         // those that hide a value
)

// Nulls returns this Helm's treatment of nulls.
func (h Helm) Nulls() Nulls {
	nulls := Nulls{
		nested:         overData,
		reachSubcharts: !h.Before("3.17.1"),
		inPlace:        h.Before("3.13.0"),
		dropBlanks:     !h.Before("4.2.0"),
	}
	switch {
	case nulls.inPlace:
		nulls.nested, nulls.inherited = overKey, overKey
	case h.Before("3.19.5"):
		nulls.nested = overKey
	case h.Before("3.20.1"), h.Major() == 4 && h.Before("4.1.3"):
		nulls.nested = all
	}
	return nulls
}

// Over returns new values laid over those of the last release, as by --reuse-values and --reset-then-reuse-values.
func (n Nulls) Over(given, stored Table) Table {
	merged := Copy(given)
	if stored != nil {
		n.nested.fill(merged, Copy(stored))
	}
	return merged
}

// Values returns what the templates and the schema see. The chart is one that Processed has returned.
func (n Nulls) Values(chart Chart, given Table) (Table, error) {
	values := Copy(given)
	return values, n.complete(values, chart)
}

const global = "global"

func (n Nulls) complete(values Table, chart Chart) error {
	defaults := chart.Defaults
	if !n.inPlace {
		defaults = Copy(defaults)
	}
	for key, preset := range defaults {
		value, given := values[key]
		upper, isTable := value.(Table)
		lower, overTable := preset.(Table)
		forSubchart := slices.ContainsFunc(chart.Subcharts, named(key))
		switch {
		case !given && preset == nil && n.dropBlanks:
		case !given:
			values[key] = n.withoutBlanks(preset)
		case value == nil:
			delete(values, key)
		case !isTable || !overTable:
		case forSubchart && n.reachSubcharts:
			none.fill(upper, lower)
		default:
			n.withoutBlanks(lower)
			n.nested.fill(upper, lower)
		}
	}
	for _, sub := range chart.Subcharts {
		if _, given := values[sub.Name]; !given {
			values[sub.Name] = Table{}
		}
		own, isTable := values[sub.Name].(Table)
		if !isTable {
			return fmt.Errorf("type mismatch on %s: the values of a subchart must be a map", sub.Name)
		}
		n.inheritGlobals(own, values)
		if err := n.complete(own, sub); err != nil {
			return err
		}
	}
	return nil
}

// withoutBlanks changes a default in place, and returns it.
func (n Nulls) withoutBlanks(preset any) any {
	if table, isTable := preset.(Table); isTable && n.dropBlanks {
		maps.DeleteFunc(table, func(_ string, value any) bool { return n.withoutBlanks(value) == nil })
	}
	return preset
}

// fill gives the upper table what only the lower one has.
func (r removal) fill(upper, lower Table) {
	var removed []string
	for key, value := range upper {
		below, covers := lower[key]
		if value == nil && r.removes(below, covers) {
			removed = append(removed, key)
		}
	}
	for key, below := range lower {
		value, given := upper[key]
		upperTable, isTable := value.(Table)
		lowerTable, overTable := below.(Table)
		if !given {
			upper[key] = below
		} else if isTable && overTable {
			r.fill(upperTable, lowerTable)
		}
	}
	for _, key := range removed {
		delete(upper, key)
	}
}

func (r removal) removes(below any, covers bool) bool {
	switch r {
	case overKey:
		return covers
	case overData:
		return below != nil
	default:
		return r == all
	}
}

// inheritGlobals lays the parent's globals over a subchart's. Where only one of the two is a table, its own stays.
func (n Nulls) inheritGlobals(own, parent Table) {
	mine, usable := tableOrNew(own, global)
	theirs, offered := tableOrNew(parent, global)
	if !usable || !offered {
		return
	}
	own[global] = mine
	for key, value := range theirs {
		present, has := mine[key]
		upper, isTable := value.(Table)
		lower, overTable := present.(Table)
		switch {
		case has && isTable != overTable:
		case isTable:
			// Deeper tables stay shared, as in Helm, where a subchart's defaults thus show in its parent.
			shared := maps.Clone(upper)
			n.inherited.fill(shared, lower)
			mine[key] = shared
		default:
			mine[key] = value
		}
	}
}

func tableOrNew(values Table, key string) (Table, bool) {
	value, has := values[key]
	if !has {
		return Table{}, true
	}
	table, isTable := value.(Table)
	return table, isTable
}
