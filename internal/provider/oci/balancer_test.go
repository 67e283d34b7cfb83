package oci_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

func TestTheWholeTreeIsCreatedInOneCall(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		s.AddPort(corev1.ProtocolTCP, 8080).Converge()
		s.Serves(allNodes...)
		r.InternetClient().Reaches(traffic.HTTP, s.At(8080), allNodes...)
		b := r.Balancer(s)
		create, name := "CreateLoadBalancer", string(s.UID)
		if b.Kind == sim.NLB {
			create, name = "CreateNetworkLoadBalancer", "shop/web/"+name
		}
		require.Equal(t, []string{"UpdateSecurityList", "UpdateSecurityList", create}, r.Writes())
		require.Equal(t, name, b.Name, "Oracle's controller finds it")
		require.Equal(t, map[string]string{"hawser-v1": "hawser/v1 cluster=cluster-1 uid=" + string(s.UID) + " service=shop/web"}, b.Tags)
		require.Equal(t, []string{"TCP-80", "TCP-8080"}, names(b.Listeners))
		require.Equal(t, []string{"TCP-80", "TCP-8080"}, names(b.BackendSets))
	}, func(o *sim.Options) { o.MaxPageSize, o.EmptyPages = 1, true })
}

func TestAConvergedServiceCostsNoCall(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		s.Converge()
		r.Cloud.ResetCalls()
		s.Converge()
		require.Empty(t, r.Cloud.Calls())
	})
}

func TestPortsChangeInPlace(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		s.Converge()
		id := r.Balancer(s).ID
		s.AddPort(corev1.ProtocolTCP, 81).Spec.Ports = s.Spec.Ports[1:]
		s.Converge()
		r.InternetClient().Reaches(traffic.HTTP, s.At(81), allNodes...)
		require.Equal(t, id, r.Balancer(s).ID)
		require.Equal(t, []string{"TCP-81"}, names(r.Balancer(s).BackendSets))
		ingress, _ := rulesIn(r, "balancers")
		require.Equal(t, []string{"6 81 0.0.0.0/0"}, ingress)

		s.Spec.Ports[0].NodePort = 31999
		s.Converge()
		r.InternetClient().Reaches(traffic.HTTP, s.At(81), allNodes...)
		ingress, _ = rulesIn(r, "nodes")
		require.Equal(t, []string{"6 10256 10.0.0.0/22", "6 31999 10.0.0.0/22"}, ingress)
	})
}

func TestShapes(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web")
	s.Converge()
	require.Equal(t, "100Mbps", r.Balancer(s).Shape)

	require.Contains(t, rig.Messages(s.Annotate(lb+"shape", "Flexible").Settle()), "add "+lb+"shape-flex-min")
	s.Annotate(lb+"shape-flex-min", "5Mbps", lb+"shape-flex-max", "9000")
	require.True(t, s.Plan().Steps[0].Disruptive)
	s.Converge()
	require.Equal(t, sim.Bandwidth{Min: 10, Max: 8000}, r.Balancer(s).Bandwidth)

	s.Unannotate(lb+"shape", lb+"shape-flex-min", lb+"shape-flex-max").Converge()
	require.Equal(t, "flexible", r.Balancer(s).Shape)
	require.Contains(t, rig.Messages(s.Annotate(lb+"shape", "400Mbps").Settle()),
		"ImmutableSetting: "+lb+`shape="400Mbps": a flexible load balancer cannot go back`)
	s.Serves(allNodes...)
}

func TestAnInternalBalancerIsNeverMadePublic(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		key := prefixOf(s) + "internal"
		s.Annotate(key, "TRUE").Converge()
		require.True(t, s.Address().IsPrivate())
		traffic.From(t, r.Cloud.Network(), "10.0.200.1").Reaches(traffic.HTTP, s.At(80), allNodes...)
		before := s.Status.DeepCopy()

		s.Unannotate(key).AddPort(corev1.ProtocolTCP, 81)
		r.AddNode(sim.InstanceSpec{Name: "node-4"})
		require.Contains(t, rig.Messages(s.Settle()), "the balancer is private, which cannot change")
		require.Equal(t, before, &s.Status)
		require.Len(t, r.Balancer(s).Listeners, 1)
		require.Len(t, r.Balancer(s).BackendSets["TCP-80"].Backends, 4, "backends still follow the cluster")
	})
}

