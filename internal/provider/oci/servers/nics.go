package servers

import (
	"context"
	"hash/crc32"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
)

const (
	// Each VNIC costs a call, so the cache age grows with their number, to keep to about one call a second.
	agePerVNIC, oldestVNIC = time.Second, 20 * time.Minute
	subnetAge              = 10 * time.Minute
	concurrentReads        = 32
)

// nic is an attachment with its VNIC, which is empty if it cannot be read.
type nic struct {
	api.Attachment
	vnic api.VNIC
	// readAt is set while vnic comes from an earlier read.
	readAt time.Time
}

// describe converts instances to servers. With cached, addresses come from a private subnet's listing or earlier reads.
func (s *Servers) describe(ctx context.Context, instances []api.Instance, attachments []api.Attachment, cached bool) ([]*cloud.Server, error) {
	byInstance, bySubnet := map[string][]*nic{}, map[string][]*nic{}
	for _, instance := range instances {
		byInstance[instance.ID] = nil
	}
	for _, a := range attachments {
		if _, listed := byInstance[a.Instance]; listed && a.State == "ATTACHED" && a.VNIC != "" {
			n := &nic{Attachment: a}
			byInstance[a.Instance], bySubnet[a.Subnet] = append(byInstance[a.Instance], n), append(bySubnet[a.Subnet], n)
		}
	}
	s.mu.Lock()
	for id := range bySubnet {
		if id != "" {
			s.attached.Insert(id)
		}
	}
	s.mu.Unlock()
	if home := s.config.LoadBalancer.Subnet1; s.config.VCN == "" && bySubnet[home] == nil {
		bySubnet[home] = nil
	}
	subnets := map[string]api.Subnet{}
	for id, nics := range bySubnet {
		subnet, err := s.subnet(ctx, id)
		subnets[id] = subnet
		if err == nil && cached && subnet.NoPublicIPs {
			// Only a VNIC itself says which of several is the primary one.
			err = s.listAddresses(ctx, subnet, slices.DeleteFunc(nics, func(n *nic) bool { return len(byInstance[n.Instance]) > 1 }))
		}
		if err != nil && !api.Hidden(err) {
			return nil, err
		}
	}
	all := slices.Concat(slices.Collect(maps.Values(byInstance))...)
	unread := slices.DeleteFunc(all, func(n *nic) bool { return n.vnic.ID != "" })
	if cached {
		unread = s.fillFromCache(ctx, unread, subnets)
	}
	if err := s.readVNICs(ctx, unread); err != nil {
		return nil, err
	}
	filter := s.config.AddressFilter
	inSubnets := func(nic cloud.NIC, _ netip.Addr) bool { return slices.Contains(filter.Subnets, nic.Subnet) }
	servers := make([]*cloud.Server, len(instances))
	for i, instance := range instances {
		servers[i] = s.convert(instance)
		attach(servers[i], byInstance[instance.ID], subnets)
		servers[i].Filtered = filter.Apply(servers[i].NICs, inSubnets)
	}
	return servers, nil
}

// subnet is empty for a VNIC in a VLAN.
func (s *Servers) subnet(ctx context.Context, id string) (api.Subnet, error) {
	if id == "" {
		return api.Subnet{}, nil
	}
	return s.Subnets.Get(ctx, id, time.Now().Add(-subnetAge))
}

