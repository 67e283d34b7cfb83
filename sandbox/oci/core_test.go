package oci_test

import (
	"slices"
	"testing"
	"time"

	"github.com/oracle/oci-go-sdk/v65/core"
	"github.com/oracle/oci-go-sdk/v65/identity"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox/oci"
)

func (f *fixture) instanceNames() (names []string, pages int) {
	for page := (*string)(nil); pages == 0 || page != nil; pages++ {
		listed := must(f.compute.ListInstances(f.t.Context(), core.ListInstancesRequest{CompartmentId: f.compartment, Page: page}))
		for _, i := range listed.Items {
			names = append(names, *i.DisplayName)
		}
		page = listed.OpcNextPage
	}
	return names, pages
}

func TestListsArePagedAndMayLag(t *testing.T) {
	run(t, oci.Options{MaxPageSize: 1, EmptyPages: true}, func(t *testing.T, f *fixture) {
		f.SetListLag(time.Minute)
		must(f.AddInstance(oci.InstanceSpec{Name: "node-3"}))
		must(f.AddInstance(oci.InstanceSpec{Name: "elsewhere", CompartmentID: f.AddCompartment()}))
		require.NoError(t, f.RemoveInstance(f.nodes[0].ID))
		f.refused(f.readNode(), 404, "NotAuthorizedOrNotFound")
		names, pages := f.instanceNames()
		require.Equal(t, []string{"node-2", "node-1"}, names)
		require.Equal(t, 4, pages)
		pass(time.Minute)
		names, _ = f.instanceNames()
		require.Equal(t, []string{"node-3", "node-2"}, names)
	})
}

func TestWhatIsForbiddenLooksMissing(t *testing.T) {
	run(t, oci.Options{}, func(t *testing.T, f *fixture) {
		allow := f.Deny("GetInstance")
		f.refused(f.readNode(), 404, "NotAuthorizedOrNotFound")
		allow()
		require.NoError(t, f.readNode())
		f.compute.Host = f.Endpoint("nlb")
		f.refused(f.readNode(), 404, "NotFound")
	})
}

func TestTheAddressesOfAnInstance(t *testing.T) {
	run(t, oci.Options{}, func(t *testing.T, f *fixture) {
		ctx := t.Context()
		i := must(f.AddInstance(oci.InstanceSpec{
			Name: "rich", Preemptible: true, VNICSpec: oci.VNICSpec{PublicIP: true, IPv6: true, HostnameLabel: "rich", SecondaryIPs: 1},
			SecondaryVNICs: []oci.VNICSpec{{}},
		}))
		attachments := must(f.compute.ListVnicAttachments(ctx, core.ListVnicAttachmentsRequest{CompartmentId: f.compartment, InstanceId: &i.ID})).Items
		require.Len(t, attachments, 2)
		vnic := must(f.vcn.GetVnic(ctx, core.GetVnicRequest{VnicId: attachments[1].VnicId})).Vnic
		require.True(t, *vnic.IsPrimary)
		require.Equal(t, []string{i.Address.String(), i.PublicAddress.String(), i.IPv6Address.String()},
			[]string{*vnic.PrivateIp, *vnic.PublicIp, vnic.Ipv6Addresses[0]})

		private := must(f.vcn.ListPrivateIps(ctx, core.ListPrivateIpsRequest{VnicId: vnic.Id})).Items
		require.Len(t, private, 2)
		require.Equal(t, "rich", *private[1].HostnameLabel)
		require.Len(t, must(f.vcn.ListIpv6s(ctx, core.ListIpv6sRequest{SubnetId: vnic.SubnetId})).Items, 3)
		domain := must(f.identity.ListAvailabilityDomains(ctx, identity.ListAvailabilityDomainsRequest{CompartmentId: f.compartment})).Items[0].Name
		public := must(f.vcn.ListPublicIps(ctx,
			core.ListPublicIpsRequest{CompartmentId: f.compartment, Scope: "AVAILABILITY_DOMAIN", AvailabilityDomain: domain})).Items
		require.Equal(t, private[1].Id, public[0].AssignedEntityId)
		subnets := must(f.vcn.ListSubnets(ctx, core.ListSubnetsRequest{CompartmentId: f.compartment, VcnId: new(f.DefaultVCN().ID)})).Items
		require.Equal(t, "10.0.16.0/20", *subnets[0].CidrBlock)

		preemption := must(f.compute.GetInstance(ctx, core.GetInstanceRequest{InstanceId: &i.ID})).PreemptibleInstanceConfig
		require.IsType(t, core.TerminatePreemptionAction{}, preemption.PreemptionAction)

		require.NoError(t, f.SetInstanceState(i.ID, oci.Terminated))
		require.EqualValues(t, oci.Terminated, must(f.compute.GetInstance(ctx, core.GetInstanceRequest{InstanceId: &i.ID})).LifecycleState)
		_, err := f.vcn.GetVnic(ctx, core.GetVnicRequest{VnicId: vnic.Id})
		f.refused(err, 404, "NotAuthorizedOrNotFound")
		require.Empty(t, f.State().PublicIPs)
	})
}

