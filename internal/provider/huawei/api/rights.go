package api

import (
	"net/http"
	"net/url"
	"time"
)

// Right is a permission to read, which one small call can test.
type Right struct {
	// Action is the name in an IAM policy.
	Action string
	// For names the one feature that needs it. It is empty if all do.
	For  string
	call call
}

// Service is the first label of the endpoint's host.
func (r Right) Service() string { return string(r.call.service) }

// Rights lists the reads that the configuration needs, that of servers first.
func (c *Client) Rights() []Right {
	first := url.Values{"limit": {"1"}}
	read := func(s service, path string, query url.Values) call {
		return call{service: s, op: "GET " + path, method: http.MethodGet, path: path, query: query}
	}
	balancing := func(collection string) call { return read(elb, "/v3/{project}/elb/"+collection, first) }
	rights := []Right{
		{"ecs:cloudServers:list", "", read(ecs, "/v1/{project}/cloudservers/detail", first)},
		{"vpc:subnets:get", "", read(vpc, "/v1/{project}/subnets", first)},
		{"elb:loadbalancers:list", "", balancing("loadbalancers")},
		{"elb:listeners:list", "", balancing("listeners")},
		{"elb:pools:list", "", balancing("pools")},
		{"elb:members:list", "", balancing("members")},
		{"elb:healthmonitors:list", "", balancing("healthmonitors")},
		{"elb:availability-zones:list", "dedicated load balancers", read(elb, "/v3/{project}/elb/availability-zones", nil)},
		{"elb:flavors:*", "dedicated load balancers", balancing("flavors")},
		{"elb:quotas:list", "keeping within the quotas", read(elb, "/v3/{project}/elb/quotas", nil)},
		{"elb:ipgroups:list", "source ranges", balancing("ipgroups")},
		{"elb:certificates:list", "HTTPS and TLS", balancing("certificates")},
		{"vpc:securityGroups:get", "security group rules", read(vpc, groupsPath, first)},
		{"vpc:publicIps:list", "public addresses", read(vpc, "/v1/{project}/publicips", first)},
	}
	if c.config.Routes && len(c.config.RouteTableIDs) == 0 {
		rights = append(rights, Right{"vpc:routeTables:list", "", read(vpc, "/v1/{project}/routetables", first)})
	}
	return rights
}

// ClockError is how far this machine's clock is from the time in the cloud's replies. Under a minute it is zero.
func (c *Client) ClockError() time.Duration {
	return c.clock.Offset()
}
