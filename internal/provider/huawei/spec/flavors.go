package spec

import (
	"regexp"
	"strings"

	"hawser.io/hawser/internal/setting"
)

// flavorInfix follows the layer in the API's name of a flavor, such as L4_flavor.elb.s1.small.
const flavorInfix = "_flavor.elb."

const consoleFlavorPattern = `elastic|(small|medium|large|extra[ -]large) +(ii?)`

var consoleFlavor = regexp.MustCompile(`^(?:` + consoleFlavorPattern + `)$`)

// flavorOf reads an id or a name of a layer's flavor. It turns the console's name into the API's, as the API reference pairs them.
func flavorOf(layer string) setting.Type[string] {
	return setting.Scalar("a flavor's id, or a name such as Small I, Medium II, Elastic or "+layer+flavorInfix+"s1.small", func(text string) (string, bool) {
		match := consoleFlavor.FindStringSubmatch(strings.ToLower(text))
		switch {
		case match == nil:
			return word.Parse(text)
		case match[0] == "elastic":
			return layer + flavorInfix + "pro.max", true
		case match[2] == "i":
			return layer + flavorInfix + "s1." + strings.ReplaceAll(match[1], " ", "-"), true
		}
		return layer + flavorInfix + "s2." + strings.ReplaceAll(match[1], " ", "-"), true
	}).WithPattern(`(?i)` + consoleFlavorPattern + `|` + wordPattern)
}

// flavor splits what a layer's own setting and elb.autocreate say into an id and a name.
func (p *parser) flavor(own, inAutocreate setting.Value[string]) (id, name setting.Value[string]) {
	if !strings.Contains(strings.ToLower(own.V), flavorInfix) {
		return own, inAutocreate
	}
	return setting.Value[string]{Key: own.Key, Source: setting.Builtin}, either(p, own, inAutocreate, strings.EqualFold)
}
