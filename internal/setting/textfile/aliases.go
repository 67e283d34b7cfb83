package textfile

import "go.yaml.in/yaml/v3"

// Size measures YAML. An alias costs its reader as much as the value that it stands for, so a small file can be a large one.
type Size struct {
	// Values counts keys, scalars, blocks and lists, and Bytes their text.
	Values, Bytes int
}

// Spend takes a document's size off s, with its aliases written out. It stops and reports false when s is used up.
// With onlyAliases, what stands in the document itself is free.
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
