package huawei

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"regexp"
	"slices"
	"strings"
)

const (
	certificateServer = "server"
	certificateClient = "client"
)

var certificateDomain = regexp.MustCompile(`^(\*\.)?[a-z0-9]([a-z0-9.-]{0,98}[a-z0-9])?$`)

type certificateView struct {
	Certificate
	stamps
	AdminStateUp bool     `json:"admin_state_up"`
	Expires      string   `json:"expire_time"`
	CommonName   string   `json:"common_name"`
	Names        []string `json:"subject_alternative_names"`
}

// certificateView never shows the private key. An account can turn off its display, so no client may rely on it.
func (c *Cloud) certificateView(r *request, cert Certificate) certificateView {
	cert.PrivateKey = ""
	view := certificateView{Certificate: cert, stamps: c.stamps(r, cert.Meta), AdminStateUp: true}
	if leaf, err := cert.leaf(); err == nil {
		view.Expires, view.CommonName, view.Names = leaf.NotAfter.UTC().Format(timeZoned), leaf.Subject.CommonName, leaf.DNSNames
	}
	return view
}

func (cert Certificate) leaf() (*x509.Certificate, error) {
	block, _ := pem.Decode([]byte(cert.PEM))
	if block == nil {
		return nil, invalid("Parameter certificate is not in PEM format.")
	}
	leaf, err := x509.ParseCertificate(block.Bytes)
	return leaf, check(err == nil, "Parameter certificate is not an X.509 certificate.")
}

func (cert Certificate) domains() []string {
	if cert.Domain == "" {
		return nil
	}
	return strings.Split(strings.ToLower(cert.Domain), ",")
}

func (c *Cloud) needCertificate(id string) (Certificate, error) {
	return c.db.certificates.need(id, codeELBMissing, "Certificate")
}

func (c *Cloud) checkCertificateUse(id, kind string) error {
	cert, err := c.needCertificate(id)
	return cmp.Or(err, check(cert.Type == kind, "Certificate %s is not of type %s.", id, kind))
}

func (c *Cloud) createCertificate(r *request) (reply, error) {
	body := struct {
		Certificate
		projectFields
		AdminStateUp bool `json:"admin_state_up"`
	}{Certificate: Certificate{Type: certificateServer}}
	sent, err := r.unwrap("certificate", &body)
	project, projectErr := c.enterpriseProject(sent, body.EnterpriseProjectID)
	if err = cmp.Or(err, sent.forbid("is read-only", "id"), projectErr, c.checkProject(body.projectFields),
		oneOf("type", body.Type, certificateServer, certificateClient), checkELBQuota("certificate", c.quotas.Certificates, c.db.certificates.size()+1),
	); err != nil {
		return nil, err
	}
	body.Meta, body.EnterpriseProjectID = c.newMeta(r.signed), project
	return c.storeCertificate(r, body.Certificate)
}

func (c *Cloud) updateCertificate(r *request) (reply, error) {
	cert, missing := c.needCertificate(r.id())
	_, err := r.unwrap("certificate", &cert.CertificateSettings)
	servesSNI := c.db.listeners.has(func(l *Listener) bool { return slices.Contains(l.SNICertificateIDs, cert.ID) })
	if err = cmp.Or(missing, err, check(!servesSNI || cert.Domain != "", "SNI certificate %s must keep a domain.", cert.ID)); err != nil {
		return nil, err
	}
	cert.touch()
	return c.storeCertificate(r, cert)
}

func (c *Cloud) storeCertificate(r *request, cert Certificate) (reply, error) {
	_, leafErr := cert.leaf()
	domainErrs := mapped(cert.domains(), func(domain string) error {
		return check(certificateDomain.MatchString(domain), "Domain %q is not a host name.", domain)
	})
	if err := cmp.Or(checkTexts(cert.Name, cert.Description), maxLength("certificate", cert.PEM, 20000), maxLength("private_key", cert.PrivateKey, 8192),
		leafErr, cmp.Or(domainErrs...), inRange("the number of domains", len(domainErrs), 0, 100),
	); err != nil {
		return nil, err
	}
	if cert.Type == certificateServer {
		pair, err := tls.X509KeyPair([]byte(cert.PEM), []byte(cert.PrivateKey))
		if err != nil {
			return nil, invalid("Parameter private_key is missing, or does not belong to the certificate.")
		}
		c.keyPairs[cert.ID] = &pair
	}
	c.db.certificates.put(cert)
	return reply{"certificate": c.certificateView(r, cert)}, nil
}

func (c *Cloud) listCertificates(r *request) (reply, error) {
	return list(c, r, listing[Certificate]{key: "certificates", fields: "id name description domain type"}, c.db.certificates.inIDOrder(), c.certificateView)
}

func (c *Cloud) showCertificate(r *request) (reply, error) {
	cert, err := c.needCertificate(r.id())
	return reply{"certificate": c.certificateView(r, cert)}, err
}

func (c *Cloud) deleteCertificate(r *request) (reply, error) {
	cert, err := c.needCertificate(r.id())
	if err != nil {
		return nil, err
	}
	if user, ok := c.db.listeners.find(func(l *Listener) bool {
		return l.CertificateID == cert.ID || l.ClientCAID == cert.ID || slices.Contains(l.SNICertificateIDs, cert.ID)
	}); ok {
		return nil, conflict(codeELBConflict, "Certificate %s is used by listener %s.", cert.ID, user.ID)
	}
	c.db.certificates.remove(cert.ID)
	delete(c.keyPairs, cert.ID)
	return nil, nil
}
