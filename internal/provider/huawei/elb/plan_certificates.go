package elb

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// certificate is a TLS Secret as the cloud takes it.
type certificate struct {
	secret string
	fields api.CertificateFields
	id     string
}

func (r resolver) resolveCertificates() {
	if !r.spec.Has(spec.Protocol.EndsTLS) {
		return
	}
	for i, name := range r.spec.Listeners.Secrets {
		c, err := certificateOf(name, r.snapshot.Secrets[name])
		if err == nil && c.fields.Domains == "" && (i > 0 || r.spec.Listeners.CertificateID != "") {
			err = errors.New("its certificate has no DNS name, so SNI cannot choose it")
		}
		if err != nil {
			r.frozen = true
			r.plan.Report(cloud.Blocker(cloud.ReasonInvalidSetting, "hawser.io/tls-secret=%q: %v; provide a kubernetes.io/tls Secret of that name in namespace %s",
				name, err, r.snapshot.Owner.Namespace))
			continue
		}
		r.want.certificates = append(r.want.certificates, c)
	}
}

// certificateOf checks a Secret. Its errors never quote the Secret's content.
func certificateOf(name string, secret cloud.Secret) (certificate, error) {
	const maxChain, maxKey = 20000, 8192
	if secret.Err != nil {
		return certificate{}, secret.Err
	}
	chain, key := secret.Certificates(corev1.TLSCertKey), secret.PrivateKey()
	pair, err := tls.X509KeyPair(chain, key)
	switch {
	case secret.Type != corev1.SecretTypeTLS:
		return certificate{}, fmt.Errorf("the Secret has type %q", secret.Type)
	case err != nil:
		return certificate{}, errors.New("tls.crt and tls.key are not a certificate and its private key in PEM")
	case len(chain) > maxChain || len(key) > maxKey:
		return certificate{}, fmt.Errorf("the cloud takes up to %d bytes of certificates and %d of key", maxChain, maxKey)
	}
	// The name follows the content, so that a renewal is a new certificate beside the old one.
	sum := sha256.Sum256(chain)
	return certificate{secret: name, id: unknownID, fields: api.CertificateFields{
		Name: hex.EncodeToString(sum[:16]), Type: "server",
		Domains: strings.Join(pair.Leaf.DNSNames, ","), Chain: string(chain), PrivateKey: string(key),
	}}, nil
}

func (p *planner) planCertificates() {
	for i := range p.want.certificates {
		c := &p.want.certificates[i]
		if have := find(p.have.certificates, func(have api.Certificate) bool { return strings.HasSuffix(have.Name, c.fields.Name) }); have != nil {
			c.id = have.ID
			continue
		}
		if p.frozen {
			continue
		}
		c.fields.Name = p.snapshot.Owner.ShortMark() + " " + c.fields.Name
		c.fields.Description, c.fields.EnterpriseProjectID, p.createsRoot = p.snapshot.Owner.Mark(), p.enterpriseProject, true
		step := cloud.Step{Verb: cloud.Create, Resource: "certificate", Changes: diff{{Field: "Secret", To: c.secret}}, Lane: "certificates"}
		p.add(step, func(ctx context.Context) error {
			created, err := p.cloud.certificates.Create(ctx, c.fields)
			if err == nil {
				c.id = created.ID
			}
			return err
		})
	}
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
