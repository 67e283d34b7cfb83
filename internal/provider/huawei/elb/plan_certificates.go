package elb

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// certificate is a TLS Secret as the cloud takes it.
type certificate struct {
	secret string
	fields model.CertificateFields
	id     string
	// failed is set when its upload has failed.
	failed bool
}

// resolveCertificates reads the Secrets. One that cannot be used stops the ports that end TLS, and no other.
func (r resolver) resolveCertificates() {
	for i, name := range r.spec.Listeners.Secrets {
		c, err := certificateOf(name, r.snapshot.Secrets[name])
		if err == nil && c.fields.Domains == "" && (i > 0 || r.spec.Listeners.CertificateID != "") {
			err = errors.New("its certificate has no DNS name, so SNI cannot choose it")
		}
		if err != nil {
			r.refuseSecret(name, fmt.Sprintf("%v; provide a kubernetes.io/tls Secret of that name in namespace %s", err, r.snapshot.Owner.Namespace))
			continue
		}
		if err := r.snapshot.Secrets[name].CheckDates(time.Now()); err != nil {
			r.refuseSecret(name, fmt.Sprintf("the Secret %s %v", name, err))
			continue
		}
		r.want.certificates = append(r.want.certificates, c)
	}
}

func (r resolver) refuseSecret(name, why string) {
	for i := range r.want.ports {
		port := &r.want.ports[i]
		port.Frozen = port.Frozen || port.Listener.EndsTLS()
	}
	r.plan.Report(cloud.Blocker(cloud.ReasonInvalidSetting, "hawser.io/tls-secret=%q: %s", name, why))
}

// checkExpiry reports the expired certificates that the Service names by id. No listener gets one that it does not have.
func (r resolver) checkExpiry(context.Context) error {
	for _, id := range slices.Sorted(maps.Keys(namedCertificates(r.spec))) {
		c, _ := r.project.certificates.One(id)
		expires := c.Expires.Parse()
		// An authority may be a bundle, of which the cloud dates only one.
		if c.Type != "server" || expires.IsZero() || expires.After(time.Now()) {
			continue
		}
		r.block(cloud.ReasonInvalidSetting, "the certificate %q expired on %s; renew it in the console, or name a valid one", id, expires.UTC().Format(time.RFC3339))
		served := r.site != nil && slices.ContainsFunc(r.site.mine, func(l model.Listener) bool { return l.CertificateID == id || slices.Contains(l.SNI, id) })
		if !served {
			r.frozen, r.want.namedUsable = true, false
		}
	}
	return nil
}

// certificateOf checks a Secret. Its errors never quote the Secret's content.
func certificateOf(name string, secret cloud.Secret) (certificate, error) {
	const maxChain, maxKey = 20000, 8192
	if secret.Err != nil {
		return certificate{}, secret.Err
	}
	chain, key := secret.Chain(), secret.PrivateKey()
	leaf, err := secret.CheckKeyPair()
	switch {
	case secret.Type != corev1.SecretTypeTLS:
		return certificate{}, fmt.Errorf("the Secret has type %q", secret.Type)
	case err != nil:
		return certificate{}, err
	case len(chain) > maxChain || len(key) > maxKey:
		return certificate{}, fmt.Errorf("the cloud takes up to %d bytes of certificates and %d of key", maxChain, maxKey)
	}
	// The name follows the content, so that a renewal is a new certificate beside the old one.
	sum := sha256.Sum256(chain)
	return certificate{secret: name, id: unknownID, fields: model.CertificateFields{
		Name: hex.EncodeToString(sum[:16]), Type: "server",
		Domains: strings.Join(leaf.DNSNames, ","), Chain: string(chain), PrivateKey: string(key),
	}}, nil
}

