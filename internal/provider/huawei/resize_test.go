package huawei_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

const mediumL4, mediumL7 = "L4_flavor.elb.s2.medium", "L7_flavor.elb.s2.medium"

// spellings give a dedicated load balancer a bandwidth and a layer 4 flavor.
var spellings = map[string]func(size int, flavor string) []string{
	"incumbent": func(size int, flavor string) []string {
		return []string{newEIP, fmt.Sprintf(`{"bandwidth_size":%d}`, size), "elb.l4-flavor-id", flavor}
	},
	"CCE": func(size int, flavor string) []string {
		return autocreate(`"type":"public","bandwidth_size":%d,"l4_flavor_name":%q`, size, flavor)
	},
}

func autocreate(format string, args ...any) []string {
	return []string{"elb.class", "performance", "elb.autocreate", "{" + fmt.Sprintf(format, args...) + "}"}
}

// marks lists the steps of a plan that change the bill, each with a ! if it could cut traffic.
func marks(plan *cloud.Plan) (billed []string) {
	for _, step := range plan.Steps {
		switch {
		case step.Billed && step.Disruptive:
			billed = append(billed, step.Changes.String()+"!")
		case step.Billed:
			billed = append(billed, step.Changes.String())
		}
	}
	return billed
}

func resizeInConsole(r *rig.Rig, lb *sim.LoadBalancer, size int, flavor string) {
	r.Console(http.MethodPut, "/v1/{p}/bandwidths/"+lb.EIP.BandwidthID, "bandwidth", fmt.Sprintf(`{"size":%d}`, size))
	r.Console(http.MethodPut, "/v3/{p}/elb/loadbalancers/"+lb.ID, "loadbalancer", fmt.Sprintf(`{"l4_flavor_id":%q}`, flavorID(r, flavor)))
}

func requireSizes(r *rig.Rig, s *rig.Service, size int, flavor string) {
	r.T.Helper()
	lb := s.Balancer()
	require.Equal(r.T, []any{size, flavorID(r, flavor)}, []any{lb.EIP.Bandwidth.Size, lb.L4FlavorID})
}

func TestBandwidthAndFlavorGoUpAndDownInPlace(t *testing.T) {
	bothClouds(t, func(t *testing.T, r *rig.Rig) {
		for name, sized := range spellings {
			s := r.Service(strings.ToLower(name), sized(5, "Small I")...)
			s.Converge()
			id, address := s.Balancer().ID, s.Address()

			require.Equal(t, []string{"L4 flavor " + smallL4 + " -> " + mediumL4, "size 5 Mbit/s -> 50 Mbit/s"}, marks(s.Annotate(sized(50, "medium ii")...).Plan()))
			s.Converge()
			requireSizes(r, s, 50, mediumL4)

			r.Restart()
			require.Equal(t, []string{"L4 flavor " + mediumL4 + " -> " + smallL4 + "!", "size 50 Mbit/s -> 2 Mbit/s!"}, marks(s.Annotate(sized(2, smallL4)...).Plan()))
			s.Converge()
			requireSizes(r, s, 2, smallL4)
			require.Equal(t, []any{id, address}, []any{s.Balancer().ID, s.Address()})
			s.Serves(allNodes...)
		}
	})
}

