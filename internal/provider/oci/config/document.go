package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"hawser.io/hawser/internal/cloudapi/cloudconfig"
	"hawser.io/hawser/internal/setting"
	"hawser.io/hawser/internal/setting/textfile"
)

// sections holds each block's keys by path. It includes those of Oracle's storage drivers, which often share the file.
var sections = map[string][]string{
	"": {
		"auth", "useInstancePrincipals", "useWorkloadIdentity", "compartment", "vcn", "regionKey", "metadataURL",
		"loadBalancer", nodesSection, "tags", "rateLimiter", "metrics",
	},
	"auth": {"region", "tenancy", "user", "key", "fingerprint", "passphrase", "key_passphrase", "useInstancePrincipals", "compartment", "regionKey"},
	"loadBalancer": {
		"disabled", "subnet1", "subnet2", "securityListManagementMode", "nlbSecurityListManagementMode",
		"disableSecurityListManagement", "securityLists", "sharedSecretNamespaces", "existingResourceNamespaces",
	},
	nodesSection:        filterKeys.All(),
	"tags":              {"loadBalancer", "common", "blockVolume", "fss", "lustre"},
	"tags.loadBalancer": {"freeform", "defined"},
}

// source is a decoded file. Its methods validate values and collect the errors.
type source struct {
	cloudconfig.Notes
	// values is keyed by path.
	values map[string]value
}

// maxValues bounds the work that YAML aliases can cause.
const maxValues = 2000

const syntaxHelp = `write "key: value" with a space after the colon, indent with spaces and not tabs, ` +
	`indent every line of the PEM below "key: |", and put a passphrase in single quotes`

var (
	faultLine = regexp.MustCompile(`^yaml: line (\d+):`)
	// cliConfig matches ~/.oci/config, which the console offers for download with a new API key.
	cliConfig = regexp.MustCompile(`(?m)^\s*(tenancy|user)\s*=\s*ocid`)
)

func decode(data []byte) (*source, error) {
	text, err := cloudconfig.Text(data)
	if err != nil {
		return nil, err
	}
	if cliConfig.MatchString(text) {
		return nil, errors.New(`it is a configuration of the OCI CLI: write YAML, with region, tenancy, user, fingerprint and key under "auth:"`)
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		if strings.Contains("\n"+text, "\n```") {
			return nil, errors.New("it holds a Markdown fence: remove the lines that start with backticks")
		}
		// The decoder's own message may quote the file.
		if at := faultLine.FindStringSubmatch(err.Error()); at != nil {
			return nil, fmt.Errorf("it is not valid YAML at or below line %s: %s", at[1], syntaxHelp)
		}
		return nil, errors.New("it is not valid YAML: " + syntaxHelp)
	}
	if limit := (textfile.Size{Values: maxValues, Bytes: 2 * cloudconfig.MaxSize}); !limit.Spend(&document, false) {
		return nil, fmt.Errorf("with its aliases written out, it has more than %d keys and values, or more than %d KiB; check that this is the right file",
			maxValues, 2*cloudconfig.MaxSize>>10)
	}
	s := &source{values: map[string]value{}}
	if len(document.Content) > 0 {
		s.readSection("", newValue("the file", document.Content[0]))
	}
	return s, nil
}

var separators = strings.NewReplacer("_", "", "-", "")

func sameKey(a, b string) bool {
	return strings.EqualFold(separators.Replace(a), separators.Replace(b))
}

func join(section, key string) string { return strings.TrimPrefix(section+"."+key, ".") }

func (s *source) readSection(section string, block value) {
	for _, m := range s.members(block) {
		i := slices.IndexFunc(sections[section], func(known string) bool { return sameKey(known, m.key.Value) })
		if i < 0 {
			s.unknown(section, m)
			continue
		}
		path := join(section, sections[section][i])
		v := newValue(fmt.Sprintf("line %d: %s", m.key.Line, path), m.value)
		if earlier, twice := s.values[path]; twice && !earlier.inherited && sections[path] == nil {
			s.Warn("%s is ignored: line %d sets it again", earlier.place, m.key.Line)
		}
		v.inherited = m.inherited
		s.values[path] = v
		if sections[path] != nil {
			s.readSection(path, v)
		}
	}
}

var keyShape = regexp.MustCompile(`^[\w.-]+$`)

func (s *source) unknown(section string, m member) {
	name := m.key.Value
	nearest, distance := nearestKey(section, name)
	filterKey, resemblesFilter := filterKeys.Resembles(name)
	if resemblesFilter {
		nearest = join(nodesSection, filterKey)
	}
	shown := cloudconfig.Quote(name)
	switch {
	case distance <= 2, resemblesFilter:
		// Long keys look like credentials to Quote.
		shown = fmt.Sprintf("%q", name)
	case !keyShape.MatchString(name), !newValue("", m.value).filled():
		// This may be the rest of a passphrase, cut off at a comma or a line break.
		shown = cloudconfig.NotShown
	}
	if section == nodesSection || resemblesFilter || holdsFilterKey(m.value) {
		s.Refuse("line %d: the key %s is unknown in this place: correct or remove it; the nearest known key is %s", m.key.Line, shown, nearest)
		return
	}
	s.Warn("line %d: the unknown key %s is ignored, and the nearest known key is %s", m.key.Line, shown, nearest)
}

// nearestKey also looks in the other blocks, since wrong indentation is as common as wrong spelling.
func nearestKey(section, name string) (path string, distance int) {
	key, distance := setting.Nearest(name, sections[section])
	path = join(section, key)
	for _, other := range []string{"", "auth", "loadBalancer"} {
		if key, d := setting.Nearest(name, sections[other]); d < distance && d <= 2 {
			path, distance = join(other, key), d
		}
	}
	return path, distance
}

type member struct {
	key, value *yaml.Node
	// inherited is set for a member merged with "<<".
	inherited bool
}

// members lists a block's keys, inherited ones first. Of two with the same name, the later one wins.
func (s *source) members(block value) []member {
	if !block.filled() {
		return nil
	}
	if block.node.Kind != yaml.MappingNode {
		s.Refuse(`%s must hold lines of the form "key: value"`, block.place)
		return nil
	}
	var inherited, own []member
	for pair := range slices.Chunk(block.node.Content, 2) {
		if pair[0].Tag == "!!merge" {
			inherited = append(inherited, s.merged(pair)...)
		} else {
			own = append(own, member{key: pair[0], value: pair[1]})
		}
	}
	return append(inherited, own...)
}

// merged expands a "<<" with the YAML library. The block's own keys are not passed in, because the library refuses duplicates
// and Oracle's controller does not.
func (s *source) merged(pair []*yaml.Node) (members []member) {
	var values map[string]yaml.Node
	if (&yaml.Node{Kind: yaml.MappingNode, Content: pair}).Decode(&values) != nil {
		s.Refuse(`line %d: "<<" must be followed by a block, or a list of blocks, in which no key is repeated`, pair[0].Line)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := values[name]
		members = append(members, member{key: &yaml.Node{Value: name, Line: value.Line}, value: &value, inherited: true})
	}
	return members
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Alias != nil {
		return node.Alias
	}
	return node
}
