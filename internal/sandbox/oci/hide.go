package oci

import "slices"

// HideBalancer takes a load balancer out of signed listings and reads by id, as a policy with a condition might.
// It goes on serving, and a reserved IP of it stays assigned.
func (c *Cloud) HideBalancer(id string) (show func()) {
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
	return lb.Kind == r.kind() && (!r.signed || !slices.Contains(c.hidden, lb.ID))
}
