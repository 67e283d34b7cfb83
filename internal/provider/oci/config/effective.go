package config

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"hawser.io/hawser/internal/cloudapi/cloudconfig"
	"hawser.io/hawser/internal/setting"
)

// Effective lists the settings that have a value, with secrets hidden.
func (c *Config) Effective() []setting.Effective {
	origins := cloudconfig.Settings{}
	for _, s := range []Service{Core, LB, NLB, Certificates, Identity, Auth} {
		origins = append(origins, [2]string{"endpoint." + string(s), c.Origin(s)})
	}
	return slices.Concat(c.fixed(), origins, c.Credentials.settings()).Effective()
}

// Differences names the settings, other than credentials, whose values differ.
func (c *Config) Differences(other *Config) []string { return c.fixed().Differences(other.fixed()) }

// fixed lists every setting that is read only at start.
func (c *Config) fixed() cloudconfig.Settings {
	lb, family := c.LoadBalancer, ""
	if c.IPv6Only {
		family = "IPv6"
	}
	settings := cloudconfig.Settings{
		{"auth.region", c.Region}, {"compartment", c.Compartment}, {"vcn", c.VCN}, {"metadataURL", c.MetadataURL},
		{"loadBalancer.disabled", strconv.FormatBool(lb.Disabled)}, {"loadBalancer.subnet1", lb.Subnet1}, {"loadBalancer.subnet2", lb.Subnet2},
		{"loadBalancer.securityListManagementMode", string(lb.Mode)}, {"loadBalancer.nlbSecurityListManagementMode", string(lb.NLBMode)},
		{"loadBalancer.securityLists", compact(lb.SecurityLists)},
		{"loadBalancer.sharedSecretNamespaces", listed(lb.SharedSecretNamespaces)},
		{"loadBalancer.existingResourceNamespaces", listed(lb.ExistingResourceNamespaces)},
		{"tags.loadBalancer.freeform", compact(lb.FreeformTags)}, {"tags.loadBalancer.defined", compact(lb.DefinedTags)},
		{"LOAD_BALANCER_PREFIX", lb.NamePrefix}, {"CLUSTER_IP_FAMILY", family}, {"OCI_DEFAULT_CERTS_PATH", c.CAFile},
	}
	return append(settings, filterKeys.Settings(nodesSection, c.AddressFilter)...)
}

func listed(items []string) string {
	if items == nil {
		return ""
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func compact[T string | map[string]string](items map[string]T) string {
	if len(items) == 0 {
		return ""
	}
	// Encoding a map of strings cannot fail.
	text, _ := json.Marshal(items)
	return string(text)
}

func (c Credentials) settings() cloudconfig.Settings {
	w := c.Workload
	return cloudconfig.Settings{
		{"auth", string(c.Method)}, {"auth.tenancy", c.Tenancy}, {"auth.user", c.User}, {"auth.fingerprint", c.Fingerprint},
		{"auth.key", c.Key.Hidden(cloudconfig.FromFile)}, {"auth.passphrase", c.Passphrase.Hidden(cloudconfig.FromFile)},
		{WorkloadPrefix + "DOMAIN_URL", w.DomainURL}, {WorkloadPrefix + "RESOURCE_TYPE", w.ResourceType},
		{WorkloadPrefix + "CLIENT_ID", w.ClientID}, {WorkloadPrefix + "CLIENT_SECRET", w.ClientSecret.Hidden(cloudconfig.FromEnvironment)},
		{WorkloadPrefix + "TOKEN_PATH", w.TokenPath}, {WorkloadPrefix + "SUBJECT_TOKEN_TYPE", w.SubjectTokenType},
		{WorkloadPrefix + "REQUESTED_TOKEN_TYPE", w.RequestedTokenType}, {WorkloadPrefix + "RPST_EXP", w.Lifetime},
	}
}
