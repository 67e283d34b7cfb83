package huawei

import "net/http"

// Order is the subscription of a prepaid EIP.
type Order struct {
	ID string `json:"order_id"`
}

// Prepay changes a load balancer or an EIP to yearly or monthly billing, as its owner can. It can then be removed only
// by unsubscribing, which the ELB and VPC APIs do not offer.
func (c *Cloud) Prepay(id string) error {
	return c.changeOnly(func() error {
		order := c.newID()
		if lb, ok := c.db.balancers.get(id); ok {
			lb.BillingInfo = order + ":product:" + c.opts.Region + ":" + c.opts.ProjectID
			c.db.balancers.put(lb)
			return nil
		}
		eip, err := c.needEIP(id)
		if err == nil {
			eip.Order = Order{order}
			c.db.eips.put(eip)
		}
		return err
	})
}

// refusePrepaid is the answer to deleting a prepaid resource. No source gives ELB's code for it.
func refusePrepaid(code, id string) error {
	return refuse(http.StatusBadRequest, code, "%s is billed yearly or monthly, and cannot be deleted.", id)
}