func TestOnlyAnEditChangesWhatIsBilled(t *testing.T) {
	sized := spellings["incumbent"]
	for name, begin := range map[string]func(*rig.Rig, *rig.Service){
		"raised in the console": func(r *rig.Rig, s *rig.Service) {
			s.Converge()
			resizeInConsole(r, s.Balancer(), 50, mediumL4)
		},
		"an upgrade": func(r *rig.Rig, s *rig.Service) {
			s.Converge()
			resizeInConsole(r, s.Balancer(), 50, mediumL4)
			s.LastSeen = ""
		},
		"an adoption": func(r *rig.Rig, s *rig.Service) {
			id := legacyBalancer(r, "k8s_service_kubernetes_shop_web", "")
			legacyListener(r, id, "web", s.Spec.Ports[0].NodePort)
			legacyEIP(r, id, "shop_web")
			publish(r, s, id)
			resizeInConsole(r, s.Balancer(), 50, mediumL4)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			s := r.Service("web", sized(5, "Small I")...)
			begin(r, s)
			r.Restart()
			s.Settle()
			// Neither another spelling of the flavor nor another setting is an edit of these.
			s.Annotate("elb.l4-flavor-id", flavorID(r, smallL4), "elb.lb-algorithm", "SOURCE_IP").Settle()
			notReady(t, s, "has 50 Mbit/s", "has the L4 flavor "+mediumL4, "only when the setting is edited")
			requireSizes(r, s, 50, mediumL4)

			s.Annotate(sized(20, "Small I")...).Settle()
			requireSizes(r, s, 20, mediumL4)
			s.Annotate(sized(20, "Medium II")...).Converge()
			s.Annotate(sized(20, "Small I")...).Converge()
			requireSizes(r, s, 20, smallL4)
		})
	}
}

func TestARestoreLeavesWhatWasRaisedInTheConsole(t *testing.T) {
	for _, withStatus := range []bool{false, true} {
		r := rig.New(t)
		old := r.Service("web", spellings["incumbent"](5, "Small I")...).Annotate("elb.tags", "team=shop,stage=test")
		old.Converge()
		resizeInConsole(r, old.Balancer(), 50, mediumL4)
		old.Vanish()
		r.Restart()
		s := old.Copy(r.Cluster, withStatus)
		s.Settle()
		notReady(t, s, "only when the setting is edited")
		requireSizes(r, s, 50, mediumL4)

		s.Annotate(spellings["incumbent"](20, "Medium II")...).Annotate("elb.tags", "team=shop").Converge()
		requireSizes(r, s, 20, mediumL4)
		require.Equal(t, []sim.Tags{{"team": "shop"}, {"team": "shop"}}, []sim.Tags{userTags(s), s.Balancer().EIP.Tags})
	}
}

func TestANewServiceGetsItsOwnSizesWithAKeptAddress(t *testing.T) {
	afterUninstall(t, func(t *testing.T, k kept) {
		s := k.Service("web", k.settings...).Annotate(newEIP, `{"bandwidth_size":20}`, "elb.tags", "team=shop")
		s.Converge()
		eip := s.Balancer().EIP
		require.Equal(t, []any{20, sim.Tags{"team": "shop"}}, []any{eip.Bandwidth.Size, eip.Tags})
		k.requireBack(s)
	})
}

func TestAnAnnotationThatWasNeverAppliedAddsNoLayerOrZone(t *testing.T) {
	r := rig.New(t)
	zones := r.Cloud.Zones()
	s := r.Service("web", "elb.availability-zones", zones[0])
	s.Converge()
	s.LastSeen = ""
	refused(r, s.Annotate("elb.l7-flavor-id", "Small I", "elb.availability-zones", zones[0]+";"+zones[1]), "has no L7 flavor", "is in "+zones[0])
	requireBilled(r, s.Annotate("elb.l7-flavor-id", "Medium II").Unannotate("elb.availability-zones"), elasticL4, mediumL7)
}

func TestAChangedDefaultResizesNothing(t *testing.T) {
	r := rig.New(t)
	r.SetDefaults(`{"l4-flavor-id":"Medium II","tags":"a=b","eip-auto-create-option":{"bandwidth_size":50}}`)
	s := r.Service("web")
	s.Converge()
	requireSizes(r, s, 50, mediumL4)
	require.Equal(t, sim.Tags{"a": "b"}, s.Balancer().EIP.Tags)
	r.SetDefaults(`{"l4-flavor-id":"Small I","tags":"c=d","eip-auto-create-option":{"bandwidth_size":5,"charge_mode":"bandwidth"}}`)
	refused(r, s)
	ready(t, s)
}

