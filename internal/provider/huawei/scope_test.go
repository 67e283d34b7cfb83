package huawei_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

// deny takes IAM actions out of the key's policy, and allows all others.
func deny(r *rig.Rig, actions ...string) {
	denied, err := json.Marshal(actions)
	require.NoError(r.T, err)
	require.NoError(r.T, r.Cloud.SetPolicy(fmt.Appendf(nil, `{"Statement":[{"Effect":"Allow","Action":["*"]},{"Effect":"Deny","Action":%s}]}`, denied)))
}

// confine grants the key its rights in these enterprise projects alone.
func confine(r *rig.Rig, projects ...string) {
	r.Cloud.AddKey(sim.Key{Access: r.Cloud.AccessKey(), Secret: r.Cloud.SecretKey(), EnterpriseProjects: projects})
}

// complaints returns what the doctor finds wrong with the account.
func complaints(r *rig.Rig) string {
	r.Restart()
	checks, _ := huawei.NewDiagnoser(r.API, r.Config, r.Balancers.(*huawei.Balancers)).Account(r.T.Context())
	var text strings.Builder
	for len(checks) > 0 {
		check := checks[0]
		checks = append(checks[1:], check.Checks...)
		if check.Verdict != cloud.Passed {
			fmt.Fprintf(&text, "%+v\n", check)
		}
	}
	return text.String()
}

// told returns the error and the problems of one sync.
func told(s *rig.Service) string {
	plan, err := s.Sync()
	if plan == nil {
		return err.Error()
	}
	return errors.Join(err, errors.New(rig.Messages(plan))).Error()
}

func inTeamB(o *sim.Options) { o.EnterpriseProjectID = teamB }

// allocateIn allocates an address in an enterprise project.
func allocateIn(r *rig.Rig, project string) sim.EIP {
	require.NoError(r.T, r.Cloud.Console(http.MethodPost, "vpc", "/v1/{p}/publicips", fmt.Sprintf(
		`{"publicip":{"type":"5_bgp"},"bandwidth":{"share_type":"PER","size":5,"name":"by-hand"},"enterprise_project_id":%q}`, project), nil))
	eips := r.Cloud.State().EIPs
	return eips[len(eips)-1]
}

func TestEnterpriseProjectKey(t *testing.T) {
	keys := map[string][]string{"granted per enterprise project": {teamA, teamB}, "granted the default one too": {"0", teamA, teamB}, "project-wide": nil}
	for key, projects := range keys {
		for _, source := range []string{"cloud-config", "ConfigMap", "annotation"} {
			t.Run(key+", "+source, func(t *testing.T) {
				t.Parallel()
				bothClouds(t, func(t *testing.T, r *rig.Rig) {
					confine(r, projects...)
					r.Secrets["shop"] = tlsSecret(traffic.NewCertificate(t, "shop.example"))
					s := r.Service("web", newEIP, rig.PublicIP, "hawser.io/tls-secret", "shop", "elb.protocol-port", "https:443").AddPort(corev1.ProtocolTCP, 443)
					s.Spec.LoadBalancerSourceRanges = []string{traffic.Internet + "/32"}
					switch source {
					case "cloud-config":
						r.Configure("enterprise-project-id=" + teamA)
					case "ConfigMap":
						r.SetDefaults(fmt.Sprintf(`{"enterprise-project-id":%q}`, teamA))
					default:
						s.Annotate("elb.enterpriseID", teamA)
					}
					s.Converge()
					s.Serves(allNodes...)
					require.Empty(t, restartsQuietly(r, s))
					require.Empty(t, complaints(r))

					r.Restart()
					s.Delete()
					require.Empty(t, r.Cloud.Leftovers())
				}, inTeamB)
			})
		}
	}
}

func TestAKeyOfAnEnterpriseProjectServesDNATAndSecurityGroups(t *testing.T) {
	r := rig.New(t, inTeamB)
	confine(r, teamA, teamB)
	c := tighten(r)
	c.Configure("enterprise-project-id=" + teamA)
	// What other teams hold contradicts no empty listing of this key.
	allocateIn(r, "0")
	private := c.Service("private", manageGroup, "true")
	private.Converge()
	private.Serves("a-1", "a-2")
	require.Empty(t, complaints(r))

	gateway, err := r.Cloud.AddNATGateway("nat", "")
	require.NoError(t, err)
	s := c.Service("web", "elb.class", "dnat", "natgateway.id", gateway.ID, manageGroup, "true")
	s.Spec.LoadBalancerIP = allocateIn(r, teamB).Address.String()
	s.Converge()
	r.InternetClient().Answer(traffic.HTTP, s.At(80))
	require.Empty(t, restartsQuietly(r, s))

	tables, err := r.API.RouteTables(t.Context())
	require.NoError(t, err)
	require.Len(t, tables, 1)
}

func TestAKeyOfAnEnterpriseProjectListsServersWithoutBeingTold(t *testing.T) {
	r := rig.New(t, inTeamB)
	confine(r, teamB)
	servers, err := r.API.Servers(t.Context())
	require.NoError(t, err)
	require.Len(t, servers, 3)
}

func TestAServiceFindsItsEnterpriseProjectAfterAnotherHasListed(t *testing.T) {
	r := rig.New(t, onOTC)
	plain, own := r.Service("plain"), r.Service("own", "elb.enterpriseID", teamA)
	plain.Converge()
	own.Converge()
	r.Restart()
	plain.Converge()
	own.Delete()
	require.Len(t, r.Cloud.State().LoadBalancers, 1)
}

