package config

import (
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"hawser.io/hawser/internal/cloudapi/cloudconfig"
)

// This file reads what only the cloud-config of opentelekomcloud/cloud-provider-opentelekomcloud has.

// LoadBalancer holds the defaults for Services from the section [LoadBalancer]. A zero value is not set.
type LoadBalancer struct {
	Zones                 []string
	L4FlavorID, Algorithm string
	// HealthCheck is nil if it is not set.
	HealthCheck             *bool
	Delay, Timeout, Retries int
}

func (s *source) loadBalancer() LoadBalancer {
	const maxSeconds, maxRetries = 50, 10
	keys := &s.LoadBalancer
	lb := LoadBalancer{
		L4FlavorID: s.matching(&keys.L4FlavorID, idShape, "the flavor's id, or leave it out"),
		Algorithm:  s.choice(&keys.Algorithm, "", "ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP"),
		Delay:      s.number(&keys.Delay, maxSeconds),
		Timeout:    s.number(&keys.Timeout, maxSeconds),
		Retries:    s.number(&keys.Retries, maxRetries),
	}
	if keys.HealthCheck.String() != "" {
		lb.HealthCheck = new(s.boolean(&keys.HealthCheck))
	}
	for _, zone := range cloudconfig.SplitList(strings.Join(keys.Zones, ",")) {
		if !idShape.MatchString(zone) {
			s.Invalid("[LoadBalancer] availability-zone", cloudconfig.Quote(zone), "a zone, such as eu-de-01")
		}
		lb.Zones = append(lb.Zones, zone)
	}
	return lb
}

// number returns 0 for a key that is not set.
func (s *source) number(v *value, most int) int {
	n, err := strconv.Atoi(v.String())
	if v.String() != "" && (err != nil || n < 1 || n > most) {
		s.invalid(v, "a whole number from 1 to "+strconv.Itoa(most))
	}
	return n
}

func (lb LoadBalancer) settings() cloudconfig.Settings {
	number := func(n int) string {
		if n == 0 {
			return ""
		}
		return strconv.Itoa(n)
	}
	var enabled string
	if lb.HealthCheck != nil {
		enabled = strconv.FormatBool(*lb.HealthCheck)
	}
	return cloudconfig.Settings{
		{"LoadBalancer.availability-zone", strings.Join(lb.Zones, ",")}, {"LoadBalancer.l4-flavor-id", lb.L4FlavorID},
		{"LoadBalancer.lb-algorithm", lb.Algorithm}, {"LoadBalancer.health-check-enabled", enabled},
		{"LoadBalancer.health-check-delay", number(lb.Delay)}, {"LoadBalancer.health-check-timeout", number(lb.Timeout)},
		{"LoadBalancer.health-check-max-retries", number(lb.Retries)},
	}
}

var otcRegions = []string{"eu-de", "eu-nl", "eu-ch2"}

// pointsAtOTC reports whether only this auth-url says which cloud the file is for, and names Open Telekom Cloud.
// The region must fit too, since working files for Huawei Cloud hold all sorts of auth-url.
func (s *source) pointsAtOTC(authURL *value) bool {
	g := &s.Global
	u, err := url.Parse(strings.ToLower(authURL.String()))
	if err != nil || g.Cloud.String()+g.Profile.String()+g.IAMEndpoint.String() != "" {
		return false
	}
	region, profile := strings.ToLower(g.Region.String()), profileOf(u.Host)
	return (profile == OTC || profile == OTCSwiss) && (region == "" || slices.Contains(otcRegions, region))
}

// readOpenStackVariables fills the empty keys of [Global] from the OS_ variables, and reports whether it looked at them.
// It does so only if nothing else gives credentials, since many shells have these variables for another project.
func (s *source) readOpenStackVariables() bool {
	g := &s.Global
	authURL := &g.AuthURL
	if authURL.String() == "" {
		authURL = s.environment("OS_AUTH_URL")
	}
	if g.SecretKey.String()+g.Password.String()+g.AuthMethod.String()+os.Getenv(envAccessKey) != "" || !s.pointsAtOTC(authURL) {
		return false
	}
	for name, key := range map[string]*value{
		"OS_AUTH_URL": &g.AuthURL, "OS_REGION_NAME": &g.Region,
		"OS_ACCESS_KEY": &g.AccessKey, "OS_SECRET_KEY": &g.SecretKey, "OS_SECURITY_TOKEN": &g.SecurityToken,
		"OS_USERNAME": &g.Username, "OS_PASSWORD": &g.Password, "OS_DOMAIN_NAME": &g.DomainName, "OS_DOMAIN_ID": &g.DomainID,
		"OS_PROJECT_ID": &g.ProjectID, "OS_TENANT_ID": &g.TenantID, "OS_TENANT_NAME": &g.TenantName,
	} {
		if variable := s.environment(name); key.String() == "" && variable.String() != "" {
			*key, s.places[key] = *variable, s.place(variable)
		}
	}
	return true
}
