package setting

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Severity says whether a finding stops a change.
type Severity string

// The severities of findings.
const (
	Warning Severity = "warning"
	Error   Severity = "error"
)

// Finding is one problem with one setting.
type Finding struct {
	Severity Severity `json:"severity"`
	// Key is the annotation or field, followed by the path inside it if its value is JSON.
	Key   string `json:"key"`
	Value string `json:"value"`
	// Message gives the cause and the remedy.
	Message string `json:"message"`
}

func (f Finding) String() string {
	if f.Key == "" {
		return f.Message
	}
	if f.Value == "" {
		return f.Key + ": " + f.Message
	}
	return fmt.Sprintf("%s=%q: %s", f.Key, f.Value, f.Message)
}

// HasError reports whether any finding is an error.
func HasError(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity == Error })
}

// truncate limits the findings, since each becomes an event. It drops warnings first.
func truncate(findings []Finding) []Finding {
	const most = 50
	if len(findings) <= most {
		return findings
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return strings.Compare(string(a.Severity), string(b.Severity)) })
	rest := finding(findings[most].Severity, "", "", "and %d more findings, which show once these are mended", len(findings)-most)
	return append(findings[:most], rest)
}

func finding(severity Severity, key, value, format string, args ...any) Finding {
	const shown = 80
	if runes := []rune(value); len(runes) > shown {
		value = string(runes[:shown]) + "..."
	}
	return Finding{Severity: severity, Key: key, Value: value, Message: fmt.Sprintf(format, args...)}
}

func invalid(text, format string, args ...any) []Finding {
	return []Finding{finding(Error, "", text, format, args...)}
}

func under(key string, findings []Finding) []Finding {
	for i, f := range findings {
		switch {
		case f.Key == "":
			findings[i].Key = key
		case strings.HasPrefix(f.Key, "["):
			findings[i].Key = key + f.Key
		default:
			findings[i].Key = key + "." + f.Key
		}
	}
	return findings
}

// Nearest returns the known word that is closest to word, and how many edits apart they are.
func Nearest(word string, known []string) (best string, distance int) {
	const longestKey = 320 // Kubernetes allows no longer one, and the comparison is quadratic.
	word = strings.ToLower(word[:min(len(word), longestKey)])
	for _, candidate := range known {
		if d := levenshtein.ComputeDistance(word, strings.ToLower(candidate)); best == "" || d < distance {
			best, distance = candidate, d
		}
	}
	return best, distance
}
