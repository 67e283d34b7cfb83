package config

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"hawser.io/hawser/internal/cloudapi/cloudconfig"
)

// Endpoints holds the hosts, with optional ports, that the file sets explicitly.
type Endpoints struct {
	ECS, ELB, VPC, NAT, IAM string
}

type override struct {
	service string
	host    *string
}

func (e *Endpoints) all() []override {
	return []override{{"ecs", &e.ECS}, {"elb", &e.ELB}, {"vpc", &e.VPC}, {"nat", &e.NAT}, {"iam", &e.IAM}}
}

// Host returns the HTTPS host of ecs, elb, vpc, nat or iam.
func (c *Config) Host(service string) string {
	for _, o := range c.Endpoints.all() {
		if o.service == service && *o.host != "" {
			return *o.host
		}
	}
	domain := cloudconfig.WithoutDefaultPort(c.Cloud)
	switch {
	case c.Profile == OTCSwiss && profileOf(domain) != "":
		domain = OTCSwiss.domain()
		if service == "iam" {
			service = "iam-pub"
		}
	// The SDK lists these two only under the European domain.
	case c.Profile == HuaweiEurope && domain == DefaultCloud && (service == "iam" || service == "nat"):
		domain = HuaweiEurope.domain()
	}
	return service + "." + c.Region + "." + domain
}

// locate sets the region, domain, profile and hosts.
func (s *source) locate(c *Config) {
	g := &s.Global
	iam := &g.IAMEndpoint
	usesAuthURL := c.Method == Password || s.pointsAtOTC(&g.AuthURL)
	if usesAuthURL && iam.String() == "" {
		iam = &g.AuthURL
	}
	const wantRegion = "a region's id, such as ap-southeast-1"
	c.Region = strings.ToLower(s.matching(&g.Region, cloudconfig.LabelShape, wantRegion))
	c.Cloud = strings.ToLower(s.matching(&g.Cloud, cloudconfig.HostShape, "a bare domain, such as "+DefaultCloud+" or otc.t-systems.com"))
	c.Endpoints = Endpoints{
		ECS: s.host(&g.ECSEndpoint), ELB: s.host(&g.ELBEndpoint), VPC: s.host(&g.VPCEndpoint), NAT: s.host(&g.NATEndpoint), IAM: s.host(iam),
	}
	if region, _ := regionAndDomain(c.Endpoints.IAM); c.Region == "" && usesAuthURL && region != "" {
		c.Region = region
	} else {
		s.require(&g.Region, wantRegion)
	}

	names := []string{""}
	for _, h := range profileDomains {
		names = append(names, string(h.profile))
	}
	named := Profile(s.choice(&g.Profile, names...))
	if c.Cloud == "" && named == "" {
		c.Cloud = c.Endpoints.domain()
		if c.Cloud == "" && c.Method == Password && c.Endpoints.IAM != "" {
			s.require(&g.Cloud, "the domain of the cloud's hosts, which "+s.place(iam)+" does not show")
		}
	}
	c.Profile = chooseProfile(named, c.Cloud, c.Region)
	c.Cloud = cmp.Or(c.Cloud, c.Profile.domain())

	for _, o := range c.Endpoints.all() {
		// Every region's IAM knows all projects.
		if region, _ := regionAndDomain(*o.host); region != "" && c.Region != "" && region != c.Region && o.service != "iam" {
			s.Warn("the %s endpoint is in the region %s, but %s is %s: correct one of them",
				o.service, cloudconfig.Quote(region), s.place(&g.Region), cloudconfig.Quote(c.Region))
		}
	}
}

// domain returns the cloud domain in the endpoints, or "".
func (e *Endpoints) domain() string {
	for _, o := range e.all() {
		if _, domain := regionAndDomain(*o.host); domain != "" {
			return domain
		}
	}
	// A global IAM has no region in its name.
	return profileOf(e.IAM).domain()
}

var regionalHost = regexp.MustCompile(`^(?:ecs|elb|vpc|nat|iam|iam-pub)\.([a-z]+(?:-[a-z0-9]+)+)\.(.+\..+)$`)

func regionAndDomain(host string) (region, domain string) {
	if parts := regionalHost.FindStringSubmatch(host); parts != nil {
		return parts[1], parts[2]
	}
	return "", ""
}

// versionPath matches what service catalogues add to a host. Each call brings its own version and project.
var versionPath = regexp.MustCompile(`^(/v[0-9.]+(/[0-9a-f]{32})?)?/*$`)

func (s *source) host(v *value) string {
	text := strings.ToLower(v.String())
	if text == "" {
		return ""
	}
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" || u.User != nil || u.RawQuery != "" ||
		!cloudconfig.HostShape.MatchString(u.Host) || !versionPath.MatchString(u.Path) {
		s.invalid(v, "HOST or https://HOST, with a port if need be; calls are sent over HTTPS only")
		return ""
	}
	return cloudconfig.WithoutDefaultPort(u.Host)
}
