package oci

import (
	"net/http"
	"strings"
)

// Limit is the name of a bound that the cloud enforces.
type Limit string

// The limits of one resource.
const (
	LBListeners       Limit = "lb-listeners"
	LBBackendSets     Limit = "lb-backend-sets"
	LBBackendsPerSet  Limit = "lb-backends-per-set"
	LBBackends        Limit = "lb-backends"
	LBRules           Limit = "lb-rules"
	NLBListeners      Limit = "nlb-listeners"
	NLBBackendSets    Limit = "nlb-backend-sets"
	NLBBackendsPerSet Limit = "nlb-backends-per-set"
	NLBBackends       Limit = "nlb-backends"
	// ListRules counts each direction of a security list by itself, and GroupRules both of an NSG together.
	ListRules  Limit = "security-list-rules"
	GroupRules Limit = "nsg-rules"
)

// The limits of the account. None of them applies until it is set.
const (
	Count10Mbps   Limit = "lb-10mbps-count"
	Count100Mbps  Limit = "lb-100mbps-count"
	Count400Mbps  Limit = "lb-400mbps-count"
	Count8000Mbps Limit = "lb-8000mbps-count"
	CountFlexible Limit = "lb-flexible-count"
	CountNLBs     Limit = "max-nlb-flexible-count"
	CountGroups   Limit = "nsg-count"
)

var defaultLimits = map[Limit]int{
	LBListeners: 16, LBBackendSets: 16, LBBackendsPerSet: 512, LBBackends: 512, LBRules: 50,
	NLBListeners: 50, NLBBackendSets: 50, NLBBackendsPerSet: 512, NLBBackends: 1024,
	ListRules: 200, GroupRules: 120,
}

// SetLimit changes a limit. Zero allows nothing. Resources beyond a lowered limit stay.
func (c *Cloud) SetLimit(limit Limit, n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.limits[limit] = n
}

// checkLimit lets a count that is too high already stay or fall.
func (c *Cloud) checkLimit(limit Limit, had, wanted int) error {
	if most, applies := c.limits[limit]; applies && wanted > most && wanted > had {
		return refuse(http.StatusBadRequest, "LimitExceeded", "The following service limits were exceeded: %s. The limit is %d.", limit, most)
	}
	return nil
}

func (lb Balancer) accountLimit() Limit {
	if lb.Kind == NLB {
		return CountNLBs
	}
	return Limit("lb-" + strings.ToLower(lb.Shape) + "-count")
}

// checkAccount applies the account's limit on the number of load balancers of a shape. Failed ones count too.
func (c *Cloud) checkAccount(lb Balancer) error {
	limit, others := lb.accountLimit(), 0
	for _, other := range c.balancers.rows {
		if other.State != Deleted && other.accountLimit() == limit {
			if other.ID == lb.ID {
				return nil
			}
			others++
		}
	}
	return c.checkLimit(limit, others, others+1)
}
