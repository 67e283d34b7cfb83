package spec

import "hawser.io/hawser/internal/setting"

const groupNodes = "Node addresses"

var (
	networkNames   = setting.List(setting.Pattern("a VPC id or a network name", `.{1,255}`))
	publicNetworks = declare(groupNodes, networkNames, setting.Info{
		Field: "networkingOption.public-network-name",
		Doc:   "Fixed addresses in these networks become ExternalIP. A network is a key of the server's `addresses`, in practice a VPC id.",
	})
	internalNetworks = declare(groupNodes, networkNames, setting.Info{
		Field: "networkingOption.internal-network-name",
		Doc:   "When set, fixed addresses in other networks are left out.",
	})
)

// Networks returns the ConfigMap's rules for Node addresses.
func Networks(defaults *setting.Defaults) (public, internal []string) {
	r := Table.Reader(nil, defaults)
	return publicNetworks.Read(r).V, internalNetworks.Read(r).V
}