func TestTheOtherKindsInternalKeyOpensNothing(t *testing.T) {
	r := rig.NewOCI(t)
	require.Contains(t, rig.Messages(r.Service("web", typeKey, "nlb", lb+"internal", "true").Settle()), "would be public all the same")
	require.Empty(t, r.Writes())
}

func TestReservedIP(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		ip, err := r.Cloud.AddReservedIP("")
		require.NoError(t, err)
		s.Spec.LoadBalancerIP = ip.Address.String()
		s.Converge()
		require.Equal(t, ip.Address, s.Address())

		competitor := r.Service("rival")
		competitor.Spec.LoadBalancerIP = s.Spec.LoadBalancerIP
		require.Contains(t, rig.Messages(competitor.Plan()), "belongs to the Service shop/web")
		used, err := r.Cloud.AddReservedIP("")
		require.NoError(t, err)
		r.Console(http.MethodPost, "lb", "/loadBalancers",
			`{"compartmentId":%q,"displayName":"terraform","shapeName":"100Mbps","subnetIds":[%q],"reservedIps":[{"id":%q}]}`,
			r.Cloud.CompartmentID(), r.Cloud.BalancerSubnet().ID, used.ID)
		competitor.Spec.LoadBalancerIP = used.Address.String()
		require.Contains(t, rig.Messages(competitor.Plan()), "this reserved IP is ASSIGNED")
		competitor.Spec.LoadBalancerIP = "198.51.100.1"
		require.Contains(t, rig.Messages(competitor.Plan()), "no public IP has this address")

		edit(r, r.Balancer(s), http.MethodDelete, "", "")
		repair(s)
		require.Equal(t, ip.Address, s.Address(), "a rebuilt balancer has it again")
		s.Serves(allNodes...)

		s.Spec.LoadBalancerIP = "198.51.100.1"
		require.Contains(t, rig.Messages(s.Settle()), "ImmutableSetting: spec.loadBalancerIP")
		s.Delete()
		require.Equal(t, sim.Available, r.Cloud.State().PublicIPs[0].State)
	})
}

func TestTheAddressesOfAnNLB(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web", typeKey, "NLB", modeKey, "SL-All", nlb+"assigned-private-ipv4", "10.0.1.77")
	require.Equal(t, netip.MustParseAddr("10.0.1.77"), s.Converge().Addresses[1])
	require.Equal(t, []netip.Addr{r.Balancer(s).PublicAddress}, s.Annotate(nlb+"external-ip-only", "true").Converge().Addresses)
}

func TestDualStack(t *testing.T) {
	for _, from := range []string{"the start", "an edit"} {
		t.Run(from, func(t *testing.T) {
			onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
				if from == "an edit" {
					s.Converge()
				}
				s.Spec.IPFamilies, s.Spec.IPFamilyPolicy = append(s.Spec.IPFamilies, corev1.IPv6Protocol), new(corev1.IPFamilyPolicyRequireDualStack)
				addresses := s.Converge().Addresses
				require.Contains(t, addresses, r.Balancer(s).IPv6Address)
				s.Serves(allNodes...)
				traffic.From(t, r.Cloud.Network(), "2001:db8::7").Reaches(traffic.HTTP, netip.AddrPortFrom(r.Balancer(s).IPv6Address, 80), allNodes...)
			})
		})
	}
}

