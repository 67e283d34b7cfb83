package huawei

import (
	"cmp"
	"crypto/tls"
	"maps"
	"slices"
)

// SecurityPolicy is a custom choice of TLS versions and ciphers. Only the versions reach the data path.
type SecurityPolicy struct {
	Meta
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Protocols   []string `json:"protocols"`
	Ciphers     []string `json:"ciphers"`
}

var tlsVersions = map[string]uint16{"TLSv1": tls.VersionTLS10, "TLSv1.1": tls.VersionTLS11, "TLSv1.2": tls.VersionTLS12, "TLSv1.3": tls.VersionTLS13}

func (c *Cloud) needSecurityPolicy(id string) (SecurityPolicy, error) {
	return c.db.securityPolicies.need(id, codeELBMissing, "Security policy")
}

func (c *Cloud) createSecurityPolicy(r *request) (reply, error) {
	var p SecurityPolicy
	sent, err := r.unwrap("security_policy", &p)
	err = cmp.Or(err, sent.forbid("is read-only", "id"), checkTexts(p.Name, p.Description),
		check(len(p.Protocols) > 0 && len(p.Ciphers) > 0, "Parameters protocols and ciphers must not be empty."))
	for _, protocol := range p.Protocols {
		err = cmp.Or(err, oneOf("protocols", protocol, slices.Sorted(maps.Keys(tlsVersions))...))
	}
	if err != nil {
		return nil, err
	}
	p.Meta = c.newMeta(r.signed)
	c.db.securityPolicies.put(p)
	return reply{"security_policy": p}, nil
}

func (c *Cloud) showSecurityPolicy(r *request) (reply, error) {
	p, err := c.needSecurityPolicy(r.id())
	return reply{"security_policy": p}, err
}

// checkSecurityPolicy follows the SDK, by which only an HTTPS listener of a dedicated load balancer has a custom policy.
func (c *Cloud) checkSecurityPolicy(l Listener) error {
	if l.SecurityPolicyID == "" {
		return nil
	}
	_, missing := c.needSecurityPolicy(l.SecurityPolicyID)
	return cmp.Or(missing, check(l.Protocol == protocolHTTPS, "Parameter security_policy_id does not apply to a %s listener.", l.Protocol))
}

// versionsOf returns the lowest and highest version of TLS that a listener accepts. A custom policy takes precedence.
func (c *Cloud) versionsOf(l *Listener) [2]uint16 {
	custom, ok := c.db.securityPolicies.get(l.SecurityPolicyID)
	if !ok {
		return tlsPolicies[l.TLSPolicy]
	}
	versions := mapped(custom.Protocols, func(name string) uint16 { return tlsVersions[name] })
	return [2]uint16{slices.Min(versions), slices.Max(versions)}
}
