package config

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/oracle/oci-go-sdk/v65/common"

	"hawser.io/hawser/internal/cloudapi/cloudconfig"
)

// Service is one of the cloud's APIs.
type Service string

// The services. Their values are used as metric labels.
const (
	// Core is compute and networking.
	Core     Service = "core"
	LB       Service = "lb"
	NLB      Service = "nlb"
	Identity Service = "identity"
	// Certificates is the management API of the Certificates service.
	Certificates Service = "certificates"
	// Auth issues session tokens to instances.
	Auth Service = "auth"
)

// Origin returns a service's "https://host[:port]", or "" until the region is known.
func (c *Config) Origin(s Service) string {
	if s == Auth && c.authOrigin != "" {
		return c.authOrigin
	}
	// The hosts are those of the SDK's clients.
	name, zone := "iaas", ""
	switch s {
	case Core:
		if c.dualStack {
			zone = "ds.oci."
		}
	case LB:
	case NLB:
		name, zone = "network-load-balancer-api", "oci."
	case Identity:
		name, zone = "identity", "oci."
	case Certificates:
		name, zone = "certificatesmanagement", "oci."
	case Auth:
		name = "auth"
	}
	switch {
	case strings.Contains(c.Region, "."):
		return "https://" + name + "." + cloudconfig.WithoutDefaultPort(c.Region)
	case c.Region == "" || c.Domain == "":
		return ""
	}
	return "https://" + name + "." + c.Region + "." + zone + cloudconfig.WithoutDefaultPort(c.Domain)
}

// RegionInfo describes a region, in OCI_REGION_METADATA and in an instance's metadata.
type RegionInfo struct {
	Name   string `json:"regionIdentifier"`
	Key    string `json:"regionKey"`
	Domain string `json:"realmDomainComponent"`
}

func (r RegionInfo) valid() bool {
	return cloudconfig.LabelShape.MatchString(r.Name) && cloudconfig.HostShape.MatchString(r.Domain)
}

func (r RegionInfo) is(name string) bool {
	return r.valid() && (strings.EqualFold(name, r.Name) || strings.EqualFold(name, r.Key))
}

// realms holds what environment variables say about regions that the SDK does not know.
type realms struct {
	described     RegionInfo
	defaultDomain string
}

func (s *source) locate(c *Config) {
	if v := environment("OCI_REGION_METADATA"); v.filled() {
		if json.Unmarshal([]byte(v.text), &c.realms.described) != nil || !c.realms.described.valid() {
			s.invalid(v, "a JSON object with regionIdentifier, regionKey and realmDomainComponent")
		}
	}
	if v := environment("OCI_DEFAULT_REALM"); v.filled() {
		c.realms.defaultDomain = v.text
		if !cloudconfig.HostShape.MatchString(v.text) {
			s.invalid(v, "a bare domain, such as oraclecloud.com")
		}
	}
	c.authOrigin = s.url(environment("OCI_SDK_AUTH_CLIENT_REGION_URL"), "https")
	c.dualStack = strings.EqualFold(environment("OCI_DUAL_STACK_ENDPOINT_ENABLED").text, "true")
	if v := s.get("auth.region"); v.filled() && !c.setRegion(v.text, RegionInfo{}) {
		s.Refuse("%s names the unknown region %s: set it to a region's name or key, such as us-phoenix-1 or phx; %s", v.place, v.shown(), newRegionHelp)
	}
}

const newRegionHelp = "for a region that is newer than Hawser, give its realm's domain in OCI_DEFAULT_REALM or OCI_REGION_METADATA"

// SetRegion sets the region from an instance's metadata. info may be empty.
func (c *Config) SetRegion(name string, info RegionInfo) error {
	if !c.setRegion(name, info) {
		return fmt.Errorf("the region %s is unknown; %s", cloudconfig.Quote(name), newRegionHelp)
	}
	return nil
}

func (c *Config) setRegion(name string, info RegionInfo) bool {
	region, ok := c.realms.find(name, info)
	if !ok && c.realms.defaultDomain != "" && cloudconfig.LabelShape.MatchString(name) {
		region, ok = RegionInfo{Name: name, Domain: c.realms.defaultDomain}, true
	}
	if !ok && strings.Contains(name, ".") && cloudconfig.HostShape.MatchString(name) && !ocidPrefix.MatchString(name) {
		region, ok = RegionInfo{Name: name}, true
	}
	if ok {
		c.Region, c.Domain = strings.ToLower(region.Name), strings.ToLower(region.Domain)
	}
	return ok
}

// ocidPrefix keeps an OCID from being taken for a region with dots.
var ocidPrefix = regexp.MustCompile(`(?i)^ocid1\.`)

// IsOtherRegion reports whether a region's name or key is known to be a different region.
func (c *Config) IsOtherRegion(name string) bool {
	region, ok := c.realms.find(name, RegionInfo{})
	return ok && c.Domain != "" && !strings.EqualFold(region.Name, c.Region)
}

// sdkTables guards the SDK's tables of regions, which a look-up may add to from ~/.oci/regions-config.json.
// The look-up stays offline as long as nothing calls common.EnableInstanceMetadataServiceLookup.
var sdkTables sync.Mutex

func (r realms) find(name string, info RegionInfo) (RegionInfo, bool) {
	if r.described.is(name) {
		return r.described, true
	}
	sdkTables.Lock()
	defer sdkTables.Unlock()
	// For a region without a realm, the SDK would answer with the commercial realm's domain.
	region := common.StringToRegion(name)
	if _, err := region.RealmID(); err == nil {
		return RegionInfo{Name: string(region), Domain: region.SecondLevelDomain()}, true
	}
	return info, info.is(name)
}
