package lb

import (
	"context"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
)

// listServed tells the core when the certificates on the Service's listeners expire.
func (p *planner) listServed(ctx context.Context) {
	for _, name := range p.own.listeners {
		switch t := p.balancer.Listeners[name].TLS; {
		case hasBundle(t):
			p.listBundle(t.Certificate)
		case t != nil:
			for _, id := range t.Managed {
				p.listManaged(ctx, id)
			}
		}
	}
}

func (p *planner) listManaged(ctx context.Context, id string) {
	switch c, err := p.servedManaged(ctx, id); {
	case err == nil:
		p.plan.AddCertificate(id, c.Current.Validity.NotAfter)
	case api.Hidden(err):
		p.warn(cloud.ReasonPermission, "the certificate %s cannot be read, so Hawser cannot warn before it expires; %s", id, allowReading)
	}
}

// servedManaged reads a certificate that is in service. It is read again only in a drift check, and seldom, since
// nothing but its dates can change. While the read fails, the last answer counts.
func (p *planner) servedManaged(ctx context.Context, id string) (api.ManagedCertificate, error) {
	const maxAge = 5 * time.Minute
	var notBefore time.Time
	if !p.snapshot.NotBefore.IsZero() {
		notBefore = time.Now().Add(-maxAge)
	}
	value := p.managed.Of(id)
	_, _, err := value.Within(ctx, notBefore, slowReadTimeout)
	if last, _, known := value.Peek(); known {
		return last.ManagedCertificate, last.hidden
	}
	return api.ManagedCertificate{}, err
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
