package oci

import (
	"cmp"
)

const flexible = "flexible"

func (r *request) kind() Kind { return Kind(r.route.service) }

func (c *Cloud) needBalancer(r *request) (Balancer, error) {
	lb := c.balancers.rows[r.params[0]]
	if !c.shows(r, lb) {
		return Balancer{}, errNotFound
	}
	return lb, nil
}

// readBalancer also sets the etag, which is one for a load balancer and all its parts.
func (c *Cloud) readBalancer(r *request) (Balancer, error) {
	lb, err := c.needBalancer(r)
	if err == nil {
		r.answer.Set("Etag", lb.etag())
	}
	return lb, err
}

func (c *Cloud) getBalancer(r *request) (any, error) { return c.readBalancer(r) }

func (c *Cloud) listBalancers(r *request) (any, error) {
	rows := where(c.balancers.listed(r.lag), func(lb Balancer) bool { return c.shows(r, lb) })
	return list(c, r, rows, withCommonFilters(filters[Balancer]{}), "compartmentId")
}

// storeBalancer makes a new state of a load balancer visible, to the API and to traffic.
func (c *Cloud) storeBalancer(lb Balancer) {
	lb.revision++
	c.balancers.put(lb, c.listLag)
	f := c.newFirewall()
	f.addBalancer(lb)
	c.plane.SetHosts(f.hosts)
	c.plane.Apply(c.balancerConfig(lb))
}

type balancerUpdate struct {
	metaUpdate
	ipv6Choice
	IPVersion         string `lb:"ipMode,IPV4|IPV6" nlb:"nlbIpVersion,IPV4|IPV6|IPV4_AND_IPV6"`
	DeleteProtected   *bool  `lb:"isDeleteProtectionEnabled"`
	RequestIDs        *bool  `lb:"isRequestIdEnabled"`
	RequestIDHeader   string `lb:"requestIdHeader"`
	KeepsDestination  *bool  `nlb:"isPreserveSourceDestination"`
	HashesSymmetrical *bool  `nlb:"isSymmetricHashEnabled"`
}

// updateBalancer keeps what the request leaves out, as the reference says.
func (c *Cloud) updateBalancer(r *request) (any, error) {
	return change(c, r, func(lb *Balancer, u balancerUpdate) error {
		lb.DeleteProtected, lb.RequestIDs = *cmp.Or(u.DeleteProtected, &lb.DeleteProtected), *cmp.Or(u.RequestIDs, &lb.RequestIDs)
		lb.KeepsDestination, lb.HashesSymmetrical = *cmp.Or(u.KeepsDestination, &lb.KeepsDestination), *cmp.Or(u.HashesSymmetrical, &lb.HashesSymmetrical)
		lb.RequestIDHeader = cmp.Or(u.RequestIDHeader, lb.RequestIDHeader)
		if err := u.apply(&lb.Meta); err != nil || u.IPVersion == "" || u.IPVersion == lb.IPVersion {
			return err
		}
		hadIPv4 := lb.hasIPv4()
		if lb.IPVersion = u.IPVersion; lb.hasIPv4() != hadIPv4 || len(lb.Addresses) == 0 {
			return invalid("The IP version of %s cannot change to %s.", lb.ID, u.IPVersion)
		}
		return c.syncAddresses(lb, u.ipv6Choice)
	})
}

func (c *Cloud) updateBalancerGroups(r *request) (any, error) {
	type update struct {
		IDs []string `api:"networkSecurityGroupIds"`
	}
	return change(c, r, func(lb *Balancer, u update) error {
		lb.NSGIDs = u.IDs
		return c.checkGroups(u.IDs, c.subnets.rows[lb.SubnetID].VCNID)
	})
}

func (c *Cloud) updateShape(r *request) (any, error) {
	type update struct {
		Shape     string    `api:"shapeName,need"`
		Bandwidth Bandwidth `api:"shapeDetails"`
	}
	return change(c, r, func(lb *Balancer, u update) error {
		was := lb.Shape
		lb.Shape, lb.Bandwidth = u.Shape, u.Bandwidth
		return cmp.Or(c.checkShape(*lb), check(was != flexible || u.Shape == flexible, "A flexible shape cannot become a fixed one."), c.checkAccount(*lb))
	})
}

func (c *Cloud) checkShape(lb Balancer) error {
	if lb.Kind == NLB {
		return nil
	}
	return cmp.Or(
		oneOf("shapeName", lb.Shape, flexible, "10Mbps", "100Mbps", "400Mbps", "8000Mbps"),
		check(lb.Shape == flexible || !c.opts.NoFixedShapes, "Invalid load balancer shape: %s", lb.Shape),
		check((lb.Shape == flexible) == (lb.Bandwidth != Bandwidth{}), "The flexible shape needs shapeDetails, and no other takes them."),
		check(lb.Bandwidth.Min <= lb.Bandwidth.Max, "The minimum bandwidth exceeds the maximum."),
	)
}

func (c *Cloud) deleteBalancer(r *request) (any, error) {
	lb, err := c.admitChange(r)
	if err != nil {
		return nil, err
	}
	if lb.DeleteProtected && len(lb.Listeners) > 0 {
		return nil, conflict("Conflict", "%s has delete protection and is configured to accept traffic.", lb.ID)
	}
	c.start(r, lb, Deleting, func(lb *Balancer) error {
		c.release(lb.PublicAddress)
		*lb = Balancer{
			Meta: lb.Meta, Kind: lb.Kind, Shape: lb.Shape, Bandwidth: lb.Bandwidth, SubnetID: lb.SubnetID, SubnetIDs: lb.SubnetIDs,
			Private: lb.Private, IPVersion: lb.IPVersion,
		}
		lb.State = Deleted
		return nil
	})
	return nil, nil
}

// ForgetDeleted makes the DELETED load balancers vanish, as the real cloud does after a while.
func (c *Cloud) ForgetDeleted() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, lb := range c.balancers.rows {
		if lb.State == Deleted {
			c.balancers.remove(id, c.listLag)
		}
	}
}
