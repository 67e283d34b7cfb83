package build

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// certificates holds the Service's usable certificates.
type certificates struct {
	fromSecrets []state.Certificate
	// clientCA is the named client CA, if it exists and may be used.
	clientCA string
	// namedUsable is set if every certificate named by id exists and has no error.
	namedUsable bool
}

// readSecrets freezes the ports that end TLS if a Secret cannot be used.
func (b *builder) readSecrets() {
	for i, name := range b.spec.Listeners.Secrets {
		secret := b.snapshot.Secrets[name]
		c, err := certificateOf(name, secret)
		if err == nil && c.Domains == "" && (i > 0 || b.spec.Listeners.CertificateID != "") {
			err = errors.New("its certificate has no DNS name, so SNI cannot choose it")
		}
		if err != nil {
			b.refuseSecret(name, fmt.Sprintf("%v; provide a kubernetes.io/tls Secret of that name in namespace %s", err, b.snapshot.Owner.Namespace))
		} else if err := secret.CheckDates(time.Now()); err != nil {
			b.refuseSecret(name, fmt.Sprintf("the Secret %s %v", name, err))
		} else {
			b.tls.fromSecrets = append(b.tls.fromSecrets, c)
		}
	}
}

func (b *builder) refuseSecret(name, why string) {
	for _, p := range b.ports {
		p.Frozen = p.Frozen || p.Listener.EndsTLS()
	}
	b.Report(cloud.Blocker(cloud.ReasonInvalidSetting, "hawser.io/tls-secret=%q: %s", name, why))
}

// certificateOf checks a Secret. Its errors never quote the Secret's content.
func certificateOf(name string, secret cloud.Secret) (c state.Certificate, _ error) {
	const maxChain, maxKey = 20000, 8192
	if secret.Err != nil {
		return c, secret.Err
	}
	chain, key := secret.Chain(), secret.PrivateKey()
	leaf, err := secret.CheckKeyPair()
	switch {
	case secret.Type != corev1.SecretTypeTLS:
		return c, fmt.Errorf("the Secret has type %q", secret.Type)
	case err != nil:
		return c, err
	case len(chain) > maxChain || len(key) > maxKey:
		return c, fmt.Errorf("the cloud takes up to %d bytes of certificates and %d of key", maxChain, maxKey)
	}
	sum := sha256.Sum256(chain)
	return state.Certificate{
		Secret: name, Digest: hex.EncodeToString(sum[:16]),
		Domains: strings.Join(leaf.DNSNames, ","), Chain: string(chain), PrivateKey: string(key),
	}, nil
}

func (b *builder) checkNamedCertificates() {
	types := b.spec.NamedCertificates()
	// While the defaults are unknown, so is whether the namespace may name any.
	b.tls.namedUsable = len(types) > 0 && !b.spec.AccessInvalid && b.snapshot.Defaults != nil
	for _, id := range slices.Sorted(maps.Keys(types)) {
		c := ptr.Deref(model.ByID(b.have.NamedCertificates, id), model.Certificate{})
		switch m := mark.OnCertificate(c); {
		case m.Present && b.otherTenant(m.Owner):
			b.tls.namedUsable = false
			b.freeze(cloud.ReasonInvalidSetting,
				"the certificate %q comes from a Secret of another namespace or cluster; use hawser.io/tls-secret with a Secret of your own", id)
		case c.Type != types[id] && b.have.Unlisted.Certificates == nil:
			b.tls.namedUsable = false
			b.freeze(cloud.ReasonInvalidSetting,
				"the annotations name the certificate %q, but this project has none of type %s with that id; correct the id", id, types[id])
		case id == b.spec.Listeners.ClientCAID && !b.forbidden.Has(id):
			b.tls.clientCA = id
		}
	}
}

// checkExpiry reports expired certificates named by id, and keeps them off listeners that lack them.
func (b *builder) checkExpiry() {
	for _, c := range b.have.NamedCertificates {
		expires := c.Expires.Parse()
		// A CA may be a bundle, of which the cloud shows only one date.
		if c.Type != "server" || expires.IsZero() || expires.After(time.Now()) {
			continue
		}
		b.block(cloud.ReasonInvalidSetting, "the certificate %q expired on %s; renew it in the console, or name a valid one",
			c.ID, expires.UTC().Format(time.RFC3339))
		if !slices.ContainsFunc(b.lb.OwnListeners, func(l model.Listener) bool { return l.Serves(c.ID) }) {
			b.frozen, b.tls.namedUsable = true, false
		}
	}
}

// askedTLS returns the certificates that the settings give. The first is the default.
func (b *builder) askedTLS() state.TLS {
	asked := b.spec.Listeners
	var refs []state.CertificateRef
	if asked.CertificateID != "" {
		refs = byID(asked.CertificateID)
	}
	for _, c := range b.tls.fromSecrets {
		refs = append(refs, state.CertificateRef{Secret: c.Secret})
	}
	return state.TLS{Default: refs[0], SNI: append(refs[1:], byID(asked.SNI...)...), ClientCAID: asked.ClientCAID}
}

func byID(ids ...string) (refs []state.CertificateRef) {
	for _, id := range ids {
		refs = append(refs, state.CertificateRef{ID: id})
	}
	return refs
}
