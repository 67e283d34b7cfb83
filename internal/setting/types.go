package setting

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Type parses the text of a setting.
type Type[T any] struct {
	// Values describes what is accepted, for messages and the reference page.
	Values string
	// parse overwrites only what the text mentions, so that one JSON object can be merged into another.
	parse  func(text string, into *T) []Finding
	fields []FieldDoc
	// rule is a CEL expression that holds for every text v which parse accepts. It may be empty.
	rule string
}

// Scalar is a type for a single value. values completes the remedy "use ...".
func Scalar[T any](values string, parse func(text string) (T, bool)) Type[T] {
	return Type[T]{Values: values, parse: func(text string, into *T) []Finding {
		value, ok := parse(text)
		if !ok {
			return invalid(text, "use %s", values)
		}
		*into = value
		return nil
	}}
}

// Parse reads a value from elsewhere, such as a cloud-config.
func (t Type[T]) Parse(text string) (value T, ok bool) {
	findings := t.parse(text, &value)
	return value, !HasError(findings)
}

// WithPattern sets, for the admission policy, a regular expression that every accepted text matches in full.
func (t Type[T]) WithPattern(expression string) Type[T] { return t.withRule(matches(expression)) }

func (t Type[T]) withRule(rule string) Type[T] {
	t.rule = rule
	return t
}

// Or replaces an invalid value with the fallback, and warns. It is for settings that have always behaved so.
func (t Type[T]) Or(fallback T, meaning string) Type[T] {
	strict := t.parse
	t.parse = func(text string, into *T) []Finding {
		if strict(text, into) == nil {
			return nil
		}
		*into = fallback
		return []Finding{finding(Warning, "", text, "taken as %s; use %s", meaning, t.Values)}
	}
	return t
}

// Choice is one spelling of an enumerated value.
type Choice[T any] struct {
	Text  string
	Value T
}

// Choices accepts the given spellings in any letter case.
func Choices[T any](choices ...Choice[T]) Type[T] {
	texts := make([]string, len(choices))
	for i, c := range choices {
		texts[i] = c.Text
	}
	return Scalar(either(texts), func(text string) (value T, ok bool) {
		i := slices.IndexFunc(texts, func(t string) bool { return strings.EqualFold(t, text) })
		if i < 0 {
			return value, false
		}
		return choices[i].Value, true
	}).withRule(oneOf(texts...))
}

// Enum accepts the given values in any letter case.
func Enum[T ~string](values ...T) Type[T] {
	choices := make([]Choice[T], len(values))
	for i, v := range values {
		choices[i] = Choice[T]{string(v), v}
	}
	return Choices(choices...)
}

func either(words []string) string {
	if len(words) == 1 {
		return words[0]
	}
	return strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
}

var yes, no = []string{"true", "on", "yes", "1"}, []string{"false", "off", "no", "0"}

func boolean(values string) Type[bool] {
	return Scalar(values, func(text string) (value, ok bool) {
		value = slices.Contains(yes, strings.ToLower(text))
		return value, value || slices.Contains(no, strings.ToLower(text))
	}).withRule(oneOf(slices.Concat(yes, no)...))
}

const anyAddress = `((25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(25[0-5]|2[0-4]\d|1?\d?\d)|[0-9A-Fa-f]*:[0-9A-Fa-f:.]+(%.+)?`

var (
	// Bool also accepts on, off, yes, no, 1 and 0.
	Bool = boolean("true or false")
	// OnOff is Bool, documented as on or off.
	OnOff = boolean("on or off")
	// Address is an IPv4 or IPv6 address.
	Address = Scalar("an IP address", func(text string) (netip.Addr, bool) {
		addr, err := netip.ParseAddr(text)
		return addr.Unmap(), err == nil && addr.Zone() == ""
	}).WithPattern(anyAddress)
	// Range is a CIDR range or a single address.
	Range = Scalar("a CIDR range such as 198.51.100.0/24", func(text string) (netip.Prefix, bool) {
		if addr, err := netip.ParseAddr(text); err == nil {
			return netip.PrefixFrom(addr, addr.BitLen()), true
		}
		prefix, err := netip.ParsePrefix(text)
		return prefix.Masked(), err == nil
	}).WithPattern(`(` + anyAddress + `)(/\d{1,3})?`)
)

// Int accepts a whole number within the bounds.
func Int(low, high int) Type[int] {
	return Scalar(fmt.Sprintf("a whole number from %d to %d", low, high), func(text string) (int, bool) {
		n, err := strconv.Atoi(text)
		return n, err == nil && low <= n && n <= high
	}).withRule(fmt.Sprintf("%s && int(v) >= %d && int(v) <= %d", matches(`[+-]?0*\d{1,9}`), low, high))
}

// IntOrZero is Int for settings in which 0 means "not set".
func IntOrZero(low, high int) Type[int] {
	t := Int(low, high)
	bounded := t.parse
	t.parse = func(text string, into *int) []Finding {
		if text == "0" {
			return nil
		}
		return bounded(text, into)
	}
	return t.withRule(`v == "0" || ` + t.rule)
}

// Pattern accepts text that the regular expression matches in full.
func Pattern(values, expression string) Type[string] {
	// A counted repeat compiles to a large program, and most settings are never given.
	re := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + expression + `)$`) })
	return Scalar(values, func(text string) (string, bool) { return text, re().MatchString(text) }).WithPattern(expression)
}

// Optional keeps "not given" apart from the zero value, for the fields of an object.
func Optional[T any](t Type[T]) Type[*T] {
	return Type[*T]{Values: t.Values, rule: t.rule, parse: func(text string, into **T) []Finding {
		*into = new(T)
		return t.parse(text, *into)
	}}
}

// List accepts a JSON array, or items separated by commas or semicolons. It drops empty items.
func List[T any](item Type[T]) Type[[]T] {
	var rule string
	if item.fields != nil {
		rule = matches(`(?s)\[.*\]|null`)
	} else if item.rule != "" {
		rule = fmt.Sprintf(`v.startsWith("[") || v.findAll("[^,;\n]+").all(item, %s)`, trimmed("item", item.rule))
	}
	return Type[[]T]{Values: "a list, each item " + item.Values, fields: item.fields, rule: rule, parse: func(text string, into *[]T) []Finding {
		texts := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ';' || r == '\n' })
		isJSON := strings.HasPrefix(text, "[") || item.fields != nil
		if isJSON {
			var err error
			texts, err = jsonItems(text)
			if err != nil {
				return invalid(text, "%v", err)
			}
		}
		var findings []Finding
		*into = nil
		for i, text := range texts {
			text = strings.TrimSpace(text)
			if text == "" {
				continue
			}
			var value T
			found := item.parse(text, &value)
			if isJSON {
				found = under(fmt.Sprintf("[%d]", i), found)
			}
			findings = append(findings, found...)
			*into = append(*into, value)
		}
		return findings
	}}
}
