package oci

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// verb is how much a statement of an IAM policy allows. Each verb includes those before it.
type verb int

const (
	inspect verb = iota + 1
	read
	use
	manage
)

var verbs = map[string]verb{"inspect": inspect, "read": read, "use": use, "manage": manage}

// right is a verb on a type of resource. Where permission is set, a statement that is limited to that one is enough.
type right struct {
	verb                 verb
	resource, permission string
}

// grant is a statement. permissions is empty unless it has a condition.
type grant struct {
	verb        verb
	resource    string
	permissions []string
}

func (g grant) covers(r right) bool {
	return g.resource == r.resource && g.verb >= r.verb && (len(g.permissions) == 0 || slices.Contains(g.permissions, r.permission))
}

var (
	statement  = regexp.MustCompile(`^Allow .+ to (inspect|read|use|manage) ([a-z0-9-]+) in (?:tenancy|compartment \S+)(?: where any \{(.+)\})?$`)
	permission = regexp.MustCompile(`request\.permission = '(\w+)'`)
)

// SetPolicy makes signed calls need the statements of an IAM policy, one on each line. Without one, every call is allowed.
// Subjects and compartments are not compared, and families of resources are not known.
func (c *Cloud) SetPolicy(text string) error {
	grants := []grant{}
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		match := statement.FindStringSubmatch(line)
		if match == nil {
			return fmt.Errorf("%q is not a statement that the simulated cloud knows", line)
		}
		g := grant{verb: verbs[match[1]], resource: match[2]}
		for _, named := range permission.FindAllStringSubmatch(match[3], -1) {
			g.permissions = append(g.permissions, named[1])
		}
		grants = append(grants, g)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.policy = grants
	return nil
}

func (c *Cloud) authorize(r *request) error {
	if !r.signed || c.policy == nil {
		return nil
	}
	for _, needed := range rightsFor(r.route) {
		if !slices.ContainsFunc(c.policy, func(g grant) bool { return g.covers(needed) }) {
			return errNotFound
		}
	}
	return nil
}

const groupsResource = "network-security-groups"

var coreRights = map[string][]right{
	"GetInstance":         {{read, "instances", ""}},
	"ListInstances":       {{read, "instances", ""}},
	"ListVnicAttachments": {{inspect, "vnic-attachments", ""}, {inspect, "instances", ""}},
	"GetVnic":             {{inspect, "vnics", ""}},
	"GetVcn":              {{inspect, "vcns", ""}},
	"GetSubnet":           {{inspect, "subnets", ""}},
	"ListSubnets":         {{inspect, "subnets", ""}},
	"ListPrivateIps":      {{inspect, "private-ips", ""}},
	"ListIpv6s":           {{read, "ipv6s", ""}, {inspect, "subnets", ""}},
	"ListPublicIps":       {{read, "public-ips", ""}},
	"GetPublicIp":         {{read, "public-ips", ""}},
	getPublicIPByAddress:  {{read, "public-ips", ""}},
	"ListSecurityLists":   {{inspect, "security-lists", ""}},
	"GetSecurityList":     {{inspect, "security-lists", ""}},
	"UpdateSecurityList":  {{manage, "security-lists", ""}},

	"ListNetworkSecurityGroups":             {{read, groupsResource, ""}},
	"GetNetworkSecurityGroup":               {{read, groupsResource, ""}},
	"ListNetworkSecurityGroupSecurityRules": {{use, groupsResource, ""}},
	"CreateNetworkSecurityGroup":            {{manage, groupsResource, ""}, {manage, "vcns", "VCN_ATTACH"}},
	"DeleteNetworkSecurityGroup":            {{manage, groupsResource, ""}, {manage, "vcns", "VCN_DETACH"}},
}

func rightsFor(to *route) []right {
	switch {
	case to.service == serviceLB:
		return balancerRights(to, "load-balancers")
	case to.service == serviceNLB:
		return balancerRights(to, "network-load-balancers")
	case to.service == serviceCertificates:
		return []right{{read, "leaf-certificates", ""}}
	case to.dialect == groupDialect && coreRights[to.operation] == nil:
		return []right{{manage, groupsResource, ""}}
	}
	return coreRights[to.operation]
}

// balancerRights also requires rights on the network for the calls that create or delete a VNIC in a subnet.
func balancerRights(to *route, resource string) []right {
	whole := strings.HasSuffix(to.operation, "LoadBalancer")
	switch {
	case !to.writes():
		return []right{{read, resource, ""}}
	case whole && !strings.HasPrefix(to.operation, "Update"):
		return []right{{manage, resource, ""}, {use, "subnets", ""}, {use, "vnics", ""}, {use, "private-ips", ""}}
	case to.operation == "UpdateNetworkSecurityGroups":
		return []right{{use, resource, ""}, {use, groupsResource, ""}}
	}
	return []right{{use, resource, ""}}
}
