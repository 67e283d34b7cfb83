package oci

import (
	"encoding/json"
	"fmt"
	"strings"
)

// RegionKey is the short name of the region.
const RegionKey = "sbx"

type regionInfo struct {
	RealmKey string `json:"realmKey"`
	Domain   string `json:"realmDomainComponent"`
	Key      string `json:"regionKey"`
	Name     string `json:"regionIdentifier"`
}

func (c *Cloud) regionInfo() regionInfo {
	return regionInfo{RealmKey: "sandbox", Domain: c.opts.Domain, Key: RegionKey, Name: c.opts.Region}
}

// RegionMetadata is the value for OCI_REGION_METADATA. Without it, Oracle's SDK looks for the region in the real realm.
func (c *Cloud) RegionMetadata() string {
	// Strings always encode.
	text, _ := json.Marshal(c.regionInfo())
	return string(text)
}

// ConfigOptions extend a cloud-provider.yaml. A key may not be one that the file has already.
type ConfigOptions struct {
	// LoadBalancer holds further lines of the loadBalancer block, without that block's indentation.
	LoadBalancer []string
	// Lines follow at the top level. Indented ones at the start continue the loadBalancer block.
	Lines []string
}

// Config returns a cloud-provider.yaml with the default API key. It sets every key whose absence makes
// oracle/oci-cloud-controller-manager ask the metadata service.
func (c *Cloud) Config(opts ConfigOptions) string {
	var b strings.Builder
	add := func(indent string, lines ...string) {
		for line := range strings.Lines(strings.Join(lines, "\n")) {
			fmt.Fprintln(&b, indent+strings.TrimSuffix(line, "\n"))
		}
	}
	add("", "auth:")
	add("  ", "region: "+c.Region(), "tenancy: "+c.tenancy, "compartment: "+c.compartment, "user: "+c.user,
		fmt.Sprintf("fingerprint: %q", c.Fingerprint()), "key: |")
	add("    ", c.KeyPEM())
	add("", "compartment: "+c.compartment, "regionKey: "+RegionKey, "vcn: "+c.vcn.ID, "loadBalancer:")
	add("  ", "subnet1: "+c.balancerSubnet.ID)
	add("  ", opts.LoadBalancer...)
	add("", opts.Lines...)
	return b.String()
}
