package dialect

import "slices"

// Copy returns values that may be changed, as merging and templates do.
func Copy(values Table) Table {
	copied := make(Table, len(values))
	for key, member := range values {
		copied[key] = copyValue(member)
	}
	return copied
}

func copyValue(node any) any {
	switch typed := node.(type) {
	case Table:
		return Copy(typed)
	case []any:
		items := make([]any, len(typed))
		for at, item := range typed {
			items[at] = copyValue(item)
		}
		return items
	default:
		return node
	}
}

// HasNull reports whether the values hold a null outside of a list, within which no Helm touches one.
func HasNull(values Table) bool {
	for _, value := range values {
		if table, isTable := value.(Table); value == nil || isTable && HasNull(table) {
			return true
		}
	}
	return false
}

// HasBlanks reports whether the defaults of the chart or of a subchart hold a null.
func (c Chart) HasBlanks() bool {
	return HasNull(c.Defaults) || slices.ContainsFunc(c.Subcharts, Chart.HasBlanks)
}
