package inventory

import (
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
)

// cloudSchemes begin the providerIDs that the controllers of clouds and hypervisors write.
var cloudSchemes = []string{
	"alicloud", "aws", "azure", "civo", "cloudscale", "cloudstack", "digitalocean", "eks-hybrid", "equinixmetal",
	"exoscale", "gce", "harvester", "hcloud", "hrobot", "huaweicloud", "ibm", "ibmpowervs", "ionos", "kubevirt", "linode",
	"metal3", "nutanix", "oci", "openstack", "ovirt", "packet", "proxmox", "qcloud", "scaleway", "tencentcloud",
	"tinkerbell", "upcloud", "volcengine", "vsphere", "vultr", "yandex",
}

// Outside reports whether the Node is outside this cloud, by its label or by another cloud's providerID.
// Such a Node is never matched, deleted, routed or put in a group.
func (inv *Inventory) Outside(node cloud.Node) bool {
	if node.Unmanaged() {
		return true
	}
	// A mistyped value must not get an on-premises machine matched to a server.
	if node.BadManagedLabel() && unrecorded(node) && !inv.Understands(node.ProviderID) {
		return true
	}
	scheme, _, found := strings.Cut(node.ProviderID, "://")
	scheme = strings.ToLower(scheme)
	return found && slices.Contains(cloudSchemes, scheme) && !inv.isOwnScheme(scheme) && !inv.Understands(node.ProviderID)
}

func (inv *Inventory) isOwnScheme(scheme string) bool {
	servers, ok := inv.servers.(interface{ ProviderIDSchemes() []string })
	return ok && slices.Contains(servers.ProviderIDSchemes(), scheme)
}
