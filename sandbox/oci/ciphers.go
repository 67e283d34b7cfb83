package oci

// customizedSuite is what a read shows for ciphers that Oracle's staff have set. No request may name it.
const customizedSuite = "oci-customized-ssl-cipher-suite"

// CustomizeCiphers makes every listener and backend set of an LB that speaks TLS show the reserved cipher suite.
func (c *Cloud) CustomizeCiphers(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	lb := c.balancers.rows[id]
	for name, l := range listeners.edit(&lb) {
		l.TLS = customized(l.TLS)
		lb.Listeners[name] = l
	}
	for name, set := range backendSets.edit(&lb) {
		set.TLS = customized(set.TLS)
		lb.BackendSets[name] = set
	}
	c.storeBalancer(lb)
}

func customized(config *TLS) *TLS {
	if config == nil {
		return nil
	}
	own := *config
	own.CipherSuite = customizedSuite
	return &own
}
