// Package config reads the cloud-config of Oracle Cloud Infrastructure: the YAML file and the
// environment variables that oracle/oci-cloud-controller-manager reads. It makes no network call.
package config

import (
	"cmp"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cloudconfig"
)

// DefaultMetadataURL is the cloud's own instance metadata service.
const DefaultMetadataURL = "http://169.254.169.254/opc/v2"

// Config is a validated cloud-config.
type Config struct {
	// Region is the full name, even if the file has a key such as phx.
	// Region and Compartment are empty if left to the instance's metadata.
	Region, Compartment, VCN string
	// Domain is the realm's domain. It is empty if Region has dots, and so includes one.
	Domain string
	// CAFile holds certificates to trust besides the system's.
	CAFile       string
	IPv6Only     bool
	LoadBalancer LoadBalancer
	// AddressFilter selects the InternalIPs.
	AddressFilter cloud.AddressFilter
	// Credentials are as the file had them at start. The signer reloads them.
	Credentials Credentials
	// MetadataURL has no trailing slash.
	MetadataURL string
	Warnings    []string

	realms     realms
	authOrigin string
	dualStack  bool
}

// Load reads and parses the file.
func Load(path string) (*Config, error) { return cloudconfig.Load(path, Parse) }

// Parse reads and validates the file and the environment. No error or warning quotes a credential.
func Parse(data []byte) (*Config, error) {
	s, err := decode(data)
	if err != nil {
		return nil, err
	}
	c := &Config{
		Credentials:   s.credentials(),
		Compartment:   s.ocid(s.newest("compartment", "auth.compartment"), "compartment", "tenancy"),
		VCN:           s.ocid(s.get("vcn"), "vcn"),
		LoadBalancer:  s.loadBalancer(),
		AddressFilter: s.addressFilter(),
		CAFile:        environment("OCI_DEFAULT_CERTS_PATH").text,
		IPv6Only:      strings.EqualFold(environment("CLUSTER_IP_FAMILY").text, "IPv6"),
		MetadataURL:   cmp.Or(s.url(s.get("metadataURL").or(environment("OCI_METADATA_BASE_URL")), "http", "https"), DefaultMetadataURL),
	}
	s.locate(c)
	s.explainUnused()
	if err := s.Err(); err != nil {
		return nil, err
	}
	c.Warnings = s.Warnings
	return c, nil
}

func (s *source) explainUnused() {
	if v := s.get("rateLimiter"); v.filled() {
		s.Warn("%s is ignored: calls wait for their turn and slow down when the cloud throttles them; set the ceiling with --cloud-api-qps", v.place)
	}
	if v := s.get("metrics"); v.filled() {
		s.Warn("%s is ignored: nothing is pushed to OCI Monitoring; scrape /metrics on the controller's secure port", v.place)
	}
	if v := environment("ENABLE_FLEX_CIDR_CONTROLLER"); strings.EqualFold(v.text, "true") {
		s.Warn("%s is ignored: Hawser assigns no pod CIDRs; let kube-controller-manager or the network plugin assign them", v.place)
	}
}
