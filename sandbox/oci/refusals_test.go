package oci_test

import (
	"net/http"
	"testing"

	"github.com/oracle/oci-go-sdk/v65/core"
	lb "github.com/oracle/oci-go-sdk/v65/loadbalancer"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox/oci"
)

func TestWhatTheReferencesRuleOutIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		opts oci.Options
		edit func(*lb.CreateLoadBalancerDetails)
	}{
		"a default weight without dynamic weights": {edit: func(d *lb.CreateLoadBalancerDetails) { d.BackendSets["set"].HealthChecker.DefaultWeight = new(1) }},
		"a global prefix for a private LB":         {edit: func(d *lb.CreateLoadBalancerDetails) { d.IsPrivate, d.IpMode = new(true), "IPV6" }},
		"a fixed shape":                            {opts: oci.Options{NoFixedShapes: true}, edit: func(*lb.CreateLoadBalancerDetails) {}},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, c.opts, func(t *testing.T, f *fixture) {
				details := f.lbDetails()
				c.edit(&details)
				_, err := f.lb.CreateLoadBalancer(t.Context(), lb.CreateLoadBalancerRequest{CreateLoadBalancerDetails: details})
				f.refused(err, http.StatusBadRequest, "InvalidParameter")
			})
		})
	}
}

func TestAPolicyAllowsOnlyWhatItGrants(t *testing.T) {
	run(t, oci.Options{}, func(t *testing.T, f *fixture) {
		create := func(policy string) error {
			require.NoError(t, f.SetPolicy(policy))
			_, err := f.vcn.CreateNetworkSecurityGroup(t.Context(), core.CreateNetworkSecurityGroupRequest{
				CreateNetworkSecurityGroupDetails: core.CreateNetworkSecurityGroupDetails{CompartmentId: f.compartment, VcnId: new(f.DefaultVCN().ID)},
			})
			return err
		}
		const groups, vcns = "Allow group a to manage network-security-groups in tenancy\n", "Allow group a to manage vcns in tenancy"
		for _, policy := range []string{"", groups, groups + "Allow group a to use vcns in tenancy",
			groups + vcns + " where any {request.permission = 'VCN_DETACH'}"} {
			f.refused(create(policy), http.StatusNotFound, "NotAuthorizedOrNotFound")
		}
		require.NoError(t, create(groups+vcns+" where any {request.permission = 'VCN_ATTACH'}"))
		require.Error(t, f.SetPolicy("Allow everything"))
	})
}
