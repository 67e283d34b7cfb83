package api

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// This file tells an empty listing from a missing right. VPC and EIP answer both with 200 and no items
// ("Precautions for API Permissions" in Open Telekom Cloud's references).

// evidence is what other calls have shown of the project's EIPs.
type evidence struct {
	mu sync.Mutex
	// balancer and server had an EIP in their last listing. Their ID is empty if none had.
	balancer model.Balancer
	server   Server
	// counted is set while the quota is known to count no EIP.
	counted bool
	// created is when an EIP was last allocated.
	created time.Time
}

// noteListing takes the items of a complete listing.
func (e *evidence) noteListing(items any) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch items := items.(type) {
	case []model.Balancer:
		e.balancer = firstWith(items, publicIPv4)
	case []Server:
		e.server = firstWith(items, Server.publicIPv4)
	case []model.EIP:
		e.counted = e.counted && len(items) == 0
	}
}

// noteCreate takes the outcome of allocating an EIP.
func (e *evidence) noteCreate(err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err == nil {
		e.created = time.Now()
	}
	if err == nil || cloud.Is(err, cloud.OutcomeUnknown) {
		e.counted = false
	}
}

func firstWith[T any](items []T, address func(T) string) (first T) {
	for _, item := range items {
		if address(item) != "" {
			return item
		}
	}
	return first
}

func publicIPv4(b model.Balancer) string {
	for _, e := range b.EIPs {
		// The list also holds the IPv6 address of a shared bandwidth, which is no EIP.
		if e.IPVersion != 6 {
			return e.Address
		}
	}
	return ""
}

func (s Server) publicIPv4() string {
	for _, addresses := range s.Addresses {
		i := slices.IndexFunc(addresses, func(a ServerAddress) bool { return a.Type == "floating" })
		if i >= 0 {
			return addresses[i].Addr
		}
	}
	return ""
}

// checkEmpty returns a Forbidden error if the collection, whose listing held nothing, cannot be empty.
func (c *Client) checkEmpty(ctx context.Context, r call, collection string) (err error) {
	var action, contradiction string
	switch collection {
	case "subnets":
		action, contradiction = "vpc:subnets:get", "every server and load balancer is in a subnet"
	case "routetables":
		action, contradiction = "vpc:routeTables:list", "every VPC has a route table"
	case "security_groups":
		action = "vpc:securityGroups:get"
		contradiction, err = c.unlessConfined(ctx, "every server has a security group")
	case "publicips":
		action = "vpc:publicIps:list"
		contradiction, err = c.signOfEIPs(ctx)
	}
	if contradiction == "" || err != nil {
		return err
	}
	failure := r.fail(cloud.Forbidden, "the list is empty although %s, which is how the cloud answers a key that may not list them", contradiction)
	failure.Remedy = "allow the IAM action " + action
	return failure
}

// unlessConfined drops a contradiction that what other enterprise projects hold could explain.
func (c *Client) unlessConfined(ctx context.Context, contradiction string) (string, error) {
	// Subnets tell, since a key of an enterprise project can list them only by VPC.
	_, err := c.Subnets(ctx)
	if c.scope.needs("subnets") {
		return "", nil
	}
	return contradiction, cloud.Ignore(err, cloud.Forbidden)
}

// signOfEIPs describes a proof that the project has an EIP, or returns "".
func (c *Client) signOfEIPs(ctx context.Context) (string, error) {
	c.evidence.mu.Lock()
	lb, server := c.evidence.balancer, c.evidence.server
	// The quota counts a new EIP before a listing shows it.
	skipQuota := c.evidence.counted || time.Since(c.evidence.created) < mirror.ListLag
	c.evidence.mu.Unlock()

	// An address that was there before the listing and is still there after it should have been in it.
	if lb.ID != "" {
		now, err := c.Balancers().Get(ctx, lb.ID)
		if publicIPv4(now) == publicIPv4(lb) || cloud.Ignore(err, cloud.NotFound) != nil {
			return fmt.Sprintf("load balancer %s has the EIP %s", lb.ID, publicIPv4(lb)), err
		}
	}
	if server.ID != "" {
		now, err := c.Server(ctx, server.ID)
		if err == nil && now.publicIPv4() == server.publicIPv4() {
			return c.unlessConfined(ctx, fmt.Sprintf("server %s has the EIP %s", server.Name, server.publicIPv4()))
		}
	}
	if skipQuota {
		return "", nil
	}
	return c.countEIPs(ctx)
}

// countEIPs is the only sign of an EIP that is bound to nothing, as after an interrupted creation or deletion.
func (c *Client) countEIPs(ctx context.Context) (contradiction string, err error) {
	started := time.Now()
	quota, err := c.eipQuota(ctx)
	if err != nil && !refused(err) {
		return "", err
	}
	if quota.Used > 0 {
		contradiction, err = c.unlessConfined(ctx, fmt.Sprintf("the project's quota counts %d EIPs", quota.Used))
		if err != nil {
			return "", err
		}
	}
	c.evidence.mu.Lock()
	defer c.evidence.mu.Unlock()
	if c.evidence.created.After(started) {
		return "", nil
	}
	c.evidence.counted = contradiction == ""
	return contradiction, nil
}
