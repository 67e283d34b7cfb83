package api

import (
	"testing"

	"github.com/oracle/oci-go-sdk/v65/certificatesmanagement"
	"github.com/oracle/oci-go-sdk/v65/core"
	lb "github.com/oracle/oci-go-sdk/v65/loadbalancer"
	nlb "github.com/oracle/oci-go-sdk/v65/networkloadbalancer"

	"hawser.io/hawser/test/jsonfields"
)

// The wire structs are narrower than the SDK's models, and some stand for those of both kinds of balancer.
func TestWireStructsAgreeWithTheSDK(t *testing.T) {
	for _, types := range [][]any{
		{Balancer{}, lb.LoadBalancer{}, nlb.NetworkLoadBalancer{}, certificatesSent{}, prefixesSent{}},
		{Balancer{}, lb.LoadBalancer{}, nlb.NetworkLoadBalancerSummary{}, certificatesSent{}, prefixesSent{}},
		{CreateRequest{}, lb.CreateLoadBalancerDetails{}, nlb.CreateNetworkLoadBalancerDetails{}, namesRead{}},
		{attributesUpdate{}, lb.UpdateLoadBalancerDetails{}, nlb.UpdateNetworkLoadBalancerDetails{}},
		{Shape{}, lb.UpdateLoadBalancerShapeDetails{}},
		{groupsUpdate{}, lb.UpdateNetworkSecurityGroupsDetails{}},
		{groupsUpdate{}, nlb.UpdateNetworkSecurityGroupsDetails{}},
		{Listener{}, lb.CreateListenerDetails{}, nlb.CreateListenerDetails{}},
		{BackendSet{}, lb.CreateBackendSetDetails{}, nlb.CreateBackendSetDetails{}},
		{Certificate{}, lb.CreateCertificateDetails{}},
		{RuleSet{}, lb.CreateRuleSetDetails{}},
		{WorkRequest{}, lb.WorkRequest{}, nlb.WorkRequest{}, errorsListed{}},
		{workError{}, lb.WorkRequestError{}, nlb.WorkRequestError{}},
		{SetHealth{}, lb.BackendSetHealth{}},
		{SetHealth{}, nlb.BackendSetHealth{}},
		{Health{}, lb.LoadBalancerHealthSummary{}, nlb.NetworkLoadBalancerHealthSummary{}},
		{ManagedCertificate{}, certificatesmanagement.Certificate{}},
		{Instance{}, core.Instance{}},
		{Attachment{}, core.VnicAttachment{}},
		{VNIC{}, core.Vnic{}},
		{SubnetAddress{}, core.PrivateIp{}},
		{SubnetAddress{}, core.Ipv6{}, onlyIPv4{}},
		{Subnet{}, core.Subnet{}},
		{PublicIP{}, core.PublicIp{}},
		{publicIPQuery{}, core.GetPublicIpByIpAddressDetails{}},
		{Rule{}, core.SecurityRule{}},
		{Rule{}, core.UpdateSecurityRuleDetails{}},
		{SecurityList{}, core.SecurityList{}, rulesOfGroups{}},
		{ListRules{}, core.UpdateSecurityListDetails{}, rulesOfGroups{}},
		{Group{}, core.NetworkSecurityGroup{}},
		{groupUpdate{}, core.UpdateNetworkSecurityGroupDetails{}},
		{GroupFields{}, core.CreateNetworkSecurityGroupDetails{}},
		{groupEdit{}, core.AddNetworkSecurityGroupSecurityRulesDetails{}, core.RemoveNetworkSecurityGroupSecurityRulesDetails{}, core.UpdateNetworkSecurityGroupSecurityRulesDetails{}},
	} {
		jsonfields.AssertSubset(t, types[0], types[1:]...)
	}
}

// An update replaces a listener or a set whole, so a field that a wire struct lacked would be lost on users' balancers.
func TestUpdatesCanSendBackEveryFieldOfTheSDK(t *testing.T) {
	for _, types := range [][2]any{
		{lb.UpdateListenerDetails{}, Listener{}},
		{nlb.UpdateListenerDetails{}, Listener{}},
		{lb.UpdateBackendSetDetails{}, BackendSet{}},
		{nlb.UpdateBackendSetDetails{}, BackendSet{}},
	} {
		jsonfields.AssertSubset(t, types[0], types[1])
	}
}

// One wire struct serves where the SDK has several models. These bring in the fields of the other ones.
type (
	certificatesSent struct {
		Certificates map[string]lb.CertificateDetails `json:"certificates"`
	}
	prefixesSent struct {
		LB  string `json:"ipv6SubnetCidr"`
		NLB string `json:"subnetIpv6Cidr"`
	}
	namesRead struct {
		RuleSets map[string]lb.RuleSet    `json:"ruleSets"`
		Sets     map[string]lb.BackendSet `json:"backendSets"`
	}
	errorsListed struct {
		Errors []nlb.WorkRequestError `json:"errorDetails"`
	}
	onlyIPv4 struct {
		Primary  bool   `json:"isPrimary"`
		Hostname string `json:"hostnameLabel"`
	}
	rulesOfGroups struct {
		Ingress []core.SecurityRule `json:"ingressSecurityRules"`
		Egress  []core.SecurityRule `json:"egressSecurityRules"`
	}
)
