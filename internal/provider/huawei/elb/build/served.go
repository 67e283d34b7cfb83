package build

import "cmp"

// listServed tells the core when the certificates on the listeners expire.
func (b *builder) listServed() {
	if len(b.have.ServedCertificates) == 0 {
		return
	}
	// This includes Secrets that are refused for their dates, so that a certificate keeps its name when it expires.
	secretOf := map[string]string{}
	for _, name := range b.spec.Listeners.Secrets {
		if c, err := certificateOf(name, b.snapshot.Secrets[name]); err == nil {
			secretOf[b.have.Uploaded(c)] = name
		}
	}
	for _, c := range b.have.ServedCertificates {
		b.AddCertificate(cmp.Or(secretOf[c.ID], c.ID), c.Expires.Parse())
	}
}
