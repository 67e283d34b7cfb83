package config

import "hawser.io/hawser/internal/setting"

// Effective lists the settings that have a value, with secrets hidden.
func (c *Config) Effective() (settings []setting.Effective) {
	hidden := func(s Secret) string {
		if s.Reveal() == "" {
			return ""
		}
		return "(hidden)"
	}
	for _, s := range [][2]string{
		{"Global.region", c.Region}, {"Global.cloud", c.Cloud}, {"Global.access-key", hidden(c.AccessKey)}, {"Global.secret-key", hidden(c.SecretKey)},
		{"Global.project-id", c.ProjectID}, {"Global.enterprise-project-id", c.EnterpriseProjectID}, {"Global.profile", string(c.Profile)}, {"Global.ca-file", c.CAFile},
		{"Vpc.id", c.VPCID}, {"Vpc.subnet-id", c.SubnetID}, {"Vpc.security-group-id", c.SecurityGroupID},
	} {
		if s[1] != "" {
			settings = append(settings, setting.Effective{Key: s[0], Value: s[1], Source: setting.CloudConfig})
		}
	}
	return settings
}
