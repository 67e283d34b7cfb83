// Package config reads the cloud-config file of Huawei Cloud and its partner clouds.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Config is a validated cloud-config. Optional settings that are absent are empty.
type Config struct {
	// Region and Cloud make up the endpoints: https://<service>.<region>.<cloud>.
	Region, Cloud        string
	AccessKey, SecretKey Secret
	ProjectID            string
	EnterpriseProjectID  string
	// Profile names the set of APIs that the cloud offers. Parse always sets it.
	Profile Profile
	// CAFile holds certificates to trust besides the system's.
	CAFile string
	// VPCID may be wrong in a file that has worked for years, because little ever read it.
	VPCID string
	// SubnetID is either the subnet's network id or its IPv4 subnet id.
	SubnetID        string
	SecurityGroupID string
	// Routes turns on VPC routes for pod CIDRs.
	Routes bool
	// RouteTableIDs names the tables that hold those routes.
	RouteTableIDs []string
	// Warnings describes what the file holds to no effect.
	Warnings []string
}

// Parse reads and validates the INI form. No error or warning quotes a credential.
func Parse(data []byte) (*Config, error) {
	f, warnings, err := parseINI(data)
	if err != nil {
		return nil, err
	}
	g, trim := f.Global, strings.TrimSpace
	c := &Config{
		Region:              strings.ToLower(trim(g.Region)),
		Cloud:               strings.ToLower(trim(g.Cloud)),
		AccessKey:           NewSecret(trim(g.AccessKey)),
		SecretKey:           NewSecret(trim(g.SecretKey)),
		ProjectID:           trim(g.ProjectID),
		EnterpriseProjectID: trim(g.EnterpriseProjectID),
		Profile:             Profile(strings.ToLower(trim(g.Profile))),
		CAFile:              trim(g.CAFile),
		VPCID:               trim(f.VPC.ID),
		SubnetID:            trim(f.VPC.SubnetID),
		SecurityGroupID:     trim(f.VPC.SecurityGroupID),
		Routes:              strings.EqualFold(trim(f.Routes.Enabled), "true"),
		Warnings:            warnings,
	}
	c.Profile = chooseProfile(c.Profile, c.Cloud, c.Region)
	c.Cloud = cmp.Or(c.Cloud, c.Profile.domain())
	for id := range strings.SplitSeq(f.Routes.RouteTableID, ",") {
		if id = trim(id); id != "" {
			c.RouteTableIDs = append(c.RouteTableIDs, id)
		}
	}
	if strings.EqualFold(trim(g.Insecure), "true") {
		c.Warnings = append(c.Warnings, "[Global] insecure is ignored: certificates are always verified; name a private CA in ca-file")
	}
	if strings.EqualFold(trim(g.NodeLookupMode), "providerID-only") {
		c.Warnings = append(c.Warnings, "[Global] node-lookup-mode is ignored: a Node without a providerID is matched by address, name or system UUID")
	}
	if problems := c.problems(); len(problems) > 0 {
		// A misspelt key is the likeliest reason for a missing one.
		return nil, errors.New(strings.Join(append(problems, warnings...), "; "))
	}
	return c, nil
}

const label = `[a-z0-9]([a-z0-9-]*[a-z0-9])?`

var (
	regionShape = regexp.MustCompile(`^` + label + `$`)
	cloudShape  = regexp.MustCompile(`^` + label + `(\.` + label + `)*(:[0-9]{1,5})?$`)
	idShape     = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	keyShape    = regexp.MustCompile(`^[!-~]+$`)
)

func (c *Config) problems() []string {
	var problems []string
	for _, s := range []struct {
		key, value       string
		shape            *regexp.Regexp
		required, secret bool
		want             string
	}{
		{"region", c.Region, regionShape, true, false, "a region's id, such as ap-southeast-1"},
		{"cloud", c.Cloud, cloudShape, false, false, "a bare domain, such as " + DefaultCloud + " or otc.t-systems.com"},
		{"access-key", c.AccessKey.Reveal(), keyShape, true, true, "the access key id (AK)"},
		{"secret-key", c.SecretKey.Reveal(), keyShape, true, true, "the secret access key (SK)"},
		{"project-id", c.ProjectID, idShape, false, false, "the project's id, or leave it out"},
		{"enterprise-project-id", c.EnterpriseProjectID, idShape, false, false, "the enterprise project's id, or leave it out"},
	} {
		var fault string
		switch {
		case s.value == "" && s.required:
			fault = "is missing: set it to " + s.want
		case s.value == "":
			continue
		case s.value[0] == '=':
			fault = `has a value that starts with "=": write one "=" after the key, not two`
		case s.value[0] == '\'':
			fault = "is in single quotes, which count as part of the value: use double quotes or none"
		case s.shape.MatchString(s.value):
			continue
		case s.secret:
			fault = "holds a space or an unusual character: set it to " + s.want
		default:
			fault = fmt.Sprintf("has the invalid value %s: set it to %s", quote(s.value), s.want)
		}
		problems = append(problems, "[Global] "+s.key+" "+fault)
	}
	if c.Profile.domain() == "" {
		problems = append(problems, "[Global] profile has the invalid value "+quote(string(c.Profile))+": set it to huawei, otc, flexible-engine or g42")
	}
	return problems
}
