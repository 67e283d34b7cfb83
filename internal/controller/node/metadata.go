package node

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"hawser.io/hawser/internal/cloud"
)

// SetNetworks takes network ids. Fixed addresses in a public network become ExternalIPs. If internal
// is not empty, those in a network that neither list names are left out. It may be called at any
// time, and Nodes follow at their next refresh.
func (n *Nodes) SetNetworks(public, internal []string) {
	n.networks.Store(&networks{public: slices.Clone(public), internal: slices.Clone(internal)})
	n.networksUnknown.Store(false)
}

// HoldAddresses leaves initialised Nodes the addresses that they have, until the next SetNetworks.
// It is for a time in which the networks are unknown. New Nodes are still initialised.
func (n *Nodes) HoldAddresses() { n.networksUnknown.Store(true) }

func (n *Nodes) metadataOf(node *corev1.Node, server *cloud.Server) *cloudprovider.InstanceMetadata {
	labels, _ := n.labelsOf(node, server)
	return &cloudprovider.InstanceMetadata{
		AdditionalLabels: labels,
		ProviderID:       cmp.Or(node.Spec.ProviderID, n.inventory.ProviderID(server)),
		InstanceType:     labelValue(server.Type),
		Zone:             labelValue(server.Zone),
		Region:           labelValue(server.Region),
		NodeAddresses:    addressesOf(node, server, *n.networks.Load()),
	}
}

// checkAddresses returns the reason why a new Node cannot get its addresses from this server.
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