// listAddresses fills in the VNICs of a private subnet. No listing is sure to show a public IP, which may be in any compartment.
func (s *Servers) listAddresses(ctx context.Context, subnet api.Subnet, nics []*nic) error {
	if len(nics) == 0 {
		return nil
	}
	addresses, err := s.client.PrivateIPs(ctx, subnet.ID)
	if err == nil && len(subnet.Ranges(true)) > 0 {
		var more []api.SubnetAddress
		more, err = s.client.IPv6s(ctx, subnet.ID)
		addresses = append(addresses, more...)
	}
	if err != nil {
		return err
	}
	vnics := map[string]api.VNIC{}
	for _, a := range addresses {
		vnic := vnics[a.VNIC]
		switch {
		case a.Address.Is6():
			vnic.IPv6 = append(vnic.IPv6, a.Address)
		case a.Primary:
			vnic.PrivateIP, vnic.Hostname = a.Address, a.Hostname
		}
		vnic.ID, vnic.Primary = a.VNIC, true
		vnics[a.VNIC] = vnic
	}
	for _, n := range nics {
		if vnic := vnics[n.VNIC]; vnic.PrivateIP.IsValid() || len(subnet.Ranges(false)) == 0 {
			n.vnic = vnic
		}
	}
	return nil
}

// fillFromCache fills in the VNICs from earlier reads. It returns those that are new, too old, or whose public IP has changed.
func (s *Servers) fillFromCache(ctx context.Context, nics []*nic, subnets map[string]api.Subnet) (unread []*nic) {
	maxAge := min(time.Duration(len(nics))*agePerVNIC, oldestVNIC)
	var public []*nic
	for _, n := range nics {
		vnic, readAt, known := s.VNICs.Of(n.VNIC).Peek()
		if !known || time.Since(readAt) > stagger(maxAge, n.VNIC) {
			unread = append(unread, n)
			continue
		}
		n.vnic, n.readAt = vnic, readAt
		if n.Subnet != "" && !subnets[n.Subnet].NoPublicIPs && vnic.PrivateIP.IsValid() {
			public = append(public, n)
		}
	}
	return append(unread, s.publicIPs.changed(ctx, public)...)
}

// stagger lengthens an age by up to half, so that VNICs do not all expire together and delay a listing.
func stagger(age time.Duration, id string) time.Duration {
	const steps = 1000
	return age + age/2/steps*time.Duration(crc32.ChecksumIEEE([]byte(id))%steps)
}

func (s *Servers) readVNICs(ctx context.Context, unread []*nic) error {
	notBefore := time.Now()
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(concurrentReads)
	for _, n := range unread {
		reads.Go(func() (err error) {
			n.vnic, err = s.VNICs.Get(ctx, n.VNIC, notBefore)
			// A VNIC that was detached just now, or is another team's, must not block the rest.
			return cloud.Ignore(err, cloud.Forbidden)
		})
	}
	return reads.Wait()
}

// attach gives the server all of its interfaces or none, since a Node would lose the addresses of one that is left out.
func attach(server *cloud.Server, nics []*nic, subnets map[string]api.Subnet) {
	if slices.ContainsFunc(nics, func(n *nic) bool { return n.vnic.ID == "" }) {
		return
	}
	for _, n := range nics {
		one := cloud.NIC{ID: n.VNIC, Network: subnets[n.Subnet].VCN, Subnet: n.Subnet, Primary: n.vnic.Primary}
		if n.vnic.PrivateIP.IsValid() {
			one.Fixed = []netip.Addr{n.vnic.PrivateIP}
		}
		one.Fixed = append(one.Fixed, slices.SortedFunc(slices.Values(n.vnic.IPv6), netip.Addr.Compare)...)
		if n.vnic.PublicIP.IsValid() {
			one.Floating = []netip.Addr{n.vnic.PublicIP}
		}
		server.NICs = append(server.NICs, one)
		if n.vnic.Hostname != "" {
			server.Hostnames = append(server.Hostnames, n.vnic.Hostname)
		}
		for _, ip := range n.vnic.IPv6 {
			// A Node's name cannot hold colons.
			server.Hostnames = append(server.Hostnames, strings.ReplaceAll(ip.String(), ":", "-"), strings.ReplaceAll(ip.StringExpanded(), ":", "-"))
		}
	}
	slices.SortFunc(server.NICs, func(a, b cloud.NIC) int {
		switch {
		case a.Primary == b.Primary:
			return strings.Compare(a.ID, b.ID)
		case a.Primary:
			return -1
		}
		return 1
	})
}
