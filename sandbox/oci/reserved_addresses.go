package oci

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
)

// ReservedAddress is a reserved private IP or a reserved IPv6. It stays in its subnet when its load balancer goes.
type ReservedAddress struct {
	Meta
	Address  netip.Addr
	SubnetID string
}

// AddReservedAddress reserves the next free address of a subnet's IPv4 or IPv6 range.
func (c *Cloud) AddReservedAddress(subnetID string, in netip.Prefix) (ReservedAddress, error) {
	return locked(c, func() (a ReservedAddress, err error) {
		subnet, err := c.subnets.need(subnetID)
		if err = cmp.Or(err, check(in == subnet.CIDR || slices.Contains(subnet.ipv6Ranges(), in), "%s is no range of the subnet.", in)); err != nil {
			return a, err
		}
		kind := "privateip"
		if in.Addr().Is6() {
			kind = "ipv6"
		}
		a = ReservedAddress{Meta: c.newMeta(kind, subnet.CompartmentID, kind, Available), SubnetID: subnetID}
		if a.Address, err = c.allocate(in, netip.Addr{}); err == nil {
			c.reservedAddresses.put(a, c.listLag)
		}
		return a, err
	})
}

// withReserved adds the reserved addresses to those of the VNICs, or puts them in their place.
func (c *Cloud) withReserved(ips []privateIP) []privateIP {
	for _, a := range c.reservedAddresses.all() {
		i := slices.IndexFunc(ips, func(ip privateIP) bool { return ip.Address == a.Address })
		if i < 0 {
			i = len(ips)
			ips = append(ips, privateIP{CompartmentID: a.CompartmentID, Name: a.Name, Created: a.Created, Address: a.Address, SubnetID: a.SubnetID})
			ips[i].IPState = Available
		}
		ips[i].ID, ips[i].Lifetime = a.ID, reserved
		if a.Address.Is6() {
			ips[i].State = Available
		}
	}
	return ips
}

// reservedIP returns the load balancer's reserved IP of one type of OCID, or the zero value.
func (lb Balancer) reservedIP(resourceType string) ReservedIP {
	return cmp.Or(where(lb.ReservedIPs, func(ip ReservedIP) bool { return typeOfID(ip.ID) == resourceType })...)
}

func typeOfID(id string) string {
	resourceType, _, _ := strings.Cut(strings.TrimPrefix(id, "ocid1."), ".")
	return resourceType
}

func (c *Cloud) reservedAddressOf(lb Balancer, resourceType string) netip.Addr {
	return c.reservedAddresses.rows[lb.reservedIP(resourceType).ID].Address
}

// checkReservedIP follows the SDK's models ReservedIp and ReservedIP. They allow one reserved IP of each type, and a
// private one on a public balancer only if that is an NLB.
func (c *Cloud) checkReservedIP(lb Balancer, wanted ReservedIP) error {
	resourceType := typeOfID(wanted.ID)
	if len(where(lb.ReservedIPs, func(ip ReservedIP) bool { return typeOfID(ip.ID) == resourceType })) > 1 {
		return invalid("A load balancer takes one reserved IP of the type %s.", resourceType)
	}
	if resourceType == "publicip" {
		ip, err := c.publicIPs.related(wanted.ID)
		return cmp.Or(err, check(!lb.Private && lb.hasIPv4(), "Only a public load balancer with IPv4 can have a reserved public IP."),
			check(ip.Lifetime == reserved && ip.State == Available, "%s is not an available reserved IP.", ip.ID))
	}
	a, err := c.reservedAddresses.related(wanted.ID)
	holders := where(c.balancers.all(), func(other Balancer) bool { return other.PrivateAddress == a.Address || other.IPv6Address == a.Address })
	return cmp.Or(err,
		check(a.SubnetID == lb.SubnetID, "%s is not in the subnet of the load balancer.", a.ID),
		check(len(holders) == 0, "%s is not an available reserved IP.", a.ID),
		check(a.Address.Is4() || lb.IPVersion != IPv4, "Only a load balancer with IPv6 can have a reserved IPv6."),
		check(a.Address.Is6() || lb.hasIPv4() && (lb.Private || lb.Kind == NLB), "This load balancer cannot have a reserved private IP."),
	)
}
