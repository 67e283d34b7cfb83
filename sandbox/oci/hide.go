package oci

import "slices"

// HideBalancer takes a load balancer out of signed listings and reads by id, as a policy with a condition might.
// It goes on serving, and a reserved IP of it stays assigned.
func (c *Cloud) HideBalancer(id string) (show func()) { return c.hide(id) }

// HideInstance does the same to an instance and its VNIC attachments. It goes on running.
func (c *Cloud) HideInstance(id string) (show func()) { return c.hide(id) }

func (c *Cloud) hide(id string) (show func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hidden = append(c.hidden, id)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.hidden = where(c.hidden, func(other string) bool { return other != id })
	}
}

func (c *Cloud) shows(r *request, lb Balancer) bool {
	return lb.Kind == r.kind() && !c.hides(r, lb.ID)
}

func (c *Cloud) hides(r *request, id string) bool { return r.signed && slices.Contains(c.hidden, id) }

func (c *Cloud) listedInstances(r *request) []Instance {
	return where(c.instances.listed(r.lag), func(i Instance) bool { return !c.hides(r, i.ID) })
}
