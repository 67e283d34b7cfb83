package config

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"hawser.io/hawser/internal/cloudapi/cloudconfig"
	"hawser.io/hawser/internal/setting"
)

// Effective lists the settings that have a value, with secrets hidden.
func (c *Config) Effective() []setting.Effective {
	return slices.Concat(c.fixed(), c.login()).Effective()
}

// Differences names the settings, other than credentials, whose values differ.
func (c *Config) Differences(other *Config) []string { return c.fixed().Differences(other.fixed()) }

// fixed lists the settings that are read only at start.
func (c *Config) fixed() cloudconfig.Settings {
	lookup := providerIDFirst
	if c.ProviderIDOnly {
		lookup = providerIDOnly
	}
	settings := cloudconfig.Settings{
		{"Global.region", c.Region}, {"Global.cloud", c.Cloud}, {"Global.profile", string(c.Profile)},
		{"Global.project-id", c.ProjectID}, {"Global.project-name", c.ProjectName}, {"Global.enterprise-project-id", c.EnterpriseProjectID},
		{"Global.ca-file", c.CAFile}, {"Global.provider-id-format", cmp.Or(c.ProviderIDPrefix, bareID)}, {"Global.node-lookup-mode", lookup},
		{"Vpc.id", c.VPCID}, {"Vpc.subnet-id", c.SubnetID}, {"Vpc.security-group-id", c.SecurityGroupID},
		{"Routes.enabled", strconv.FormatBool(c.Routes)}, {"Routes.route-table-id", strings.Join(c.RouteTableIDs, ",")},
	}
	settings = append(settings, c.LoadBalancer.settings()...)
	settings = append(settings, filterKeys.Settings(nodesSection, c.AddressFilter)...)
	for _, o := range c.Endpoints.all() {
		settings = append(settings, [2]string{"Global." + o.service + "-endpoint", "https://" + c.Host(o.service)})
	}
	return settings
}

func (c Credentials) login() cloudconfig.Settings {
	hidden := func(s Secret) string {
		if c.FromEnvironment {
			return s.Hidden(cloudconfig.FromEnvironment)
		}
		return s.Hidden(cloudconfig.FromFile)
	}
	return cloudconfig.Settings{
		{"Global.auth-method", string(c.Method)},
		{"Global.access-key", hidden(c.AccessKey)}, {"Global.secret-key", hidden(c.SecretKey)}, {"Global.security-token", hidden(c.SecurityToken)},
		{"Global.metadata-url", c.MetadataURL}, {"Global.idp-id", c.IdentityProvider}, {"Global.id-token-file", c.TokenFile},
		{"Global.username", c.Username}, {"Global.password", hidden(c.Password)}, {"Global.domain-name", c.DomainName}, {"Global.domain-id", c.DomainID},
	}
}