func TestIPv6AloneNeedsAnNLB(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web", modeKey, "SL-All")
	s.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol}
	require.Contains(t, rig.Messages(s.Settle()), "over IPv4 only")
	s.Annotate(typeKey, "nlb").Converge()
	require.Equal(t, []string{"TCP-80-IPv6"}, names(r.Balancer(s).Listeners))
	traffic.From(t, r.Cloud.Network(), "2001:db8::7").Reaches(traffic.HTTP, s.At(80), allNodes...)
}

func TestASubnetWithoutIPv6(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web", lb+"subnet1", addSubnet(r, "10.0.8.0/24", sim.SubnetSpec{}).ID)
	s.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyRequireDualStack)
	require.Contains(t, rig.Messages(s.Settle()), "lacks one of these families")
	s.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyPreferDualStack)
	require.Len(t, s.Converge().Addresses, 1)
	s.Serves(allNodes...)
}

func TestSubnetsAreChosenAsByOraclesController(t *testing.T) {
	r := rig.NewOCI(t)
	a := addSubnet(r, "10.0.8.0/24", sim.SubnetSpec{AvailabilityDomain: r.Cloud.Zones()[0]}).ID
	b := addSubnet(r, "10.0.9.0/24", sim.SubnetSpec{AvailabilityDomain: r.Cloud.Zones()[1]}).ID
	regional := addSubnet(r, "10.0.10.0/24", sim.SubnetSpec{}).ID
	for i, c := range []struct{ annotations, want []string }{
		{nil, []string{r.Cloud.BalancerSubnet().ID}},
		{[]string{lb + "subnet1", a, lb + "subnet2", b}, []string{a, b}},
		{[]string{lb + "subnet1", a, lb + "subnet2", b, lb + "internal", "true"}, []string{a}},
		{[]string{lb + "subnet1", regional, lb + "subnet2", b}, []string{regional}},
		{[]string{lb + "subnet2", regional}, []string{regional}},
		{[]string{typeKey, "nlb", modeKey, "SL-All", nlb + "subnet", regional}, []string{regional}},
	} {
		s := r.Service(fmt.Sprint("web-", i), c.annotations...)
		settlesReady(t, s)
		require.Equal(t, c.want, r.Balancer(s).SubnetIDs, c.annotations)
		second := s.Annotations[lb+"subnet2"]
		require.Equal(t, second != "" && !slices.Contains(c.want, second), len(s.Plan().Problems) > 0, "only a subnet that is not used is reported")
	}
	require.Contains(t, rig.Messages(r.Service("lost", lb+"subnet1", "ocid1.subnet.oc1..none").Plan()), "either it does not exist, or the IAM policy")
	require.Contains(t, rig.Messages(r.Service("shut", lb+"subnet1", addSubnet(r, "10.0.11.0/24", sim.SubnetSpec{Private: true}).ID).Plan()), "is private")
}

func TestAChangedCompartmentLosesNoBalancer(t *testing.T) {
	r := rig.NewOCI(t)
	first := r.Cloud.AddCompartment()
	s := r.Service("web", oracle+"compartment-id", first)
	s.Converge()
	require.Equal(t, first, r.Balancer(s).CompartmentID)
	s.Annotate(oracle+"compartment-id", r.Cloud.AddCompartment())
	r.Restart()
	require.Contains(t, rig.Messages(s.Settle()), "the balancer is in "+first)
	require.Len(t, r.Cloud.State().Balancers, 1)
}

func TestTags(t *testing.T) {
	r := rig.NewOCI(t)
	r.Config.LoadBalancer.FreeformTags = map[string]string{"from": "file"}
	r.Config.LoadBalancer.DefinedTags = map[string]map[string]string{"ops": {"team": "a"}}
	plain, own := r.Service("plain"), r.Service("own", oracle+"initial-freeform-tags-override", `{"from":"annotation"}`)
	plain.Converge()
	own.Converge()
	require.Equal(t, "file", r.Balancer(plain).Tags["from"])
	require.Equal(t, "a", r.Balancer(plain).DefinedTags["ops"]["team"])
	require.Equal(t, "annotation", r.Balancer(own).Tags["from"])
	require.Empty(t, r.Balancer(own).DefinedTags)

	edit(r, r.Balancer(plain), http.MethodPut, "", `{"freeformTags":{"by":"hand"},"definedTags":{"ops":{"team":"b"}}}`)
	repair(plain)
	require.Equal(t, []string{"by", "hawser-v1"}, names(r.Balancer(plain).Tags), "the mark comes back beside the others")
	require.Equal(t, "b", r.Balancer(plain).DefinedTags["ops"]["team"])
}

