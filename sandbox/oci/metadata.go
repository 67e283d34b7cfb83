package oci

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

type instanceDocument struct {
	ID                 string     `json:"id"`
	Name               string     `json:"displayName"`
	CompartmentID      string     `json:"compartmentId"`
	TenancyID          string     `json:"tenantId"`
	AvailabilityDomain string     `json:"availabilityDomain"`
	FaultDomain        string     `json:"faultDomain"`
	Shape              string     `json:"shape"`
	Region             string     `json:"region"`
	CanonicalRegion    string     `json:"canonicalRegionName"`
	RegionInfo         regionInfo `json:"regionInfo"`
}

// Metadata returns the metadata service of an instance, to be served on loopback and never on the link-local address.
// Its paths start with /opc/v2. The cloud gives a session to the certificate that it hands out.
func (c *Cloud) Metadata(instanceID string) (http.Handler, error) {
	i, err := locked(c, func() (Instance, error) { return c.instances.need(instanceID) })
	if err != nil {
		return nil, err
	}
	leaf, issuer, err := c.issueCertificate(i)
	if err != nil {
		return nil, fmt.Errorf("certify instance %s: %w", i.Name, err)
	}
	document, err := json.Marshal(instanceDocument{
		i.ID, i.Name, i.CompartmentID, c.tenancy, i.AvailabilityDomain, i.FaultDomain, i.Shape, i.Region, c.opts.Region, c.regionInfo(),
	})
	mux := http.NewServeMux()
	for path, content := range map[string]string{
		"instance": string(document), "instance/id": i.ID, "instance/compartmentId": i.CompartmentID,
		"instance/region": i.Region, "instance/canonicalRegionName": c.opts.Region, "instance/regionInfo": c.RegionMetadata(),
		"identity/cert.pem": leaf, "identity/key.pem": instanceKey().PEM, "identity/intermediate.pem": issuer,
	} {
		serve := func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer Oracle" {
				http.Error(w, "The header Authorization: Bearer Oracle is missing", http.StatusUnauthorized)
				return
			}
			_, _ = io.WriteString(w, content)
		}
		mux.HandleFunc("GET /opc/v2/"+path, serve)
		mux.HandleFunc("GET /opc/v2/"+path+"/{$}", serve)
	}
	return mux, err
}

// issueCertificate issues an instance's certificate and its issuer's. The cloud knows the leaf by its fingerprint and follows no
// chain, so one key serves both.
func (c *Cloud) issueCertificate(i Instance) (leafPEM, issuerPEM string, err error) {
	key, from, until := instanceKey().private, time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	issuer := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Sandbox identity intermediate"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	issuerDER, err := x509.CreateCertificate(rand.Reader, issuer, issuer, key.Public(), key)
	if err != nil {
		return "", "", err
	}
	units := []string{"opc-certtype:instance", "opc-compartment:" + i.CompartmentID, "opc-instance:" + i.ID, "opc-tenant:" + c.tenancy}
	leaf := &x509.Certificate{Subject: pkix.Name{CommonName: i.ID, OrganizationalUnit: units}, NotBefore: from, NotAfter: until}
	leafDER, err := x509.CreateCertificate(rand.Reader, leaf, issuer, key.Public(), key)
	if err != nil {
		return "", "", err
	}
	c.keys.change(func() {
		c.keys.signers[c.certificateKeyID(leafDER)] = signer{name: i.ID, public: &key.PublicKey, certified: true}
	})
	return encodePEM("CERTIFICATE", leafDER), encodePEM("CERTIFICATE", issuerDER), nil
}

func (c *Cloud) certificateKeyID(der []byte) string {
	sum := sha256.Sum256(der)
	return c.tenancy + "/fed-x509-sha256/" + withColons(sum[:])
}
