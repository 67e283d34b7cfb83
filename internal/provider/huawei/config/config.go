// Package config reads the cloud-config file of Huawei Cloud and its partner clouds.
package config

import (
	"cmp"
	"os"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cloudconfig"
)

// Config is a validated cloud-config.
type Config struct {
	// Region and Cloud make up the hosts that Endpoints does not name. See [Config.Host].
	Region, Cloud string
	Endpoints     Endpoints
	// Credentials are as the file had them at start. The API client reloads them.
	Credentials
	ProjectID string
	// ProjectName is looked up if ProjectID is empty. It defaults to the region.
	ProjectName         string
	EnterpriseProjectID string
	// Profile is always set.
	Profile Profile
	// CAFile holds certificates to trust besides the system's.
	CAFile string
	// ProviderIDPrefix precedes the server's id in a new Node's providerID.
	ProviderIDPrefix string
	ProviderIDOnly   bool
	// VPCID may be wrong in a long-working file, because earlier controllers hardly used it.
	VPCID string
	// SubnetID is a network id or an IPv4 subnet id.
	SubnetID        string
	SecurityGroupID string
	LoadBalancer    LoadBalancer
	// AddressFilter selects the InternalIPs. A subnet may be named by any of its ids.
	AddressFilter cloud.AddressFilter
	// Routes turns on VPC routes for pod CIDRs.
	Routes        bool
	RouteTableIDs []string
	Warnings      []string
}

const (
	bareID          = "bare"
	providerIDFirst = "providerID-first"
	providerIDOnly  = "providerID-only"
)

// Load reads and parses the file.
func Load(path string) (*Config, error) { return cloudconfig.Load(path, Parse) }

// Parse reads and validates the INI or the JSON form. Where the file holds no credentials, it takes
// them from the SDK's environment variables. No error or warning quotes a credential.
func Parse(data []byte) (*Config, error) {
	s, err := decodeFile(data)
	if err != nil {
		return nil, err
	}
	fromVariables := s.readOpenStackVariables()
	c := &Config{Credentials: s.credentials(), LoadBalancer: s.loadBalancer()}
	c.FromEnvironment = c.FromEnvironment || fromVariables
	s.locate(c)
	s.project(c)
	s.cluster(c)
	if err := s.Err(); err != nil {
		return nil, err
	}
	c.Warnings = s.Warnings
	return c, nil
}

func (s *source) project(c *Config) {
	g := &s.Global
	c.ProjectID = s.matching(s.either(&g.ProjectID, &g.TenantID), idShape, "the project's id, or leave it out")
	c.ProjectName = s.matching(s.either(&g.ProjectName, &g.TenantName), idShape, "the project's name, or leave it out")
	if c.ProjectID == "" && c.ProjectName == "" && c.FromEnvironment {
		c.ProjectID = s.matching(s.environment(envProjectID), idShape, "the project's id, or unset it")
	}
	c.EnterpriseProjectID = s.matching(&g.EnterpriseProjectID, idShape, "the enterprise project's id, or leave it out")
}

func (s *source) cluster(c *Config) {
	g := &s.Global
	c.CAFile = g.CAFile.String()
	const verified = "is ignored: certificates are always verified; name a private CA in ca-file"
	if strings.EqualFold(g.Insecure.String(), "true") {
		s.Warn("[Global] insecure " + verified)
	}
	if strings.EqualFold(g.TLSInsecure.String(), "true") {
		s.Warn("[Global] tls-insecure " + verified)
	}
	if format := s.choice(&g.ProviderIDFormat, bareID, "huaweicloud://", "huaweicloud:///", "openstack:///"); format != bareID {
		c.ProviderIDPrefix = format
	}
	// Only warn: kubernetes-sigs/cloud-provider-huaweicloud accepts any value here.
	mode := cmp.Or(g.NodeLookupMode.String(), providerIDFirst)
	c.ProviderIDOnly = strings.EqualFold(mode, providerIDOnly)
	if !c.ProviderIDOnly && !strings.EqualFold(mode, providerIDFirst) {
		s.Warn("%s has the unknown value %s and is ignored: set it to %s or %s",
			s.place(&g.NodeLookupMode), cloudconfig.Quote(mode), providerIDFirst, providerIDOnly)
	}
	c.VPCID, c.SecurityGroupID = s.either(&s.VPC.ID, &s.LoadBalancer.VPCID).String(), s.VPC.SecurityGroupID.String()
	c.SubnetID = s.either(&s.VPC.SubnetID, &s.LoadBalancer.SubnetID).String()
	c.AddressFilter = s.addressFilter()
	c.Routes = s.boolean(&s.Routes.Enabled)
	c.RouteTableIDs = s.Routes.RouteTableID.list()
}

// environment returns a variable as if it were a key of the file.
func (s *source) environment(name string) *value {
	v := value(os.Getenv(name))
	s.places[&v] = "the environment variable " + name
	return &v
}