func TestOnlyTheMarkOrTheRightNameProvesOwnership(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web")
	copied := addExistingLB(r, "lb", "backup-of-"+string(s.UID))
	s.Converge()
	require.NotEqual(t, copied.ID, r.Balancer(s).ID)
	s.Delete()
	require.Equal(t, []sim.Balancer{*copied}, r.Cloud.State().Balancers)
}

func TestABalancerWithAnothersListenerOutlivesItsService(t *testing.T) {
	r := rig.NewOCI(t)
	s := inOwnGroup(r, r.Service("web"))
	s.Converge()
	b := r.Balancer(s)
	edit(r, b, http.MethodPost, "/backendSets", `{"name":"admin","policy":"ROUND_ROBIN","healthChecker":{"protocol":"TCP"}}`)
	edit(r, b, http.MethodPost, "/listeners", `{"name":"admin","port":81,"protocol":"TCP","defaultBackendSetName":"admin"}`)
	require.Empty(t, s.Plan().Steps)
	s.AddPort(corev1.ProtocolTCP, 81)
	require.Contains(t, rig.Messages(s.Settle()), "PortConflict: port TCP:81 is held by the listener admin")

	s.MarkDeleted()
	require.Contains(t, rig.Messages(s.Plan()), "ResourceKept")
	s.Delete()
	b, r.Kept = r.Balancer(s), 1
	require.Equal(t, []string{"admin"}, names(b.BackendSets))
	require.Empty(t, b.Tags)
	require.True(t, strings.HasPrefix(b.Name, "Kept when the Service shop/web"), b.Name)
}

func TestAPolicyThatAllowsOnlyOneKind(t *testing.T) {
	r := rig.NewOCI(t)
	r.Cloud.Deny("nlb")
	r.Service("web").Converge()
	other := r.Service("other", typeKey, "nlb")
	other.Unsettled = true
	require.ErrorContains(t, failure(t, other), "IAM policy")
}

func TestARefusedListingNeverPassesForAnEmptyOne(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		s.Converge()
		allow := r.Cloud.Deny(s.Annotations[typeKey])
		r.Restart()
		r.Writes()
		require.ErrorContains(t, failure(t, s), "NotAuthorizedOrNotFound")
		s.MarkDeleted()
		require.ErrorContains(t, failure(t, s), "NotAuthorizedOrNotFound")
		require.Empty(t, r.Writes())
		allow()
		poll.Until(t, "the refusal to be forgotten", func() error { _, err := s.Sync(); return err })
	})
}

func TestNamesOfExistingResourcesCanBeLimited(t *testing.T) {
	r := rig.NewOCI(t)
	existing := addExistingLB(r, "lb", "terraform")
	r.Configure("existingResourceNamespaces: [infra-*]")
	s := r.Service("web", existingLBKey, existing.ID)
	require.Contains(t, rig.Messages(s.Settle()), "namespace shop may not name existing cloud resources")
	require.Empty(t, r.Writes())
	r.Configure("existingResourceNamespaces: infra-*, shop")
	s.Converge()
}

func TestAServiceCannotMoveIntoAnotherServicesBalancer(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web")
	s.Converge()
	require.Contains(t, rig.Messages(r.Service("guest", existingLBKey, r.Balancer(s).ID).Settle()), "belongs to the Service shop/web")
	require.Contains(t, rig.Messages(r.Service("lost", existingLBKey, "ocid1.loadbalancer.oc1..none").Settle()), "there is no such balancer")
}
