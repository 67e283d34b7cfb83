package oci

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"slices"
	"strings"
)

// checkConsistency checks a changed load balancer as a whole: its limits, port collisions and the references between its parts.
func (c *Cloud) checkConsistency(before, lb Balancer) error {
	prefix := Limit(lb.Kind)
	err := cmp.Or(
		c.checkLimit(prefix+"-listeners", len(before.Listeners), len(lb.Listeners)),
		c.checkLimit(prefix+"-backend-sets", len(before.BackendSets), len(lb.BackendSets)),
		c.checkLimit(prefix+"-backends", before.backendCount(), lb.backendCount()),
		c.checkLimit(LBRules, before.ruleCount(), lb.ruleCount()),
	)
	for _, set := range sorted(lb.BackendSets) {
		err = cmp.Or(err, lb.checkCertificate(set.TLS, false),
			c.checkLimit(prefix+"-backends-per-set", len(before.BackendSets[set.Name].Backends), len(set.Backends)),
			check(lb.Kind == LB || lb.IPVersion == DualStack || lb.IPVersion == set.IPVersion,
				"Backend set %s has an IP version that the load balancer lacks.", set.Name))
	}
	all := sorted(lb.Listeners)
	for i, l := range all {
		err = cmp.Or(err, lb.checkLinks(l), c.checkManaged(before.Listeners[l.Name], l),
			check(!slices.ContainsFunc(all[:i], l.collidesWith), "Listener %s: port %d is used by another listener.", l.Name, l.Port))
	}
	return err
}

func (lb Balancer) backendCount() (n int) {
	for _, set := range lb.BackendSets {
		n += len(set.Backends)
	}
	return n
}

func (lb Balancer) ruleCount() (n int) {
	for _, set := range lb.RuleSets {
		n += len(set.Rules)
	}
	return n
}

func (lb Balancer) checkLinks(l Listener) error {
	set, ok := lb.BackendSets[l.BackendSet]
	err := cmp.Or(check(ok, "Listener %s needs the backend set %s.", l.Name, l.BackendSet), lb.checkCertificate(l.TLS, true),
		check(set.IPVersion == l.IPVersion, "Listener %s and its backend set differ in their IP version.", l.Name))
	for _, name := range l.RuleSets {
		err = cmp.Or(err, check(lb.RuleSets[name].Name != "", "Listener %s needs the rule set %s.", l.Name, name))
	}
	for _, name := range l.Hostnames {
		err = cmp.Or(err, check(lb.Hostnames[name].Name != "", "Listener %s needs the hostname %s.", l.Name, name))
	}
	return err
}

func (lb Balancer) checkCertificate(config *TLS, needsKey bool) error {
	if config == nil || config.Certificate == "" {
		return nil
	}
	cert, ok := lb.Certificates[config.Certificate]
	return cmp.Or(check(ok, "There is no certificate %s.", config.Certificate),
		check(cert.pair != nil || !needsKey, "The certificate %s has no private key.", config.Certificate))
}

func (lb Balancer) usesCertificate(name string) bool {
	configs := slices.Concat(
		mapped(sorted(lb.Listeners), func(l Listener) *TLS { return l.TLS }), mapped(sorted(lb.BackendSets), func(s BackendSet) *TLS { return s.TLS }))
	return slices.ContainsFunc(configs, func(config *TLS) bool { return config != nil && config.Certificate == name })
}

func (l Listener) carriesTCP() bool { return l.Protocol != "UDP" }

func (l Listener) carriesUDP() bool { return strings.HasSuffix(l.Protocol, "UDP") }

// collidesWith lets HTTP listeners share a port if their hostnames differ.
func (l Listener) collidesWith(other Listener) bool {
	if l.Protocol == "HTTP" && other.Protocol == "HTTP" && !slices.Equal(l.Hostnames, other.Hostnames) {
		return false
	}
	return l.Port == other.Port && l.IPVersion == other.IPVersion && (l.carriesTCP() && other.carriesTCP() || l.carriesUDP() && other.carriesUDP())
}

func completeListener(_ *Cloud, lb Balancer, l *Listener) error {
	if lb.Kind == NLB {
		return nil
	}
	l.Protocol = strings.ToUpper(l.Protocol)
	idle := 60
	if l.Protocol == "TCP" {
		idle = 300
	}
	l.Connection.Idle = cmp.Or(l.Connection.Idle, idle)
	return cmp.Or(oneOf("protocol", l.Protocol, "TCP", "HTTP", "HTTP2", "GRPC"), completeTLS(&l.TLS),
		check(l.TLS != nil || !l.speaksHTTP2(), "Listener %s needs an SSL configuration for %s.", l.Name, l.Protocol))
}

func (l Listener) speaksHTTP2() bool { return l.Protocol == "HTTP2" || l.Protocol == "GRPC" }

// completeTLS accepts only Oracle's predefined cipher suites, which it recognises by the prefix "oci-".
func completeTLS(config **TLS) error {
	if *config == nil {
		return nil
	}
	own := **config
	if *config = &own; len(own.Protocols) == 0 {
		own.Protocols = []string{"TLSv1.2"}
	}
	return cmp.Or(
		check(own.Certificate != "" || len(own.CertificateIDs)+len(own.AuthorityIDs) > 0, "An SSL configuration needs a certificate."),
		check(strings.HasPrefix(own.CipherSuite, "oci-") && own.CipherSuite != customizedSuite, "There is no cipher suite %q.", own.CipherSuite),
	)
}

func completeCertificate(_ *Cloud, _ Balancer, cert *Certificate) error {
	key, passphrase := []byte(cert.PrivateKey), []byte(cert.Passphrase)
	cert.PrivateKey, cert.Passphrase = "", ""
	if cert.CA != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(cert.CA)) {
		return invalid("The CA certificate of %s is not valid PEM.", cert.Name)
	}
	if cert.Public == "" && len(key) == 0 {
		return check(cert.CA != "", "The bundle %s is empty.", cert.Name)
	}
	if block, _ := pem.Decode(key); block != nil && block.Headers["DEK-Info"] != "" {
		der, err := x509.DecryptPEMBlock(block, passphrase) //nolint:staticcheck // This old format is the one that the API takes.
		if err != nil {
			return invalid("The passphrase of %s is wrong.", cert.Name)
		}
		key = []byte(encodePEM(block.Type, der))
	}
	pair, err := tls.X509KeyPair([]byte(cert.Public+"\n"+cert.CA), key)
	cert.pair = &pair
	return check(err == nil, "The certificate and private key of %s are malformed or do not match.", cert.Name)
}
