package status

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

const (
	manageGroupKey = "hawser.io/manage-security-group"
	ruleModeKey    = "oci.oraclecloud.com/security-rule-management-mode"
)

func denyNodePort(r *rig.Rig, fields string) (id string) {
	return r.Console(http.MethodPost, "/v3/{p}/vpc/security-group-rules", "security_group_rule", fmt.Sprintf(
		`{"security_group_id":%q,"direction":"ingress","protocol":"tcp","multiport":"30001","action":"deny",%s}`, r.Cloud.DefaultSecurityGroupID(), fields))
}

func TestTheDoctorNamesTheRuleThatDeniesTraffic(t *testing.T) {
	for _, profile := range []sim.Profile{sim.HuaweiCloud, sim.OTC} {
		t.Run(string(profile), func(t *testing.T) {
			probedOnHuawei(t, profile, "dedicated", func(t *testing.T, p *probed, r *rig.Rig) {
				p.open()
				partial := denyNodePort(r, `"priority":5,"remote_ip_prefix":"10.0.1.128/25"`)
				require.Regexp(t, `ok .* security groups: admit .*except for the sources of the deny rule `+partial, p.doctor())

				whole := denyNodePort(r, `"priority":7`)
				p.pass(driftPeriod)
				named := fmt.Sprintf(`by the deny rule %s (priority 7) of group "default"`, whole)
				p.requireNotReady("web", cloud.ReasonUnusable, named)
				report := p.doctor()
				require.Contains(t, report, "on 3 of 3 members, "+named)
				require.Contains(t, report, "fix: delete or narrow what denies it, or admit that with a priority below 7\n")
				require.NotContains(t, report, manageGroupKey, "Hawser's own rule would not get past it")

				first := denyNodePort(r, `"priority":1,"remote_ip_prefix":"10.0.0.0/8"`)
				report = p.doctor()
				require.Contains(t, report, "by the deny rule "+first)
				require.Contains(t, report, "no rule can come before one of priority 1")
			})
		})
	}
}

func TestTheDoctorAdvisesManagedGroupsOnlyWhereTheyAreOff(t *testing.T) {
	for managed, advice := range map[string]string{"false": "annotate the Service with " + manageGroupKey, "true": "why Hawser has not"} {
		t.Run(managed, func(t *testing.T) {
			onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
				r.Cloud.Inject(sim.Fault{Operation: "CreateSecurityGroup", Status: http.StatusForbidden})
				huaweiBalancer(f, r, manageGroupKey, managed).open()
				report := runDoctor(f, r)
				require.Regexp(t, `fix: admit that in one of the members' groups \("default"\), or .*`+advice, report)
				if managed == "true" {
					require.NotContains(t, report, "annotate the Service")
				}
			}, rig.ClosedSecurityGroup)
		})
	}
}

func TestTheDoctorNamesTheListsThatLackARule(t *testing.T) {
	const toAll = "setting " + ruleModeKey + " to SL-All"
	for mode, c := range map[string]struct {
		// emptied names a list whose ingress rules someone deletes.
		emptied    string
		says, omit string
	}{
		"SL-Backend":  {says: `access: no rule in security list balancers lets a client reach TCP 80\n.*` + toAll},
		"SL-Frontend": {says: `TCP 10256 in security list balancers, or .*` + toAll},
		"SL-All":      {emptied: "nodes", says: `ingress to the nodes on TCP 30001 in security list nodes, for node-1.*\n.*why Hawser has not`, omit: toAll},
		"NSG":         {says: `in network security group ocid1\S+ or security list balancers, for .*\n.*the nodes are in; it has ocid1`, omit: "by naming a group"},
	} {
		t.Run(mode, func(t *testing.T) {
			probedOnOCI(t, "lb", func(t *testing.T, p *probed, r *rig.OCI) {
				edits := []func(*rig.Service){annotated(ruleModeKey, mode)}
				if mode == "NSG" {
					empty, err := r.Cloud.AddSecurityGroup("no node is in it")
					require.NoError(t, err)
					edits = append(edits, annotated("oci.oraclecloud.com/oci-backend-network-security-group", empty.ID))
				}
				p.open(edits...)
				if c.emptied != "" {
					p.stop()
					r.Console(http.MethodPut, "iaas", "/securityLists/"+r.Cloud.State().SecurityList(c.emptied).ID, `{"ingressSecurityRules":[]}`)
				}
				report := p.doctor()
				require.Regexp(t, c.says, report)
				if c.omit != "" {
					require.NotContains(t, report, c.omit)
				}
			})
		})
	}
}