// planCertificates uploads the Secrets that a listener will use. Unused certificates go first, to make room.
func (p *planner) planCertificates() {
	for i := range p.want.certificates {
		c := &p.want.certificates[i]
		if have := find(p.have.certificates, func(have model.Certificate) bool { return strings.HasSuffix(have.Name, c.fields.Name) }); have != nil {
			c.id = have.ID
		}
	}
	for _, c := range p.have.certificates {
		if len(p.have.users[c.ID]) == 0 && !p.wantsCertificate(c.ID) && (!p.frozen || len(p.want.certificates) > 0) {
			step := cloud.Step{Verb: cloud.Delete, Resource: "certificate " + c.ID, Lane: "certificate " + c.ID}
			p.add(step, func(ctx context.Context) error { return p.removeCertificate(ctx, c) })
		}
	}
	for i := range p.want.certificates {
		if c := &p.want.certificates[i]; c.id == unknownID && p.willServe(c) {
			p.uploadCertificate(c)
		}
	}
}

func (p *planner) uploadCertificate(c *certificate) {
	c.fields.Name = p.snapshot.Owner.ShortMark() + " " + c.fields.Name
	c.fields.Description, c.fields.EnterpriseProjectID, p.createsRoot = p.snapshot.Owner.Mark(), p.enterpriseProject, true
	step := cloud.Step{Verb: cloud.Create, Resource: "certificate", Changes: diff{{Field: "Secret", To: c.secret}}, Lane: "Secret " + c.secret}
	p.add(step, func(ctx context.Context) error {
		created, err := p.cloud.certificates.Create(ctx, c.fields)
		c.failed = err != nil
		if err == nil {
			c.id = created.ID
		}
		return err
	})
}

func (p *planner) wantsCertificate(id string) bool {
	return slices.ContainsFunc(p.want.certificates, func(want certificate) bool { return want.id == id })
}

// willServe reports whether a listener gets the certificate. That of a frozen port gets only renewals.
func (p *planner) willServe(c *certificate) bool {
	return slices.ContainsFunc(p.want.ports, func(port portMembers) bool {
		if !p.frozenFor(port.Port) {
			return port.Listener.EndsTLS()
		}
		l := port.listener
		return l != nil && slices.ContainsFunc(append([]string{l.CertificateID}, l.SNI...), func(id string) bool { return p.successor(*l, id) == c })
	})
}

// successor returns the renewal of one of a listener's certificates, or nil. The cloud does not record
// which Secret a certificate came from, so its names tell, or else its place as the default.
func (p *planner) successor(l model.Listener, id string) *certificate {
	old := find(p.have.certificates, func(c model.Certificate) bool { return c.ID == id })
	if old == nil || p.wantsCertificate(id) {
		return nil
	}
	names := strings.Split(old.Domains, ",")
	sameNames := func(c certificate) bool { return model.SameSet(strings.Split(c.fields.Domains, ","), names) }
	replacesDefault := func(c certificate) bool {
		return id == l.CertificateID && c.secret == p.spec.Listeners.Secrets[0]
	}
	sharesName := func(c certificate) bool {
		return slices.ContainsFunc(strings.Split(c.fields.Domains, ","), func(name string) bool { return slices.Contains(names, name) })
	}
	for _, fits := range []func(certificate) bool{sameNames, sharesName, replacesDefault} {
		c := find(p.want.certificates, func(c certificate) bool { return fits(c) && c.id != l.CertificateID && !slices.Contains(l.SNI, c.id) })
		switch {
		case c == nil:
		case c.failed:
			return nil
		default:
			return c
		}
	}
	return nil
}

// certificateIDs returns the default certificate of the Service's listeners, and those chosen by SNI.
func (p *planner) certificateIDs() (first string, sni []string) {
	var ids []string
	if id := p.spec.Listeners.CertificateID; id != "" {
		ids = append(ids, id)
	}
	for _, c := range p.want.certificates {
		ids = append(ids, c.id)
	}
	return ids[0], slices.Compact(slices.Sorted(slices.Values(append(ids[1:], p.spec.Listeners.SNI...))))
}
