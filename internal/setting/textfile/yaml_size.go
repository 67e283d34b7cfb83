package textfile

import "go.yaml.in/yaml/v3"

// Size is a budget for reading YAML. Aliases can make a small file expand into a huge document.
type Size struct {
	// Values counts keys, scalars, blocks and lists, and Bytes their text.
	Values, Bytes int
}

// Spend subtracts a document's size from s, with aliases expanded, and reports false once s is used up.
// With onlyAliases, only what the aliases expand to counts.
func (s *Size) Spend(node *yaml.Node, onlyAliases bool) bool {
	if node.Alias != nil {
		node, onlyAliases = node.Alias, false
	}
	if !onlyAliases {
		s.Values, s.Bytes = s.Values-1, s.Bytes-len(node.Value)
	}
	if s.Values < 0 || s.Bytes < 0 {
		return false
	}
	for _, child := range node.Content {
		if !s.Spend(child, onlyAliases) {
			return false
		}
	}
	return true
}
