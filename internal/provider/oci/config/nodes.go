package config

import (
	"go.yaml.in/yaml/v3"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cloudconfig"
)

// nodesSection is Hawser's own. Oracle's controller ignores unknown keys.
const nodesSection = "nodes"

var filterKeys = cloudconfig.FilterKeys{Subnets: "internalIPSubnets", CIDRs: "internalIPCIDRs", Families: "internalIPFamilies"}

func (s *source) addressFilter() cloud.AddressFilter {
	subnets := s.list(join(nodesSection, filterKeys.Subnets))
	for _, id := range subnets.Items {
		s.ocid(value{place: subnets.Place, text: id}, "subnet")
	}
	return s.AddressFilter(subnets, s.list(join(nodesSection, filterKeys.CIDRs)), s.list(join(nodesSection, filterKeys.Families)))
}

func (s *source) list(path string) cloudconfig.List {
	v := s.get(path)
	list := cloudconfig.List{Place: v.place}
	for _, item := range v.items() {
		if item.nested() {
			s.invalid(item, "a list of plain values, with quotes around one that ends in a colon")
		}
		list.Items = append(list.Items, cloudconfig.SplitList(item.text)...)
	}
	return list
}

func holdsFilterKey(block *yaml.Node) bool {
	for _, child := range resolve(block).Content {
		if _, resembles := filterKeys.Resembles(child.Value); resembles {
			return true
		}
	}
	return false
}
