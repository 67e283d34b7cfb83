package node

import (
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"
	nodehelpers "k8s.io/cloud-provider/node/helpers"

	"hawser.io/hawser/internal/cloud"
)

// networks holds the ids of the virtual networks whose fixed addresses get special treatment.
type networks struct {
	// Addresses in public become ExternalIPs.
	public []string
	// Unless internal is empty, addresses in neither list are dropped.
	internal []string
}

// SetNetworks sets the public and internal networks, by id. Nodes follow at their next refresh.
func (n *Nodes) SetNetworks(public, internal []string) {
	n.networks.Store(&networks{public: slices.Clone(public), internal: slices.Clone(internal)})
	n.networksUnknown.Store(false)
}

// HoldAddresses freezes the addresses of initialised Nodes until the next SetNetworks, for when the networks are
// unknown. New Nodes are still initialised.
func (n *Nodes) HoldAddresses() { n.networksUnknown.Store(true) }

func (n *Nodes) checkAddresses(node *corev1.Node, server *cloud.Server) error {
	nets := *n.networks.Load()
	if _, err := internalIPsOf(node, server, nets); err != nil {
		return err
	}
	if len(addressesOf(node, server, nets)) == 0 {
		return fmt.Errorf("%w: server %s reports none, or internal-network-name leaves them all out", errNoAddress, server.ID)
	}
	return nil
}

// addressesOf lists each address once: the kubelet's --node-ip, then fixed and then floating
// addresses in the order of the NICs, then the kubelet's hostname.
func addressesOf(node *corev1.Node, server *cloud.Server, nets networks) []corev1.NodeAddress {
	var addresses []corev1.NodeAddress
	var seen []netip.Addr
	add := func(kind corev1.NodeAddressType, ips []netip.Addr) {
		for _, ip := range ips {
			if !slices.Contains(seen, ip) {
				seen = append(seen, ip)
				addresses = append(addresses, corev1.NodeAddress{Type: kind, Address: ip.String()})
			}
		}
	}
	// The framework refuses a Node whose --node-ip is not listed, and the cloud knows no VLAN address.
	add(corev1.NodeInternalIP, cloud.NodeOf(node).NodeIPs)
	// syncMetadata and checkAddresses report the error.
	internal, _ := internalIPsOf(node, server, nets)
	add(corev1.NodeInternalIP, internal)
	for _, nic := range server.NICs {
		if slices.Contains(nets.public, nic.Network) {
			add(corev1.NodeExternalIP, nic.Fixed)
		}
		add(corev1.NodeExternalIP, nic.Floating)
	}
	// An empty list leaves the Node's addresses as they are, where a lone hostname would wipe them.
	if len(addresses) == 0 {
		return nil
	}
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeHostName && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// internalIPsOf returns the fixed addresses that pass both the networks and the cloud-config's filter. If the filter
// leaves none, it returns an error, and the addresses that an initialised Node is left with.
func internalIPsOf(node *corev1.Node, server *cloud.Server, nets networks) ([]netip.Addr, error) {
	var candidates []netip.Addr
	for _, nic := range server.NICs {
		if !slices.Contains(nets.public, nic.Network) && (len(nets.internal) == 0 || slices.Contains(nets.internal, nic.Network)) {
			candidates = append(candidates, nic.Fixed...)
		}
	}
	if server.Filtered == nil || len(candidates) == 0 {
		return candidates, nil
	}
	reported := cloud.NodeOf(node)
	allowed := intersect(server.Filtered.Allowed, candidates)
	if len(allowed) > 0 || len(reported.NodeIPs) > 0 {
		return allowed, nil
	}
	err := fmt.Errorf("%w: the cloud-config's filter (%s) allows none of %v of server %s; correct it, or give the kubelet --node-ip",
		errNoAddress, server.Filtered.Description, candidates, server.ID)
	if kept := intersect(reported.InternalIPs, candidates); len(kept) > 0 {
		return kept, err
	}
	return candidates, err
}

// intersect keeps the order of ips.
func intersect(ips, others []netip.Addr) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(ips), func(ip netip.Addr) bool { return !slices.Contains(others, ip) })
}

// hasAddresses reports whether the Node shows what the framework would make of these addresses. The
// framework's own comparison sees a change whenever two addresses have one type, and would then
// patch every dual-stack or multi-NIC Node at every refresh.
func hasAddresses(node *corev1.Node, addresses []corev1.NodeAddress) bool {
	if nodeIP, ok := node.Annotations[cloudproviderapi.AnnotationAlphaProvidedIPAddr]; ok {
		selected, err := nodehelpers.GetNodeAddressesFromNodeIP(nodeIP, addresses)
		return err == nil && slices.Equal(node.Status.Addresses, selected)
	}
	return slices.Equal(node.Status.Addresses, addresses)
}
