package config

import (
	"regexp"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cloudconfig"
)

// nodesSection is Hawser's own. cloud-provider-huaweicloud ignores unknown sections.
const nodesSection = "Nodes"

var (
	filterKeys = cloudconfig.FilterKeys{Subnets: "internal-ip-subnets", CIDRs: "internal-ip-cidrs", Families: "internal-ip-families"}
	uuidShape  = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

func (s *source) addressFilter() cloud.AddressFilter {
	list := func(v *value) cloudconfig.List { return cloudconfig.List{Place: s.place(v), Items: v.list()} }
	subnets := list(&s.Nodes.Subnets)
	for i, id := range subnets.Items {
		subnets.Items[i] = strings.ToLower(id)
		if !uuidShape.MatchString(subnets.Items[i]) {
			s.Invalid(subnets.Place, cloudconfig.Quote(id), "the ids of subnets, separated by commas; ranges go in "+filterKeys.CIDRs)
		}
	}
	return s.AddressFilter(subnets, list(&s.Nodes.CIDRs), list(&s.Nodes.Families))
}

// refuseFilterTypo refuses a key that looks like a misspelt address filter, and reports whether it did.
func (s *source) refuseFilterTypo(line int, section, key, text string) bool {
	nearest, resembles := filterKeys.Resembles(key)
	shown := quoteKey(key, text)
	switch {
	case resembles:
		shown = `"` + key + `"`
	case section != nodesSection:
		return false
	}
	s.Refuse("line %d: the key %s is unknown in this section: correct or remove it; the nearest known key is %s under [%s]",
		line, shown, nearest, nodesSection)
	return true
}