func TestAnEditThatIsUndoneAfterAnUnansweredWrite(t *testing.T) {
	r := rig.New(t)
	const option = `{"bandwidth_size":%d,"charge_mode":%q}`
	s := r.Service("web", newEIP, fmt.Sprintf(option, 5, "traffic"))
	s.Converge()
	remove := r.Cloud.Inject(sim.Fault{Operation: "UpdateBandwidth", LoseReply: true})
	r.Cloud.Inject(sim.Fault{Operation: "ShowLoadBalancer", Status: http.StatusBadRequest, Times: 1, Match: func(sim.Call) bool {
		return r.Cloud.State().EIPs[0].Bandwidth.Size == 50
	}})
	_, err := s.Annotate(newEIP, fmt.Sprintf(option, 50, "bandwidth")).Sync()
	require.Error(t, err)
	require.Equal(t, "bandwidth", s.Balancer().EIP.Bandwidth.ChargeMode)
	remove()
	s.Annotate(newEIP, fmt.Sprintf(option, 5, "traffic")).Converge()
	bandwidth := s.Balancer().EIP.Bandwidth
	require.Equal(t, []any{5, "traffic"}, []any{bandwidth.Size, bandwidth.ChargeMode})
}

func TestAChargeModeChangesWithoutUndoingTheSize(t *testing.T) {
	r := rig.New(t)
	const option = `"type":"public","bandwidth_size":5,"bandwidth_chargemode":%q`
	s := r.Service("web", autocreate(option, "traffic")...)
	s.Converge()
	resizeInConsole(r, s.Balancer(), 50, mediumL4)
	require.Equal(t, []string{"charge mode traffic -> bandwidth"}, marks(s.Annotate(autocreate(option, "bandwidth")...).Plan()))
	s.Settle()
	bandwidth := s.Balancer().EIP.Bandwidth
	require.Equal(t, []any{50, "bandwidth"}, []any{bandwidth.Size, bandwidth.ChargeMode})
}

func TestZonesAndBackendSubnetsAreAdded(t *testing.T) {
	t.Run("zones", func(t *testing.T) {
		r := rig.New(t)
		zones := r.Cloud.Zones()
		s := r.Service("web", "elb.availability-zones", zones[0])
		s.Converge()
		require.Len(t, marks(s.Annotate("elb.availability-zones", zones[1]+";"+zones[0]).Plan()), 1)
		s.Converge()
		s.Unannotate("elb.availability-zones").Annotate(autocreate(`"available_zone":[%q,%q,%q]`, zones[0], zones[1], zones[2])...).Converge()
		require.Equal(t, zones[:3], s.Balancer().Zones)
	})
	t.Run("subnets", func(t *testing.T) {
		bothClouds(t, func(t *testing.T, r *rig.Rig) {
			first, second := r.Cloud.DefaultSubnet().ID, addSubnet(r, "10.0.2.0/24").ID
			s := r.Service("web", autocreate(`"type":"inner"`)...).Annotate("hawser.io/manage-security-group", "true")
			s.Converge()
			refused(r, s.Annotate(autocreate(`"elb_virsubnet_ids":[%q]`, second)...), "may have addresses in the backend subnet "+first)
			require.Empty(t, marks(s.Annotate(autocreate(`"elb_virsubnet_ids":[%q,%q]`, second, first)...).Plan()))
			s.Converge()
			require.Equal(t, []string{first, second}, s.Balancer().BackendNetworkIDs)
			require.Contains(t, fmt.Sprint(r.Cloud.State().SecurityGroups), "10.0.2.0/24", "the nodes admit the new subnet")
		})
	})
}

