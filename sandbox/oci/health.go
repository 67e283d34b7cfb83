package oci

import (
	"cmp"
	"net/netip"
	"time"
)

// Health is the health status of a backend, a backend set or a load balancer.
type Health string

// The health statuses. A backend is never at WARNING.
const (
	HealthOK       Health = "OK"
	HealthWarning  Health = "WARNING"
	HealthCritical Health = "CRITICAL"
	HealthUnknown  Health = "UNKNOWN"
)

func (c *Cloud) healthOf(lb Balancer, set BackendSet, b Backend) Health {
	switch healthy, healthKnown := c.plane.Health(memberID(lb, set, b)); {
	case healthy || c.trafficOff(lb):
		return HealthOK
	case healthKnown:
		return HealthCritical
	}
	return HealthUnknown
}

// namesByHealth groups the names of backends or backend sets by their health.
type namesByHealth map[Health][]string

// overall follows the reference: WARNING while at least half of them are OK, and UNKNOWN if most are unknown.
func (t namesByHealth) overall(total int) Health {
	switch well := len(t[HealthOK]); {
	case total == 0 || 2*len(t[HealthUnknown]) > total:
		return HealthUnknown
	case well == total:
		return HealthOK
	case 2*well >= total:
		return HealthWarning
	}
	return HealthCritical
}

type setHealth struct {
	Status   Health   `api:"status"`
	Warning  []string `api:"warningStateBackendNames"`
	Critical []string `api:"criticalStateBackendNames"`
	Unknown  []string `api:"unknownStateBackendNames"`
	Total    int      `api:"totalBackendCount"`
}

func (c *Cloud) healthOfSet(lb Balancer, set BackendSet) setHealth {
	t := namesByHealth{}
	for _, b := range set.Backends {
		health := c.healthOf(lb, set, b)
		t[health] = append(t[health], b.Name)
	}
	return setHealth{t.overall(len(set.Backends)), nil, t[HealthCritical], t[HealthUnknown], len(set.Backends)}
}

func (c *Cloud) getSetHealth(r *request) (any, error) {
	set, err := backendSets.get(c, r)
	return c.healthOfSet(c.balancers.rows[r.params[0]], set), err
}

type balancerHealth struct {
	Status   Health   `api:"status"`
	Warning  []string `api:"warningStateBackendSetNames"`
	Critical []string `api:"criticalStateBackendSetNames"`
	Unknown  []string `api:"unknownStateBackendSetNames"`
	Total    int      `api:"totalBackendSetCount"`
}

func (c *Cloud) getBalancerHealth(r *request) (any, error) {
	lb, err := c.needBalancer(r)
	return c.healthOfBalancer(lb), err
}

type healthSummary struct {
	ID          string `lb:"loadBalancerId" nlb:"networkLoadBalancerId"`
	Status      Health `api:"status"`
	compartment string
}

func (h healthSummary) key() string { return h.ID }

func (c *Cloud) listBalancerHealths(r *request) (any, error) {
	var rows []healthSummary
	for _, lb := range c.balancers.listed(r.lag) {
		if lb.Kind == r.kind() && lb.State != Deleted {
			rows = append(rows, healthSummary{lb.ID, c.healthOfBalancer(lb).Status, lb.CompartmentID})
		}
	}
	return list(c, r, rows, filters[healthSummary]{"compartmentId": func(h healthSummary) string { return h.compartment }}, "compartmentId")
}

func (c *Cloud) healthOfBalancer(lb Balancer) balancerHealth {
	t := namesByHealth{}
	for _, set := range sorted(lb.BackendSets) {
		health := c.healthOfSet(lb, set).Status
		t[health] = append(t[health], set.Name)
	}
	status := t.overall(len(lb.BackendSets))
	switch {
	case len(t[HealthCritical]) > 0:
		status = HealthCritical
	case status == HealthCritical:
		status = HealthWarning
	}
	return balancerHealth{status, t[HealthWarning], t[HealthCritical], t[HealthUnknown], len(lb.BackendSets)}
}

type backendHealth struct {
	Status  Health        `api:"status"`
	Results []probeResult `api:"healthCheckResults"`
}

type probeResult struct {
	SubnetID string     `lb:"subnetId"`
	Source   netip.Addr `lb:"sourceIpAddress"`
	Time     time.Time  `api:"timestamp"`
	Status   string     `api:"healthCheckStatus"`
}

func (c *Cloud) getBackendHealth(r *request) (any, error) {
	set, err := backendSets.get(c, r)
	i, indexErr := set.indexOf(r.params[2])
	if err = cmp.Or(err, indexErr); err != nil {
		return nil, err
	}
	lb := c.balancers.rows[r.params[0]]
	health := c.healthOf(lb, set, set.Backends[i])
	result := probeResult{lb.SubnetID, lb.PrivateAddress, time.Now().UTC(), string(health)}
	if health == HealthCritical {
		result.Status = "CONNECT_FAILED"
	}
	return backendHealth{health, []probeResult{result}}, nil
}
