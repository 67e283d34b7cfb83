package lb

import "hawser.io/hawser/internal/cloud"

// listServed tells the core when the certificates on the Service's listeners expire.
func (p *planner) listServed() {
	for _, name := range p.own.listeners {
		if t := p.balancer.Listeners[name].TLS; hasBundle(t) {
			p.listBundle(t.Certificate)
		}
	}
}

func (p *planner) listBundle(name string) {
	chain := p.balancer.Certificates[name].Chain
	leaf, err := cloud.ParseLeaf([]byte(chain))
	if err != nil {
		return
	}
	if secret := p.spec.Listeners.Front.Secret; secret != nil && samePEM(chain, string(p.snapshot.Secrets[secret.Ref()].Chain())) {
		name = secret.Text
	}
	p.plan.AddCertificate(name, leaf.NotAfter)
}