func TestWhatCannotBeEditedInPlaceIsRefused(t *testing.T) {
	huawei, otc := rig.New(t), rig.New(t, onOTC)
	prepay := func(r *rig.Rig, s *rig.Service) {
		require.NoError(t, r.Cloud.Prepay(s.Balancer().ID))
		require.NoError(t, r.Cloud.Prepay(s.Balancer().EIP.ID))
		r.Kept += 2
	}
	zones := func(r *rig.Rig, from, to int) string { return strings.Join(r.Cloud.Zones()[from:to], ";") }
	for i, c := range []struct {
		r                   *rig.Rig
		before              func(*rig.Rig, *rig.Service)
		key, value, message string
	}{
		{huawei, nil, "elb.availability-zones", zones(huawei, 0, 1), "Hawser removes no zone"},
		{huawei, nil, "elb.availability-zones", zones(huawei, 0, 2) + ";mars-1a", "does not offer mars-1a"},
		{huawei, nil, "elb.l4-flavor-id", "Large II", "L4_flavor.elb.s2.large is sold out"},
		{huawei, nil, "elb.l4-flavor-id", "Extra-large I", `"Extra-large I": this region has no such flavor`},
		{huawei, nil, "elb.l4-flavor-id", "Small III", "a name such as Small I"},
		{huawei, prepay, "elb.availability-zones", zones(huawei, 0, 3), "is prepaid"},
		{huawei, prepay, "elb.l4-flavor-id", "Medium II", "is prepaid"},
		{huawei, prepay, newEIP, `{"bandwidth_size":50}`, "is prepaid"},
		{otc, nil, "elb.availability-zones", zones(otc, 0, 3), "sets zones only at creation"},
		{otc, nil, "elb.l7-flavor-id", "Small I", "layers only at creation"},
		{otc, nil, newEIP, `{"bandwidth_size":5,"charge_mode":"bandwidth"}`, "is billed by traffic, and this cloud cannot change that"},
	} {
		s := c.r.Service(fmt.Sprint("web-", i), spellings["incumbent"](5, "Small I")...)
		s.Converge()
		if c.before != nil {
			c.before(c.r, s)
		}
		refused(c.r, s.Annotate(c.key, c.value), c.key, c.message)
		require.False(t, s.Verdict.Ready, c.message)
	}
}

func TestWhatOthersOwnOrShareIsNotEdited(t *testing.T) {
	r := rig.New(t)
	shared := r.Service("shared", newEIP, fmt.Sprintf(`{"share_type":"WHOLE","share_id":%q}`, addSharedBandwidth(r)))
	shared.Converge()
	refused(r, shared.Annotate(newEIP, `{"bandwidth_size":77}`), "is in a shared bandwidth")

	guest := r.Service("guest", "elb.id", addBalancer(r, inSubnet(r)+withEIP(r)))
	guest.Converge()
	guest.Annotate(spellings["incumbent"](77, "Medium II")...).Annotate("elb.tags", "a=b")
	refused(r, guest, "already, with 5 Mbit/s", "owner's choice of flavors", "has other tags")

	named := r.Service("named", "elb.eip-id", addEIP(r).ID)
	named.Converge()
	named.Annotate("elb.tags", "a=b").Converge()
	require.Empty(t, named.Balancer().EIP.Tags)
}

// userTags returns the tags of the load balancer, without Hawser's mark.
func userTags(s *rig.Service) sim.Tags {
	tags := s.Balancer().Tags
	delete(tags, cloud.TagService)
	delete(tags, cloud.TagCluster)
	return tags
}

func TestTagsFollowTheAnnotationAndOthersStay(t *testing.T) {
	bothClouds(t, func(t *testing.T, r *rig.Rig) {
		for _, class := range []string{"shared", "dedicated"} {
			s := r.Service(class, "elb.class", class, newEIP, rig.PublicIP, "elb.tags", "team=shop,stage=test")
			requireTags := func(want sim.Tags) {
				t.Helper()
				s.Converge()
				require.Equal(t, []sim.Tags{want, want}, []sim.Tags{userTags(s), s.Balancer().EIP.Tags})
			}
			byHand := func(key string) {
				for _, path := range []string{"loadbalancers/" + s.Balancer().ID, "publicips/" + s.Balancer().EIP.ID} {
					r.Console(http.MethodPost, "/v2.0/{p}/"+path+"/tags", "", fmt.Sprintf(`{"tag":{"key":%q,"value":"hand"}}`, key))
				}
				r.Restart()
			}
			requireTags(sim.Tags{"team": "shop", "stage": "test"})
			byHand("audit")
			s.Annotate("elb.tags", "team=web,cost=42")
			requireTags(sim.Tags{"team": "web", "cost": "42", "audit": "hand"})
			byHand("stage")
			s.Unannotate("elb.tags")
			requireTags(sim.Tags{"audit": "hand", "stage": "hand"})
		}
	})
}

