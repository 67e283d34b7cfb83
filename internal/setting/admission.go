package setting

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Rule checks a Service's annotations in CEL, for an admission policy. It never refuses what the parsers accept.
type Rule struct {
	// Expression is true for a valid Service. Message is CEL too.
	Expression string `yaml:"expression"`
	Message    string `yaml:"messageExpression"`
}

const annotations = "object.metadata.annotations"

// Rules checks the keys, each value by itself, and [Table.Combinations]. The object must have annotations.
func (t *Table) Rules() []Rule {
	known := t.Keys()
	var rules []Rule
	var wild []string
	for _, ignored := range t.Ignored {
		prefix, isWild := strings.CutSuffix(ignored.Key, "*")
		match := "k == " + strconv.Quote(prefix)
		switch {
		case ignored.Key == "":
			continue
		case isWild:
			wild, match = append(wild, prefix), fmt.Sprintf("k.startsWith(%q)", prefix)
		default:
			known = append(known, ignored.Key)
		}
		if !ignored.Silent && !ignored.OtherCloud {
			message := ignored.Key + " has no effect: " + ignored.Why
			if ignored.Use != "" {
				message += "; use " + ignored.Use
			}
			rules = append(rules, Rule{fmt.Sprintf("!%s.exists(k, %s)", annotations, match), strconv.Quote(message)})
		}
	}
	unknown := fmt.Sprintf("%s.filter(k, %s.exists(p, k.lowerAscii().startsWith(p)) && !%s.exists(p, k.startsWith(p)) && !(k in %s))",
		annotations, celList(t.Prefixes), celList(wild), celList(known))
	rules = append(rules, Rule{unknown + ".size() == 0", unknown + `.join(", ") + ": unknown key; hawser check names the nearest known one"`})
	for _, s := range t.settings {
		for _, key := range s.keys() {
			rules = append(rules, s.rules(key)...)
		}
	}
	return append(rules, t.Combinations...)
}

func (s *declared) rules(key string) (rules []Rule) {
	value := fmt.Sprintf("%s[%q]", annotations, key)
	add := func(rule, remedy string) {
		if rule != "" {
			rules = append(rules, Rule{
				Expression: fmt.Sprintf("!(%q in %s) || %s", key, annotations, trimmed(value, rule)),
				Message:    fmt.Sprintf(`%q + %s.replace("\n", " ").replace("\r", " ") + %q`, key+"=", value, ": "+remedy),
			})
		}
	}
	add(s.rule, "use "+s.values)
	if s.refusesEmpty() {
		rules = append(rules, Rule{
			Expression: fmt.Sprintf(`!(%q in %s) || %s.trim() != ""`, key, annotations, value),
			Message:    strconv.Quote(key + " is empty; use " + s.values + ", or remove the key"),
		})
	}
	if len(s.fields) == 0 {
		return rules
	}
	// CEL cannot parse JSON, so fields are found by pattern. An escape could fool that, so a value with one passes.
	const escaped = `v.contains("\\") || `
	var names []string
	for _, f := range s.fields {
		names = append(names, strings.ToLower(f.Name))
		if f.rule != "" {
			members := fmt.Sprintf(`(?i)"%s"\s*:\s*("[^"]*|[^"\s,}\[{]*)`, f.Name)
			valid := trimmed(`m.substring(m.indexOf(":") + 1).replace('"', "")`, `v == "null" || `+f.rule)
			add(escaped+fmt.Sprintf("v.findAll(%q).all(m, %s)", members, valid), "as "+f.Name+", use "+f.Values)
		}
	}
	slices.Sort(names)
	add(escaped+fmt.Sprintf(`v.findAll(%q).all(m, m.split('"')[1].lowerAscii() in %s)`, `"[\w-]+"\s*:`, celList(names)),
		"use only the fields "+strings.Join(names, ", "))
	return rules
}

// trimmed returns an expression that binds the trimmed text to v, and applies the rule unless v is empty.
func trimmed(text, rule string) string {
	return fmt.Sprintf(`[%s.trim()].all(v, v == "" || %s)`, text, rule)
}

func matches(expression string) string {
	return fmt.Sprintf("v.matches(%q)", `^(?:`+expression+`)$`)
}

func oneOf(words ...string) string { return "v.lowerAscii() in " + strings.ToLower(celList(words)) }

func celList(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = strconv.Quote(item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
