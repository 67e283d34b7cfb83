package huawei

import (
	"cmp"
	"slices"
)

// addZones is BatchAddAvailableZones. A prepaid load balancer would take an order, which is not simulated.
func (c *Cloud) addZones(r *request) (reply, error) {
	lb, missing := c.needBalancer(r, r.id())
	var body struct {
		Zones []string `json:"availability_zone_list"`
	}
	_, err := decode(r.body, &body)
	lb.Zones = slices.Concat(lb.Zones, body.Zones)
	if err = cmp.Or(missing, err,
		check(len(body.Zones) > 0, "Parameter availability_zone_list must not be empty."),
		check(lb.Dedicated, "Only a dedicated load balancer has availability zones."),
		check(lb.BillingInfo == "", "The sandbox changes no load balancer that is billed yearly or monthly."),
		c.checkZones(lb.Zones),
	); err != nil {
		return nil, err
	}
	lb.touch()
	c.db.balancers.put(lb)
	return c.showBalancer(r)
}