func TestTheTagsOfAnEIPAreReadOnlyAfterAnEdit(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web", newEIP, rig.PublicIP, "elb.tags", "team=shop,mail=a@example.org")
	require.Contains(t, rig.Messages(s.Plan()), `the EIP does not get the tag "mail=a@example.org"`)
	s.Settle()
	require.Equal(t, sim.Tags{"team": "shop"}, s.Balancer().EIP.Tags)
	r.Restart()
	r.Cloud.ResetCalls()
	s.Converge()
	s.LastSeen = ""
	s.Converge()
	for _, call := range r.Cloud.Calls() {
		require.NotContains(t, call.Path, "/tags")
	}
}

func TestAnEditWithoutItsRightFailsAlone(t *testing.T) {
	r := rig.New(t)
	policy, err := os.ReadFile("../../../deploy/iam-policy.json")
	require.NoError(t, err)
	sized := spellings["incumbent"]
	s := r.Service("web", sized(5, "Small I")...).Annotate("elb.tags", "team=shop")
	s.Converge()

	require.NoError(t, r.Cloud.SetPolicy([]byte(strings.Replace(string(policy), `"vpc:publicipTags:*",`, "", 1))))
	s.Annotate(sized(50, "Medium II")...).Annotate("elb.tags", "stage=test").Settle()
	notReady(t, s, "vpc:publicipTags:get")
	requireSizes(r, s, 50, mediumL4)
	require.Equal(t, sim.Tags{"stage": "test"}, userTags(s))

	require.NoError(t, r.Cloud.SetPolicy(policy))
	s.Converge()
	require.Equal(t, sim.Tags{"stage": "test"}, s.Balancer().EIP.Tags)
}

func TestOnOTCAServiceGainsAPortOfTheOtherLayer(t *testing.T) {
	r := rig.New(t, onOTC)
	for _, s := range []*rig.Service{httpOnly(r), tcpOnly(r)} {
		s.Converge()
		id := s.Balancer().ID
		s.AddPort(corev1.ProtocolTCP, 8080).Annotate("elb.protocol-port", "http:80").Converge()
		require.Equal(t, []string{id, "HTTP", "TCP"}, []string{s.Balancer().ID, s.Listener(80).Protocol, s.Listener(8080).Protocol})
		s.Serves(allNodes...)
	}
}

func TestOnOTCNoFixedFlavorWaitsForAPort(t *testing.T) {
	r := rig.New(t, onOTC)
	requireBilled(r, r.Service("fixed", "elb.l4-flavor-id", "Small I"), smallL4)
	requireBilled(r, r.Service("named", "elb.l4-flavor-id", "Elastic"), elasticL4)
	r.Cloud.Inject(sim.Fault{Operation: "CreateLoadBalancer", Status: http.StatusBadRequest, Times: 1})
	requireBilled(r, tcpOnly(r), elasticL4)
}

func TestCreatesAndDeletesOfBilledThingsAreMarked(t *testing.T) {
	s := rig.New(t).Service("web", newEIP, rig.PublicIP)
	requireBilledSteps := func(verb string) {
		t.Helper()
		var billed []string
		for _, step := range s.Plan().Steps {
			if step.Billed {
				billed = append(billed, string(step.Verb)+" "+strings.Fields(step.Resource)[0])
			}
		}
		require.ElementsMatch(t, []string{verb + " EIP", verb + " load"}, billed)
	}
	requireBilledSteps("create")
	s.Converge()
	s.MarkDeleted()
	requireBilledSteps("delete")
	s.Settle()
}
