package oci

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
)

// The states of an instance that tests need most.
const (
	Running     = "RUNNING"
	Stopping    = "STOPPING"
	Stopped     = "STOPPED"
	Terminating = "TERMINATING"
	Terminated  = "TERMINATED"
)

var instanceStates = []string{"PROVISIONING", "STARTING", Running, Stopping, Stopped, "MOVING", "CREATING_IMAGE", Terminating, Terminated}

// Instance is a compute instance.
type Instance struct {
	Meta
	AvailabilityDomain string `api:"availabilityDomain"`
	FaultDomain        string `api:"faultDomain"`
	Shape              string `api:"shape"`
	Region             string `api:"region"`
	// Preemptible is nil for an instance on ordinary capacity.
	Preemptible *Preemption `api:"preemptibleInstanceConfig,omit"`
	// VNICs has the primary one first, whose addresses the next three repeat.
	VNICs                               []VNIC
	Address, IPv6Address, PublicAddress netip.Addr
}

// Preemption says what happens to a preemptible instance when the cloud takes its capacity back.
type Preemption struct {
	Action struct {
		Type string `api:"type"`
	} `api:"preemptionAction"`
}

// VNIC is a network interface. It is in its subnet's compartment.
type VNIC struct {
	Meta
	AvailabilityDomain string       `api:"availabilityDomain"`
	SubnetID           string       `api:"subnetId"`
	Primary            bool         `api:"isPrimary"`
	Address            netip.Addr   `api:"privateIp,omit"`
	PublicAddress      netip.Addr   `api:"publicIp,omit"`
	IPv6Addresses      []netip.Addr `api:"ipv6Addresses"`
	HostnameLabel      string       `api:"hostnameLabel,omit"`
	NSGIDs             []string     `api:"nsgIds"`
	SecondaryAddresses []netip.Addr
}

// InstanceSpec describes an instance to add. Only Name is needed.
type InstanceSpec struct {
	Name string
	// ID is made up, and CompartmentID the default one, unless set.
	ID, CompartmentID string
	// AvailabilityDomain, with or without its prefix, is the first unless set. FaultDomain is FAULT-DOMAIN-1, and
	// Shape VM.Standard.E4.Flex.
	AvailabilityDomain, FaultDomain, Shape string
	// Region is the cloud's unless set. In the two oldest real regions it is the short key.
	Region string
	// Preemptible launches it on preemptible capacity, which cannot be changed later.
	Preemptible bool
	// VNICSpec describes the primary VNIC.
	VNICSpec
	SecondaryVNICs []VNICSpec
}

// VNICSpec describes a VNIC. The zero value takes the next address of the node subnet.
type VNICSpec struct {
	SubnetID string
	Address  netip.Addr
	IPv6     bool
	// PublicIP assigns an ephemeral public address, and ReservedIP a new reserved one.
	PublicIP, ReservedIP bool
	// SecondaryIPs is the number of further private addresses.
	SecondaryIPs  int
	HostnameLabel string
	NSGIDs        []string
	Tags          map[string]string
}

// AddInstance adds a running instance.
func (c *Cloud) AddInstance(spec InstanceSpec) (Instance, error) {
	return locked(c, func() (Instance, error) {
		domain, err := c.availabilityDomain(cmp.Or(spec.AvailabilityDomain, c.Zones()[0]))
		i := Instance{
			Meta: c.newMeta("instance", spec.CompartmentID, spec.Name, Running), AvailabilityDomain: domain,
			FaultDomain: cmp.Or(spec.FaultDomain, "FAULT-DOMAIN-1"), Shape: cmp.Or(spec.Shape, "VM.Standard.E4.Flex"), Region: cmp.Or(spec.Region, c.opts.Region),
		}
		i.ID = cmp.Or(spec.ID, i.ID)
		if spec.Preemptible {
			i.Preemptible = &Preemption{}
			i.Preemptible.Action.Type = "TERMINATE"
		}
		_, taken := c.instances.rows[i.ID]
		if err = cmp.Or(err, check(spec.Name != "", "An instance needs a name."),
			check(!taken, "The id %s is taken.", i.ID), c.checkCompartment(i.CompartmentID)); err != nil {
			return Instance{}, err
		}
		var public []PublicIP
		for _, wanted := range append([]VNICSpec{spec.VNICSpec}, spec.SecondaryVNICs...) {
			vnic, ip, err := c.newVNIC(i, wanted)
			if err != nil {
				return Instance{}, err
			}
			i.VNICs, public = append(i.VNICs, vnic), append(public, ip)
		}
		for n, ip := range public {
			if ip.ID != "" {
				c.assign(ip, i.VNICs[n])
			}
		}
		primary := i.VNICs[0]
		i.Address, i.PublicAddress, i.IPv6Address = primary.Address, primary.PublicAddress, cmp.Or(primary.IPv6Addresses...)
		c.instances.put(i, c.listLag)
		c.enforceRulesOn(i)
		return copyOf(i), nil
	})
}