func TestADriftCheckListsEachKindOnceWithAnyKey(t *testing.T) {
	for _, projects := range [][]string{nil, {"0"}} {
		r := rig.New(t)
		confine(r, projects...)
		s := r.Service("web")
		s.Converge()
		s.Plan()
		r.Cloud.ResetCalls()
		s.Plan()
		seen := map[string]bool{}
		for _, call := range r.Cloud.Calls() {
			require.False(t, seen[call.Operation] && !call.Query.Has("marker") || call.Status != http.StatusOK, call)
			seen[call.Operation] = true
		}
	}
}

func TestEmptyWhenForbidden(t *testing.T) {
	t.Run("subnets", func(t *testing.T) {
		bothClouds(t, func(t *testing.T, r *rig.Rig) {
			live := r.Service("live")
			live.Converge()
			deny(r, "vpc:subnets:get")
			require.Contains(t, complaints(r), "vpc:subnets:get")
			r.Writes()
			s := r.Service("web")
			require.Contains(t, told(s), "vpc:subnets:get")
			require.Contains(t, told(live), "vpc:subnets:get")
			require.Empty(t, r.Writes())
			deny(r)
			r.Restart()
			s.Converge()
		})
	})
	witnesses := map[string]func(*rig.Rig) (denied []string){
		"a load balancer": func(r *rig.Rig) []string {
			addBalancer(r, inSubnet(r)+withEIP(r))
			return []string{"vpc:quotas:list"}
		},
		"a server": func(r *rig.Rig) []string {
			r.AddNode(sim.ServerSpec{Name: "bastion", EIP: true})
			return []string{"vpc:quotas:list"}
		},
		"the quota": func(r *rig.Rig) []string {
			addEIP(r)
			return nil
		},
	}
	for name, witness := range witnesses {
		t.Run("EIPs against "+name, func(t *testing.T) {
			bothClouds(t, func(t *testing.T, r *rig.Rig) {
				deny(r, append(witness(r), "vpc:publicIps:list")...)
				require.Contains(t, complaints(r), "vpc:publicIps:list")
				// The controller lists the servers for their Nodes.
				_, err := r.API.Servers(t.Context())
				require.NoError(t, err)
				s := r.Service("web", newEIP, rig.PublicIP)
				require.Contains(t, told(s), "vpc:publicIps:list")
				require.Empty(t, r.Writes())
				r.Service("private").Converge()
				deny(r)
				r.Restart()
				s.Converge()
			})
		})
	}
	t.Run("security groups and route tables", func(t *testing.T) {
		r := rig.New(t)
		deny(r, "vpc:securityGroups:get", "vpc:routeTables:list")
		_, err := r.API.SecurityGroups(t.Context())
		require.ErrorContains(t, err, "vpc:securityGroups:get")
		_, err = r.API.RouteTables(t.Context())
		require.ErrorContains(t, err, "vpc:routeTables:list")
		deny(r)
	})
}

func TestAProjectWithoutEIPsIsNoSignOfAMissingRight(t *testing.T) {
	r := rig.New(t)
	require.Empty(t, complaints(r))
	s := r.Service("web", newEIP, rig.PublicIP)
	s.Converge()
	s.Plan()
	s.Delete()
	eips, err := r.API.EIPs(t.Context())
	require.NoError(t, err)
	require.Empty(t, eips)
}

func TestAnEIPThatCannotBeListedIsNotAllocatedAgain(t *testing.T) {
	bothClouds(t, func(t *testing.T, r *rig.Rig) {
		deny(r, "vpc:publicIps:list")
		r.Cloud.Inject(sim.Fault{Operation: "CreatePublicip", LoseReply: true, Times: 1})
		s := r.Service("web", newEIP, rig.PublicIP)
		poll.Until(t, "the action to be named", func() error {
			if message := told(s); !strings.Contains(message, "vpc:publicIps:list") {
				return errors.New(message)
			}
			return nil
		})
		r.Restart()
		require.Contains(t, told(s), "vpc:publicIps:list")
		require.Len(t, r.Cloud.State().EIPs, 1)
		deny(r)
		r.Restart()
		s.Converge()
		require.Len(t, r.Cloud.State().EIPs, 1)
	})
}

func TestADeletionDoesNotFinishWhileItsEIPCannotBeListed(t *testing.T) {
	bothClouds(t, func(t *testing.T, r *rig.Rig) {
		s := r.Service("web", newEIP, rig.PublicIP)
		s.Converge()
		s.MarkDeleted()
		remove := r.Cloud.Inject(sim.Fault{Operation: "DeletePublicip", Status: http.StatusForbidden})
		_, err := s.Sync()
		require.Error(t, err)
		require.Empty(t, r.Cloud.State().LoadBalancers)
		remove()

		deny(r, "vpc:publicIps:list")
		r.Restart()
		_, err = s.Sync()
		require.ErrorContains(t, err, "vpc:publicIps:list")
		deny(r)
		_, err = s.Repair()
		require.NoError(t, err)
		require.Empty(t, r.Cloud.Leftovers())
	})
}

func TestALoadBalancerIsFoundAfterItsEnterpriseProjectIsNoLongerNamed(t *testing.T) {
	bothClouds(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("enterprise-project-id=" + teamA)
		s := r.Service("web", newEIP, rig.PublicIP)
		s.Converge()
		r.Configure()
		require.Empty(t, restartsQuietly(r, s))
	})
}
