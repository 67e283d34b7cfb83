package oci

import (
	"cmp"
	"net/http"
	"net/netip"
	"strings"

	"hawser.io/hawser/sandbox/datapath"
)

// RuleSet is a list of rules that listeners of an LB can use.
type RuleSet struct {
	Name  string `api:"name"`
	Rules []Rule `api:"items,need,0..20"`
}

// Rule has the fields of its action. Those on headers and ALLOW take effect; the others are only stored.
type Rule struct {
	Action      string      `api:"action,need"`
	Header      string      `api:"header,omit"`
	Value       string      `api:"value,omit"`
	Prefix      string      `api:"prefix,omit"`
	Suffix      string      `api:"suffix,omit"`
	Description string      `api:"description,omit"`
	Conditions  []Condition `api:"conditions,omit"`

	Methods    []string `api:"allowedMethods,omit"`
	StatusCode int      `api:"statusCode,omit"`

	Redirect     *Redirect `api:"redirectUri,omit"`
	ResponseCode int       `api:"responseCode,omit"`

	InvalidCharacters *bool `api:"areInvalidCharactersAllowed,omit"`
	HeaderKB          int   `api:"httpLargeHeaderSizeInKB,omit,8..64"`

	MaxConnections     int               `api:"defaultMaxConnections,omit"`
	MaxConnectionsByIP []ConnectionLimit `api:"ipMaxConnections,omit"`
}

// Condition narrows a rule.
type Condition struct {
	Attribute string `api:"attributeName,need,SOURCE_IP_ADDRESS|SOURCE_VCN_ID|SOURCE_VCN_IP_ADDRESS|PATH"`
	Value     string `api:"attributeValue,need"`
	Operator  string `api:"operator,omit"`
}

// Redirect is where a REDIRECT rule leads.
type Redirect struct {
	Protocol string  `api:"protocol,omit"`
	Host     string  `api:"host,omit"`
	Port     int     `api:"port,omit"`
	Path     *string `api:"path,omit"`
	Query    *string `api:"query,omit"`
}

// ConnectionLimit bounds the connections from some addresses.
type ConnectionLimit struct {
	Addresses []string `api:"ipAddresses,need"`
	Max       int      `api:"maxConnections,need"`
}

func (s RuleSet) key() string { return s.Name }

func (r Rule) check() error {
	var complete bool
	switch r.Action {
	case "ADD_HTTP_REQUEST_HEADER", "ADD_HTTP_RESPONSE_HEADER":
		complete = r.Header != "" && r.Value != ""
	case "EXTEND_HTTP_REQUEST_HEADER_VALUE", "EXTEND_HTTP_RESPONSE_HEADER_VALUE", "REMOVE_HTTP_REQUEST_HEADER", "REMOVE_HTTP_RESPONSE_HEADER":
		complete = r.Header != ""
	case "ALLOW":
		complete = len(r.Conditions) > 0
	case "CONTROL_ACCESS_USING_HTTP_METHODS":
		complete = len(r.Methods) > 0
	case "REDIRECT":
		complete = len(r.Conditions) > 0 && r.Redirect != nil
	case "HTTP_HEADER", "IP_BASED_MAX_CONNECTIONS":
		complete = true
	}
	return check(complete, "The action %q is unknown, or its rule lacks a field.", r.Action)
}

func completeRuleSet(_ *Cloud, _ Balancer, set *RuleSet) (err error) {
	for _, rule := range set.Rules {
		err = cmp.Or(err, rule.check())
	}
	return err
}

// headerEditor applies the rules for one side, REQUEST or RESPONSE.
func headerEditor(rules []Rule, side string) func(http.Header) {
	return func(header http.Header) {
		for _, rule := range rules {
			switch strings.Replace(rule.Action, "_HTTP_"+side, "", 1) {
			case "ADD_HEADER":
				header.Set(rule.Header, rule.Value)
			case "REMOVE_HEADER":
				header.Del(rule.Header)
			case "EXTEND_HEADER_VALUE":
				if values := header.Values(rule.Header); len(values) == 1 {
					header.Set(rule.Header, rule.Prefix+values[0]+rule.Suffix)
				}
			}
		}
	}
}

// accessOf is nil without an ALLOW rule.
func accessOf(rules []Rule) (access *datapath.Access) {
	for _, rule := range where(rules, func(r Rule) bool { return r.Action == "ALLOW" }) {
		access = cmp.Or(access, &datapath.Access{})
		for _, condition := range rule.Conditions {
			if prefix, err := netip.ParsePrefix(condition.Value); err == nil {
				access.Ranges = append(access.Ranges, prefix)
			}
		}
	}
	return access
}
