package config

import (
	"cmp"
	"net/netip"
	"strings"
)

// Profile names a cloud, which decides the hosts and APIs.
type Profile string

// The profiles, spelt as in the key profile.
const (
	Huawei         Profile = "huawei"
	HuaweiEurope   Profile = "huawei-europe"
	OTC            Profile = "otc"
	OTCNetherlands Profile = "otc-nl"
	OTCSwiss       Profile = "otc-swiss"
	FlexibleEngine Profile = "flexible-engine"
	G42            Profile = "g42"
)

// DefaultCloud is Huawei Cloud's own domain.
const DefaultCloud = "myhuaweicloud.com"

type profileDomain struct {
	profile Profile
	domain  string
}

// profileDomains comes from each cloud's Terraform provider. The first match wins, so a subdomain precedes its parent.
var profileDomains = []profileDomain{
	{Huawei, DefaultCloud},
	{HuaweiEurope, "myhuaweicloud.eu"},
	{OTCSwiss, "sc.otc.t-systems.com"},
	{OTC, "otc.t-systems.com"},
	{OTCNetherlands, "otc.t-systems.com"},
	{FlexibleEngine, "prod-cloud-ocb.orange-business.com"},
	{G42, "g42cloud.com"},
}

func (p Profile) domain() string {
	for _, h := range profileDomains {
		if h.profile == p {
			return h.domain
		}
	}
	return ""
}

// SharedSources returns the source ranges of shared load balancers' probes and traffic, from each cloud's ELB user guide.
func (p Profile) SharedSources() []netip.Prefix {
	sources := []netip.Prefix{netip.MustParsePrefix("100.125.0.0/16")}
	if p == FlexibleEngine {
		sources = append(sources, netip.MustParsePrefix("100.126.0.0/16"))
	}
	return sources
}

// profileOf is empty for an unknown domain.
func profileOf(host string) Profile {
	host, _, _ = strings.Cut(host, ":")
	for _, h := range profileDomains {
		if strings.HasSuffix("."+host, "."+h.domain) {
			return h.profile
		}
	}
	return ""
}

// chooseProfile lets the region pick only among the variants of one cloud: Huawei Cloud and its
// partners share region names such as eu-west-0.
func chooseProfile(named Profile, domain, region string) Profile {
	switch p := cmp.Or(named, profileOf(domain), Huawei); {
	case p == OTC && region == "eu-nl":
		return OTCNetherlands
	case p == OTC && region == "eu-ch2":
		return OTCSwiss
	case p == Huawei && region == "eu-west-101" && (domain == "" || profileOf(domain) != ""):
		return HuaweiEurope
	default:
		return p
	}
}