func TestASecurityListIsReplacedUnderItsEtag(t *testing.T) {
	run(t, oci.Options{}, func(t *testing.T, f *fixture) {
		id := &f.NodeSubnet().SecurityListIDs[0]
		before := must(f.vcn.GetSecurityList(t.Context(), core.GetSecurityListRequest{SecurityListId: id}))
		put := func(etag *string, rules []core.IngressSecurityRule) (core.UpdateSecurityListResponse, error) {
			return f.vcn.UpdateSecurityList(t.Context(), core.UpdateSecurityListRequest{
				SecurityListId: id, IfMatch: etag, UpdateSecurityListDetails: core.UpdateSecurityListDetails{IngressSecurityRules: rules},
			})
		}
		more := append(slices.Clone(before.IngressSecurityRules), core.IngressSecurityRule{
			Protocol: new("17"), Source: new("all-services"), SourceType: "SERVICE_CIDR_BLOCK", IsStateless: new(true), Description: new("mine"),
			UdpOptions: &core.UdpOptions{SourcePortRange: &core.PortRange{Min: new(1), Max: new(2)}},
		})
		after := must(put(before.Etag, more))
		require.Equal(t, more, after.IngressSecurityRules)
		require.Equal(t, before.EgressSecurityRules, after.EgressSecurityRules)
		require.Equal(t, []string{"ingress from all-services udp mine in security list nodes"}, f.Leftovers())

		_, err := put(before.Etag, before.IngressSecurityRules)
		f.refused(err, 412, "NoEtagMatch")
		f.SetLimit(oci.ListRules, 3)
		_, err = put(nil, append(more, more[0]))
		f.refused(err, 400, "LimitExceeded")
		must(put(after.Etag, before.IngressSecurityRules))
		require.Empty(t, f.Leftovers())
	})
}

func TestASecurityGroupFromCreationToDeletion(t *testing.T) {
	run(t, oci.Options{}, func(t *testing.T, f *fixture) {
		ctx := t.Context()
		create := core.CreateNetworkSecurityGroupRequest{OpcRetryToken: new("once"), CreateNetworkSecurityGroupDetails: core.CreateNetworkSecurityGroupDetails{
			CompartmentId: f.compartment, VcnId: new(f.DefaultVCN().ID), DisplayName: new("front"),
		}}
		id := must(f.vcn.CreateNetworkSecurityGroup(ctx, create)).Id
		require.Equal(t, id, must(f.vcn.CreateNetworkSecurityGroup(ctx, create)).Id)
		for range 2 {
			must(f.vcn.AddNetworkSecurityGroupSecurityRules(ctx, core.AddNetworkSecurityGroupSecurityRulesRequest{
				NetworkSecurityGroupId: id, AddNetworkSecurityGroupSecurityRulesDetails: core.AddNetworkSecurityGroupSecurityRulesDetails{
					SecurityRules: []core.AddSecurityRuleDetails{{Direction: "INGRESS", Protocol: new("6"), Source: new("0.0.0.0/0")}},
				},
			}))
		}
		rules := must(f.vcn.ListNetworkSecurityGroupSecurityRules(ctx, core.ListNetworkSecurityGroupSecurityRulesRequest{NetworkSecurityGroupId: id})).Items
		require.Len(t, rules, 2, "an identical rule is added again")
		must(f.vcn.RemoveNetworkSecurityGroupSecurityRules(ctx, core.RemoveNetworkSecurityGroupSecurityRulesRequest{
			NetworkSecurityGroupId:                         id,
			RemoveNetworkSecurityGroupSecurityRulesDetails: core.RemoveNetworkSecurityGroupSecurityRulesDetails{SecurityRuleIds: []string{*rules[0].Id}},
		}))
		require.Len(t, f.State().SecurityGroup("front").Rules, 1)

		details := f.lbDetails()
		details.NetworkSecurityGroupIds = []string{*id}
		web := f.createLB(details)
		_, err := f.vcn.DeleteNetworkSecurityGroup(ctx, core.DeleteNetworkSecurityGroupRequest{NetworkSecurityGroupId: id})
		f.refused(err, 412, "PreconditionFailed")
		require.NoError(t, f.Console("DELETE", "lb", "/loadBalancers/"+web.ID, nil, nil))
		must(f.vcn.DeleteNetworkSecurityGroup(ctx, core.DeleteNetworkSecurityGroupRequest{NetworkSecurityGroupId: id}))
		_, err = f.vcn.CreateNetworkSecurityGroup(ctx, create)
		f.refused(err, 409, "InvalidatedRetryToken")
		require.Empty(t, f.Leftovers())
	})
}
