package api

import (
	"context"
	"path"
	"strings"
	"time"

	"hawser.io/hawser/internal/provider/huawei/model"
)

// Right is a read permission that one cheap call can test.
type Right struct {
	// Action is the name in an IAM policy.
	Action string
	// For names the feature that needs it, or is empty if all do.
	For  string
	call call
}

// Service is the first label of the endpoint's host.
func (r Right) Service() string { return string(r.call.service) }

// Rights lists the read permissions needed. Listing servers comes first.
func (c *Client) Rights() []Right {
	whole := func(s service, path string) call { return s.get("GET "+path, path) }
	first := func(s service, path string) call { return whole(s, path).filtered("limit", "1") }
	balancing := func(collection string) call { return first(elb, elbPath+collection) }
	rights := []Right{
		{"ecs:cloudServers:list", "", first(ecs, listServers.path)},
		{"vpc:subnets:get", "", first(vpc, "/v1/{project}/subnets")},
		{"elb:loadbalancers:list", "", balancing("loadbalancers")},
		{"elb:listeners:list", "", balancing("listeners")},
		{"elb:pools:list", "", balancing("pools")},
		{"elb:members:list", "", balancing("members")},
		{"elb:healthmonitors:list", "", balancing("healthmonitors")},
		{"elb:availability-zones:list", "dedicated load balancers", whole(elb, elbPath+"availability-zones")},
		{"elb:flavors:*", "dedicated load balancers", balancing("flavors")},
		{"elb:quotas:list", "keeping within the quotas", whole(elb, elbPath+"quotas")},
		{"elb:ipgroups:list", "source ranges", balancing("ipgroups")},
		{"elb:certificates:list", "HTTPS and TLS", balancing("certificates")},
		{"vpc:securityGroups:get", "security group rules", first(vpc, groupsPath)},
		{"vpc:publicIps:list", "public addresses", first(vpc, eipsPath)},
	}
	if c.config.Routes && len(c.config.RouteTableIDs) == 0 {
		rights = append(rights, Right{"vpc:routeTables:list", "", first(vpc, routeTablesPath)})
	}
	return rights
}

// Try tests the permission. An impossibly empty listing counts as a refusal.
func (c *Client) Try(ctx context.Context, r Right) error {
	collection := strings.ReplaceAll(path.Base(r.call.path), "-", "_")
	if r.call.service == ecs {
		collection = "servers"
	}
	if c.scopingOf(collection).calls == nil {
		return c.do(ctx, r.call, nil, nil)
	}
	items, err := c.firstPage(ctx, r.call, collection)
	if err != nil || len(items) > 0 {
		return err
	}
	if collection == "publicips" {
		// These listings collect evidence of EIPs. Their errors are reported when their own Rights are tried.
		_, _ = c.Servers(ctx)
		_, _ = c.Balancers().List(ctx, nil)
	}
	return c.checkEmpty(ctx, r.call, collection)
}

func (c *Client) firstPage(ctx context.Context, r call, collection string) ([]model.Ref, error) {
	return inScope(ctx, c, r, collection, func(first call) ([]model.Ref, error) { return readItems[model.Ref](ctx, c, first, collection) })
}

// ClockError is the local clock's offset from the cloud's, or zero if under a minute.
func (c *Client) ClockError() time.Duration { return c.clock.Offset() }
