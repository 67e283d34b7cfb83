package api

import (
	"context"
	"net/netip"
)

// Instance is a virtual or bare-metal machine.
type Instance struct {
	ID                 string `json:"id"`
	Compartment        string `json:"compartmentId"`
	Name               string `json:"displayName"`
	State              string `json:"lifecycleState"`
	Region             string `json:"region"`
	AvailabilityDomain string `json:"availabilityDomain"`
	FaultDomain        string `json:"faultDomain"`
	Shape              string `json:"shape"`
	// Preemptible is nil for an instance on ordinary capacity.
	Preemptible *struct{} `json:"preemptibleInstanceConfig"`
}

// Key returns the OCID.
func (i Instance) Key() string { return i.ID }

// Attachment ties a VNIC to an instance.
type Attachment struct {
	Compartment        string `json:"compartmentId"`
	AvailabilityDomain string `json:"availabilityDomain"`
	Instance           string `json:"instanceId"`
	State              string `json:"lifecycleState"`
	Subnet             string `json:"subnetId"`
	VNIC               string `json:"vnicId"`
}

// VNIC is a network interface.
type VNIC struct {
	ID          string       `json:"id"`
	Compartment string       `json:"compartmentId"`
	Primary     bool         `json:"isPrimary"`
	Hostname    string       `json:"hostnameLabel"`
	PrivateIP   netip.Addr   `json:"privateIp"`
	PublicIP    netip.Addr   `json:"publicIp"`
	IPv6        []netip.Addr `json:"ipv6Addresses"`
	Groups      []string     `json:"nsgIds"`
}

// Key returns the OCID.
func (v VNIC) Key() string { return v.ID }

// SubnetAddress is a private IPv4 address or an IPv6 address.
type SubnetAddress struct {
	ID      string     `json:"id"`
	Address netip.Addr `json:"ipAddress"`
	VNIC    string     `json:"vnicId"`
	// Primary marks the IPv4 address that a VNIC was created with.
	Primary  bool   `json:"isPrimary"`
	Hostname string `json:"hostnameLabel"`
	// Lifetime is RESERVED or EPHEMERAL, and State is ASSIGNED or AVAILABLE.
	Lifetime string `json:"lifetime"`
	State    string `json:"ipState"`
}

// Instances lists a compartment's instances, including terminated ones.
func (c *Client) Instances(ctx context.Context, compartment string) ([]Instance, error) {
	return list[Instance](ctx, c, listInstances.in(compartment))
}

// Instance reads one instance.
func (c *Client) Instance(ctx context.Context, id string) (Instance, error) {
	return one[Instance](ctx, c, coreAPI.get("GetInstance", "instances", id), nil)
}

// Attachments lists a compartment's VNIC attachments, optionally for one instance.
func (c *Client) Attachments(ctx context.Context, compartment, instance string) ([]Attachment, error) {
	r := coreAPI.get("ListVnicAttachments", "vnicAttachments").in(compartment)
	if instance != "" {
		r.query.Set("instanceId", instance)
	}
	return list[Attachment](ctx, c, r)
}

// VNIC reads one VNIC. The API cannot list them.
func (c *Client) VNIC(ctx context.Context, id string) (VNIC, error) {
	return one[VNIC](ctx, c, coreAPI.get("GetVnic", "vnics", id), nil)
}

// PrivateIPs lists the IPv4 addresses of a subnet.
func (c *Client) PrivateIPs(ctx context.Context, subnet string) ([]SubnetAddress, error) {
	return list[SubnetAddress](ctx, c, coreAPI.get("ListPrivateIps", "privateIps").where("subnetId", subnet))
}

// IPv6s lists the IPv6 addresses of a subnet.
func (c *Client) IPv6s(ctx context.Context, subnet string) ([]SubnetAddress, error) {
	return list[SubnetAddress](ctx, c, coreAPI.get("ListIpv6s", "ipv6").where("subnetId", subnet))
}

// SubnetAddress finds one address of a subnet. It returns the zero value if the address is neither in use nor reserved.
func (c *Client) SubnetAddress(ctx context.Context, subnet string, address netip.Addr) (SubnetAddress, error) {
	r := coreAPI.get("ListPrivateIps", "privateIps")
	if address.Is6() {
		r = coreAPI.get("ListIpv6s", "ipv6")
	}
	found, err := list[SubnetAddress](ctx, c, r.where("subnetId", subnet).where("ipAddress", address.String()))
	for _, a := range found {
		if a.Address == address {
			return a, err
		}
	}
	return SubnetAddress{}, err
}
