package api

import (
	"context"
	"fmt"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// VPC and EIP answer a key that lacks the list permission with 200 and no items ("Precautions for API Permissions" in Open
// Telekom Cloud's references). This file tells that from a list that is really empty.

// evidence records what other calls have shown about the project's EIPs.
type evidence struct {
	mu sync.Mutex
	// A load balancer and a server that had an EIP when last listed, if any.
	balancer model.Balancer
	server   Server
	// counted is set while the quota is known to show zero EIPs in use.
	counted bool
	// created is when an EIP was last allocated.
	created time.Time
}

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
		for _, a := range addresses {
			if a.Type == "floating" {
				return a.Addr
			}
		}
	}
	return ""
}

// checkEmpty returns Forbidden if a collection that was listed as empty cannot be.
func (c *Client) checkEmpty(ctx context.Context, r call, collection string) (err error) {
	var action, contradiction string
	switch collection {
	case "subnets":
		action, contradiction = "vpc:subnets:get", "every server and load balancer is in a subnet"
	case "routetables":
		action, contradiction = "vpc:routeTables:list", "every VPC has a route table"
	case "security_groups":
		action = "vpc:securityGroups:get"
		contradiction, err = c.unlessScopedKey(ctx, "every server has a security group")
	case "publicips":
		action = "vpc:publicIps:list"
		contradiction, err = c.proofOfEIPs(ctx)
	}
	if contradiction == "" || err != nil {
		return err
	}
	const message = "the list is empty although %s, which is how the cloud answers a key that may not list them"
	return needsAction(r.fail(cloud.Forbidden, message, contradiction), action)
}

// unlessScopedKey returns "" if the key is limited to an enterprise project, and so may rightly see nothing.
func (c *Client) unlessScopedKey(ctx context.Context, contradiction string) (string, error) {
	// Listing subnets reveals such a key, since it can list them only by VPC.
	_, err := c.Subnets(ctx)
	if has(&c.scope.needed, "subnets") {
		return "", nil
	}
	return contradiction, cloud.Ignore(err, cloud.Forbidden)
}

func (c *Client) proofOfEIPs(ctx context.Context) (string, error) {
	c.evidence.mu.Lock()
	lb, server := c.evidence.balancer, c.evidence.server
	// The quota counts a new EIP before a listing shows it.
	skipQuota := c.evidence.counted || time.Since(c.evidence.created) < mirror.ListLag
	c.evidence.mu.Unlock()

	// An EIP that existed both before and after the listing should have been in it.
	if lb.ID != "" {
		now, err := c.Balancers().Get(ctx, lb.ID)
		if publicIPv4(now) == publicIPv4(lb) || cloud.Ignore(err, cloud.NotFound) != nil {
			return fmt.Sprintf("load balancer %s has the EIP %s", lb.ID, publicIPv4(lb)), err
		}
	}
	if server.ID != "" {
		now, err := c.Server(ctx, server.ID)
		if err == nil && now.publicIPv4() == server.publicIPv4() {
			return c.unlessScopedKey(ctx, fmt.Sprintf("server %s has the EIP %s", server.Name, server.publicIPv4()))
		}
	}
	if skipQuota {
		return "", nil
	}
	return c.countEIPs(ctx)
}

// countEIPs reads the quota, the only evidence of an unbound EIP, such as one left by an interrupted create or delete.
func (c *Client) countEIPs(ctx context.Context) (contradiction string, err error) {
	started := time.Now()
	quota, err := c.eipQuota(ctx)
	if err != nil && !refused(err) {
		return "", err
	}
	if quota.Used > 0 {
		contradiction, err = c.unlessScopedKey(ctx, fmt.Sprintf("the project's quota counts %d EIPs", quota.Used))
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