// newVNIC stores nothing. The public IP is zero if the VNIC has none.
func (c *Cloud) newVNIC(of Instance, spec VNICSpec) (vnic VNIC, public PublicIP, err error) {
	subnet, err := c.subnets.related(cmp.Or(spec.SubnetID, c.nodeSubnet.ID))
	isPublic := spec.PublicIP || spec.ReservedIP
	if err = cmp.Or(err, c.checkGroups(spec.NSGIDs, subnet.VCNID), check(!isPublic || !subnet.Private, "Subnet %s is private.", subnet.Name),
		check(cmp.Or(subnet.AvailabilityDomain, of.AvailabilityDomain) == of.AvailabilityDomain, "Subnet %s is in another availability domain.", subnet.Name),
	); err != nil {
		return vnic, public, err
	}
	vnic = VNIC{
		Meta: c.newMeta("vnic", subnet.CompartmentID, fmt.Sprint(of.Name, "-", len(of.VNICs)), Available), AvailabilityDomain: of.AvailabilityDomain,
		SubnetID: subnet.ID, Primary: len(of.VNICs) == 0, HostnameLabel: spec.HostnameLabel, NSGIDs: slices.Clone(spec.NSGIDs),
	}
	vnic.Tags = maps.Clone(spec.Tags)
	take := func(in netip.Prefix, wanted netip.Addr) netip.Addr {
		addr, failure := c.allocateIn(subnet, in, wanted)
		err = cmp.Or(err, failure)
		return addr
	}
	if subnet.CIDR.IsValid() {
		vnic.Address = take(subnet.CIDR, spec.Address)
	}
	for range spec.SecondaryIPs {
		vnic.SecondaryAddresses = append(vnic.SecondaryAddresses, take(subnet.CIDR, netip.Addr{}))
	}
	if spec.IPv6 || !subnet.CIDR.IsValid() {
		vnic.IPv6Addresses = []netip.Addr{take(subnet.IPv6CIDR, netip.Addr{})}
	}
	if err == nil && isPublic {
		public, err = c.newPublicIP(subnet.CompartmentID)
		if vnic.PublicAddress = public.Address; !spec.ReservedIP {
			public.Lifetime, public.Scope, public.AvailabilityDomain = ephemeral, "AVAILABILITY_DOMAIN", of.AvailabilityDomain
		}
	}
	return vnic, public, err
}

// addresses are those in the subnet.
func (v VNIC) addresses() []netip.Addr {
	return where(slices.Concat([]netip.Addr{v.Address}, v.SecondaryAddresses, v.IPv6Addresses), netip.Addr.IsValid)
}

func (i Instance) liveVNICs() []VNIC {
	if i.State == Terminated {
		return nil
	}
	return i.VNICs
}

// SetInstanceState sets a lifecycle state. An instance answers traffic only while it is RUNNING. A TERMINATED one stays
// visible, without its VNICs, and cannot come back.
func (c *Cloud) SetInstanceState(id, state string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	i, err := c.instances.need(id)
	if err = cmp.Or(err, oneOf("The state", state, instanceStates...), check(i.State != Terminated, "Instance %s is terminated.", id)); err == nil {
		c.setInstanceState(i, state)
	}
	return err
}

func (c *Cloud) setInstanceState(i Instance, state string) {
	i.State = state
	i.revision++
	if state == Terminated {
		for _, vnic := range i.VNICs {
			c.release(vnic.PublicAddress)
		}
	}
	c.instances.put(i, c.listLag)
	c.enforceRulesOn(i)
}

// ResizeInstance changes the shape. It leaves the state to SetInstanceState.
func (c *Cloud) ResizeInstance(id, shape string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	i, err := c.instances.need(id)
	if err != nil {
		return err
	}
	i.Shape = shape
	i.revision++
	c.instances.put(i, c.listLag)
	return nil
}

// RemoveInstance terminates an instance and makes it vanish, so that reading it gives 404.
func (c *Cloud) RemoveInstance(id string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	i, err := c.instances.need(id)
	if err != nil {
		return err
	}
	if i.State != Terminated {
		c.setInstanceState(i, Terminated)
	}
	c.instances.remove(id, c.listLag)
	return nil
}

// SetInstanceGroups replaces the NSGs of an instance's primary VNIC.
func (c *Cloud) SetInstanceGroups(id string, nsgIDs ...string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	i, err := c.instances.need(id)
	if err != nil {
		return err
	}
	if err := c.checkGroups(nsgIDs, c.subnets.rows[i.VNICs[0].SubnetID].VCNID); err != nil {
		return err
	}
	i.VNICs = slices.Clone(i.VNICs)
	i.VNICs[0].NSGIDs = slices.Clone(nsgIDs)
	c.instances.put(i, c.listLag)
	c.enforceRules()
	return nil
}
