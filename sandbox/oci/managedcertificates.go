package oci

import (
	"crypto/tls"
	"fmt"
	"slices"
	"time"
)

// PendingDeletion is the state of a certificate whose deletion is scheduled.
const PendingDeletion = "PENDING_DELETION"

// ManagedCertificate is an imported certificate of the Certificates service.
type ManagedCertificate struct {
	ID            string             `api:"id"`
	Name          string             `api:"name"`
	CompartmentID string             `api:"compartmentId"`
	State         string             `api:"lifecycleState"`
	Created       time.Time          `api:"timeCreated"`
	ConfigType    string             `api:"configType"`
	Current       certificateVersion `api:"currentVersion"`

	pair *tls.Certificate
}

type certificateVersion struct {
	CertificateID string    `api:"certificateId"`
	Number        int       `api:"versionNumber"`
	Created       time.Time `api:"timeCreated"`
	Stages        []string  `api:"stages"`
	Validity      validity  `api:"validity"`
}

type validity struct {
	NotBefore time.Time `api:"timeOfValidityNotBefore"`
	NotAfter  time.Time `api:"timeOfValidityNotAfter"`
}

func (m ManagedCertificate) key() string { return m.ID }

// ImportCertificate adds a certificate to the Certificates service, and returns its id.
func (c *Cloud) ImportCertificate(pair tls.Certificate) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := ManagedCertificate{ID: c.newID("certificate"), CompartmentID: c.compartment, State: Active, Created: time.Now().UTC(), ConfigType: "IMPORTED"}
	m.Name = fmt.Sprint("certificate-", c.serials["certificate"])
	c.putVersion(m, pair)
	return m.ID
}

// RenewCertificate gives a certificate a new current version, which its listeners serve without being written to.
func (c *Cloud) RenewCertificate(id string, pair tls.Certificate) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.putVersion(c.managed.rows[id], pair)
	for _, lb := range c.liveBalancers() {
		c.plane.Apply(c.balancerConfig(lb))
	}
}

// ScheduleCertificateDeletion puts a certificate into the state [PendingDeletion].
func (c *Cloud) ScheduleCertificateDeletion(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.managed.rows[id]
	m.State = PendingDeletion
	c.managed.put(m, 0)
}

func (c *Cloud) putVersion(m ManagedCertificate, pair tls.Certificate) {
	m.pair, m.Current = &pair, certificateVersion{
		CertificateID: m.ID, Number: m.Current.Number + 1, Created: time.Now().UTC(), Stages: []string{"CURRENT", "LATEST"},
		Validity: validity{pair.Leaf.NotBefore.UTC(), pair.Leaf.NotAfter.UTC()},
	}
	c.managed.put(m, 0)
}

func (c *Cloud) getManagedCertificate(r *request) (any, error) { return c.managed.need(r.params[0]) }

// checkManaged checks the certificates that a listener newly names.
func (c *Cloud) checkManaged(before, l Listener) error {
	switch {
	case l.TLS == nil || len(l.TLS.CertificateIDs) == 0:
		return nil
	case l.TLS.Certificate != "":
		return invalid("Listener %s has both a certificate bundle and a certificate id.", l.Name)
	case before.TLS != nil && slices.Equal(before.TLS.CertificateIDs, l.TLS.CertificateIDs):
		return nil
	}
	m, err := c.managed.related(l.TLS.CertificateIDs[0])
	if err != nil {
		return err
	}
	return check(m.State == Active, "The certificate %s is %s.", m.ID, m.State)
}

// servedBy returns the certificate that a listener presents.
func (c *Cloud) servedBy(lb Balancer, l Listener) Certificate {
	if len(l.TLS.CertificateIDs) == 0 {
		return lb.Certificates[l.TLS.Certificate]
	}
	m := c.managed.rows[l.TLS.CertificateIDs[0]]
	return Certificate{Name: m.ID, pair: m.pair}
}
