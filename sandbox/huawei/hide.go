package huawei

// HideServer takes a server out of signed listings and reads by id, as a policy with a condition might. It goes on running.
func (c *Cloud) HideServer(id string) (show func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.hidden == nil {
		c.hidden = map[string]bool{}
	}
	c.hidden[id] = true
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.hidden, id)
	}
}

func (c *Cloud) hides(r *request, serverID string) bool { return r.signed && c.hidden[serverID] }
