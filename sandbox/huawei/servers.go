package huawei

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
)

// ServerSpec describes a server to add. Only Name is needed.
type ServerSpec struct {
	Name string
	// ID is random unless set.
	ID string
	// Zone is the first zone, and Flavor s6.large.2, unless set.
	Zone, Flavor string
	// NICs has the primary one first. Without any, the server gets one in the default subnet.
	NICs []NICSpec
	// EIP binds a public address to the primary NIC.
	EIP bool
	// IPv6 gives every NIC an IPv6 address too.
	IPv6 bool
	// Spot bills it as a spot instance.
	Spot bool
	// SecurityGroupIDs is the default group unless set.
	SecurityGroupIDs []string
}

// NICSpec describes a NIC. The zero value takes the next address of the default subnet.
type NICSpec struct {
	// SubnetID is the network id, Subnet.ID.
	SubnetID string
	Address  netip.Addr
	IPv6     bool
	EIP      bool
}

// Deletion is how a deleted server shows in the API. The real cloud answers a read by id in both ways.
type Deletion int

// The kinds of deletion.
const (
	// Gone answers 404.
	Gone Deletion = iota
	// ShownAsDeleted answers 200 with the status DELETED.
	ShownAsDeleted
	// ListedAsDeleted is ShownAsDeleted, and the listing shows that status too.
	ListedAsDeleted
)

var (
	runningStatuses = strings.Fields("ACTIVE MIGRATING VERIFY_RESIZE")
	haltedStatuses  = strings.Fields(`BUILD ERROR HARD_REBOOT REBOOT REBUILD RESIZE REVERT_RESIZE SHELVED SHELVED_OFFLOADED
		SHUTOFF UNKNOWN PAUSED SUSPENDED SOFT_DELETED`)
)

// AddServer adds a running server.
func (c *Cloud) AddServer(spec ServerSpec) (Server, error) {
	return change(c, func() (Server, error) {
		server := Server{
			Meta: c.newMeta(false), Name: spec.Name, Status: statusActive, Spot: spec.Spot,
			Zone: cmp.Or(spec.Zone, c.Zones()[0]), Flavor: cmp.Or(spec.Flavor, "s6.large.2"),
		}
		server.ID = cmp.Or(spec.ID, server.ID)
		_, taken := c.db.servers.get(server.ID)
		if err := cmp.Or(
			check(spec.Name != "", "A server needs a name."), check(!taken, "Server id %s is taken.", server.ID),
			oneOf("zone", server.Zone, c.Zones()...), c.checkGroups(spec.SecurityGroupIDs),
		); err != nil {
			return Server{}, err
		}
		nics := slices.Clone(spec.NICs)
		if len(nics) == 0 {
			nics = []NICSpec{{}}
		}
		nics[0].EIP = nics[0].EIP || spec.EIP
		plan := portPlan{cloud: c}
		for _, nic := range nics {
			nic.IPv6 = nic.IPv6 || spec.IPv6
			if err := c.planNIC(&plan, &server, nic, spec.SecurityGroupIDs); err != nil {
				return Server{}, err
			}
		}
		plan.commit()
		c.db.servers.put(server)
		for i, nic := range nics {
			if nic.EIP {
				c.storeEIP(c.plainEIP(EIPSpec{}), plan.ports[i].ID)
			}
		}
		return c.describeServer(server), nil
	})
}

func (c *Cloud) planNIC(plan *portPlan, server *Server, nic NICSpec, groups []string) error {
	subnet, err := c.needSubnet(cmp.Or(nic.SubnetID, c.subnet.ID))
	if err != nil {
		return err
	}
	if nic.IPv6 && !subnet.IPv6CIDR.IsValid() {
		return invalid("Subnet %s has no IPv6.", subnet.Name)
	}
	if len(groups) == 0 {
		groups = one(c.group)
	}
	server.VPCID = cmp.Or(server.VPCID, subnet.VPCID)
	reserve := plan.reserve
	if nic.IPv6 {
		reserve = plan.reserveDual
	}
	_, err = reserve(subnet, nic.Address, Port{
		DeviceID: server.ID, DeviceOwner: ownerServer + server.Zone, Primary: len(plan.ports) == 0, SecurityGroupIDs: slices.Clone(groups),
	})
	return err
}

// SetServerStatus sets a status such as SHUTOFF or ACTIVE. A server that does not run answers no traffic.
func (c *Cloud) SetServerStatus(id, status string) error {
	if err := oneOf("status", status, slices.Concat(runningStatuses, haltedStatuses)...); err != nil {
		return err
	}
	return c.editServer(id, func(s *Server) { s.Status = status })
}

// ResizeServer changes the flavor. It leaves the status to SetServerStatus.
func (c *Cloud) ResizeServer(id, flavor string) error {
	return c.editServer(id, func(s *Server) { s.Flavor = flavor })
}

// SetServerSpot changes the billing mode between spot and pay-per-use.
func (c *Cloud) SetServerSpot(id string, spot bool) error {
	return c.editServer(id, func(s *Server) { s.Spot = spot })
}

func (c *Cloud) editServer(id string, edit func(*Server)) error {
	return c.changeOnly(func() error {
		server, err := c.needLiveServer(id)
		if err != nil {
			return err
		}
		edit(&server)
		server.touch()
		c.db.servers.put(server)
		return nil
	})
}

// DeleteServer deletes a server and its ports. Its EIPs stay, unbound, and so do the members that name it.
func (c *Cloud) DeleteServer(id string, how Deletion) error {
	return c.changeOnly(func() error {
		server, err := c.needServer(id)
		if err != nil {
			return err
		}
		c.releasePorts(id)
		server.Status, server.listedAsDeleted = statusDeleted, how == ListedAsDeleted
		c.db.servers.put(server)
		if how == Gone {
			c.db.servers.remove(id)
		}
		return nil
	})
}

func (c *Cloud) runs(serverID string) bool {
	return slices.Contains(runningStatuses, c.db.servers.at(serverID).Status)
}

func (c *Cloud) needServer(id string) (Server, error) {
	return c.db.servers.need(id, "Ecs.0114", "Instance")
}

func (c *Cloud) needLiveServer(id string) (Server, error) {
	server, err := c.needServer(id)
	if server.Status == statusDeleted {
		return server, notFound("Ecs.0114", "Instance", id)
	}
	return server, err
}

func (c *Cloud) describeServer(server Server) Server {
	server.NICs = mapped(c.portsOf(server.ID), Port.clone)
	if len(server.NICs) > 0 {
		primary := server.NICs[0]
		eip, _ := c.eipOn(primary.ID)
		server.Address, server.IPv6Address, server.PublicAddress = primary.Address, primary.IPv6Address, eip.Address
	}
	return server
}

// AddNIC attaches a further NIC to a server. It gets the default security group.
func (c *Cloud) AddNIC(serverID string, spec NICSpec) (Port, error) {
	return change(c, func() (Port, error) {
		server, err := c.needServer(serverID)
		if err != nil {
			return Port{}, err
		}
		plan := portPlan{cloud: c}
		err = c.planNIC(&plan, &server, spec, nil)
		if err != nil {
			return Port{}, err
		}
		plan.ports[0].Primary = false
		plan.commit()
		if spec.EIP {
			c.storeEIP(c.plainEIP(EIPSpec{}), plan.ports[0].ID)
		}
		return plan.ports[0].clone(), nil
	})
}
