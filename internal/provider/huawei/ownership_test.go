package huawei_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

// restore returns the Service as a backup brings it back: with another UID, and perhaps its status.
func restore(r *rig.Rig, old *rig.Service, withStatus bool) *rig.Service {
	old.Vanish()
	s := r.Service(old.Name)
	s.Annotations, s.Spec, s.Endpoints = old.DeepCopy().Annotations, *old.Spec.DeepCopy(), old.Endpoints
	if withStatus {
		s.Status = *old.Status.DeepCopy()
	}
	r.Restart()
	return s
}

// balanced serves a Service, and returns it with the id of its load balancer.
func balanced(s *rig.Service) (*rig.Service, string) {
	s.Converge()
	return s, s.Balancer().ID
}

func TestRestoreOverwritesStatus(t *testing.T) {
	// Each returns a Service that serves, and the id by which its successor is to name it.
	kinds := map[string]func(natRig) (*rig.Service, string){
		"public":  func(r natRig) (*rig.Service, string) { return balanced(r.Service("web", newEIP, rig.PublicIP)) },
		"private": func(r natRig) (*rig.Service, string) { return balanced(r.Service("web")) },
		"shared": func(r natRig) (*rig.Service, string) {
			return balanced(r.Service("web", "elb.class", "shared", newEIP, rig.PublicIP))
		},
		"IPv6": func(r natRig) (*rig.Service, string) {
			s := r.Service("web")
			s.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol}
			return balanced(s)
		},
		"on an existing LB": func(r natRig) (*rig.Service, string) {
			s := r.Service("web", "elb.id", addBalancer(r.Rig, inSubnet(r.Rig)))
			s.Converge()
			return s, s.Listener(80).ID
		},
		"dnat": func(r natRig) (*rig.Service, string) {
			s := r.forwarded("web")
			s.Converge()
			return s, r.Cloud.State().DNATRules[0].ID
		},
	}
	for kind, serve := range kinds {
		for _, withStatus := range []bool{true, false} {
			t.Run(fmt.Sprint(kind, ", status ", withStatus), func(t *testing.T) {
				natOnBothClouds(t, func(t *testing.T, r natRig) {
					old, id := serve(r)
					s := restore(r.Rig, old, withStatus)
					s.AddPort(corev1.ProtocolTCP, 81)
					_, _ = s.Sync()
					if withStatus {
						require.Equal(t, old.Status, s.Status)
					}
					s.Converge()
					require.Equal(t, old.Status, s.Status)
					if kind != "dnat" {
						require.Contains(t, []string{s.Balancer().ID, s.Listener(80).ID}, id)
					}
					requireNoTraceOf(r.Rig, old)
				})
			})
		}
		t.Run(kind+", in another cluster", func(t *testing.T) {
			r := newNATRig(t)
			old, id := serve(r)
			r.ClusterID = "cluster-2"
			s := restore(r.Rig, old, true)
			refused(r.Rig, s, "EarlierLoadBalancerExists: ", id, "cluster-1")
			require.Equal(t, old.Status, s.Status)
			s.Delete()
			r.ClusterID = "cluster-1"
			old.Delete()
		})
	}
}

func TestWhatCountsAsAnEarlierLoadBalancer(t *testing.T) {
	t.Run("a namesake in another cluster gets its own", func(t *testing.T) {
		r := rig.New(t)
		old, _ := balanced(r.Service("web"))
		r.ClusterID = "cluster-2"
		s := restore(r, old, false)
		s.Converge()
		s.Delete()
		r.ClusterID = "cluster-1"
		old.Delete()
	})
	t.Run("a namesake's private address in another VPC is no evidence", func(t *testing.T) {
		r := rig.New(t)
		vpc, err := r.Cloud.AddVPC("other", netip.MustParsePrefix("10.1.0.0/16"))
		require.NoError(t, err)
		subnet, err := r.Cloud.AddSubnet(sim.SubnetSpec{Name: "other", VPCID: vpc.ID, CIDR: netip.MustParsePrefix("10.1.0.0/24")})
		require.NoError(t, err)
		theirs := cloud.Owner{Cluster: "cluster-2", UID: "theirs", Namespace: "shop", Name: "web"}
		id := r.Console(http.MethodPost, elbPath+"loadbalancers", "loadbalancer", fmt.Sprintf(
			`{"description":%q,"vip_subnet_cidr_id":%q,"availability_zone_list":[%q]}`, theirs.Mark(), subnet.IPv4SubnetID, r.Cloud.Zones()[0]))
		s := r.Service("web")
		publish(r, s, id)
		s.Converge()
	})
	t.Run("on a load balancer that was retained", func(t *testing.T) {
		r := rig.New(t)
		old, id := balanced(r.Service("web", newEIP, rig.PublicIP, "elb.instance-reclaim-policy", "retain"))
		old.Delete()
		namespaceIs(r, cloud.NamespaceID{UID: "later"}, nil)
		refused(r, restore(r, old, true), "kubernetes.io/elb.id: "+id, "hawser adopt web -n shop --id "+id)
		r.Kept = 2
	})
}

const laterMark = "hawser/v2 cluster=cluster-1 kind=Service owner=shop/web"

func laterShortMark(s *rig.Service) string {
	return strings.Replace(s.Snapshot().Owner.ShortMark(), "v1", "v2", 1)
}

func TestUnknownMarkIsNone(t *testing.T) {
	for name, mark := range map[string]func(r *rig.Rig, id string){
		"description": func(r *rig.Rig, id string) { change(r, "loadbalancer", id, "description", laterMark) },
		"tag": func(r *rig.Rig, id string) {
			r.Console(http.MethodPost, "/v2.0/{p}/loadbalancers/"+id+"/tags/action", "", `{"action":"create","tags":[{"key":"hawser-v2-owner","value":"x"}]}`)
		},
	} {
		t.Run("the incumbent's name beside a later "+name, func(t *testing.T) {
			r := rig.New(t)
			s, id := r.Service("web"), legacyBalancer(r, "k8s_service_kubernetes_shop_web", "")
			legacyListener(r, id, "web", s.Spec.Ports[0].NodePort)
			publish(r, s, id)
			mark(r, id)
			refused(r, s, id, "a later release")
			s.Delete()
			require.Empty(t, r.Writes())
		})
		t.Run("an old mark beside a later "+name, func(t *testing.T) {
			r := rig.New(t)
			s := r.Service("web", newEIP, rig.PublicIP)
			s.Converge()
			id := s.Balancer().ID
			mark(r, id)
			r.Restart()
			refused(r, s, "a later release")
			require.False(t, slices.ContainsFunc(ownedResources(t, r), func(h cloud.OwnedResource) bool { return h.ID == id }))
			s.Delete()
			require.NotNil(t, r.Cloud.State().LoadBalancer(id).EIP)
			r.Kept = 2
		})
	}
	t.Run("the parts of a load balancer", func(t *testing.T) {
		bothClouds(t, func(t *testing.T, r *rig.Rig) {
			s := serveWithEveryPart(r)
			for kind, id := range partsOf(r, s) {
				change(r, kind, id, "description", laterMark)
			}
			markEIP(r, *s.Balancer().EIP, laterShortMark(s))
			require.Empty(t, ownedResources(t, r))
			refused(r, s, "a later release")
			s.Delete()
			require.Empty(t, r.Writes())
			r.Kept = len(r.Cloud.Leftovers())
		})
	})
	t.Run("an EIP is not bound", func(t *testing.T) {
		bothClouds(t, func(_ *testing.T, r *rig.Rig) {
			eip := addEIP(r)
			s := r.Service("web", "elb.eip-id", eip.ID)
			markEIP(r, eip, laterShortMark(s))
			refused(r, s, "a later release")
		})
	})
	t.Run("a namespace whose name looks like one", func(t *testing.T) {
		bothClouds(t, func(_ *testing.T, r *rig.Rig) {
			s := r.Service("web", newEIP, rig.PublicIP)
			s.Namespace = "hawser-v2-test"
			s.Converge()
		})
	})
	t.Run("a DNAT rule", func(t *testing.T) {
		for _, mark := range []string{`"hawser":"v2 cluster-1 web"`, `"hawser.v2":"cluster-1 web"`} {
			r := newNATRig(t)
			s := r.forwarded("web")
			s.Converge()
			describeRule(r, `{"description":"It is auto-generated by cloud-provider-huaweicloud, do not modify!",`+mark+`}`)
			require.Empty(t, ownedResources(t, r.Rig))
			refused(r.Rig, s, "a later release")
			s.Delete()
			require.Empty(t, r.Writes())
			r.Kept = 1
		}
	})
}

func describeRule(r natRig, description string) {
	r.Console(http.MethodPut, "/v2/{p}/dnat_rules/"+r.Cloud.State().DNATRules[0].ID, "dnat_rule",
		fmt.Sprintf(`{"nat_gateway_id":%q,"description":%q}`, r.gateway, description))
}

func serveWithEveryPart(r *rig.Rig) *rig.Service {
	r.Secrets["web-tls"] = tlsSecret(traffic.NewCertificate(r.T, "shop.example"))
	s := r.Service("web", newEIP, rig.PublicIP, "elb.protocol-port", "https:80", "hawser.io/tls-secret", "web-tls")
	s.Spec.LoadBalancerSourceRanges = []string{officeRange}
	s.Converge()
	return s
}

// partsOf returns the id of each kind of object with a description.
func partsOf(r *rig.Rig, s *rig.Service) map[string]string {
	l := s.Listener(80)
	return map[string]string{
		"loadbalancer": s.Balancer().ID, "listener": l.ID, "pool": l.Pool.ID, "ipgroup": l.IPGroup.ID, "certificate": r.Cloud.State().Certificates[0].ID,
	}
}

func TestADeleteChecksOwnershipAtTheCall(t *testing.T) {
	other := cloud.Owner{Cluster: "cluster-2", UID: "0b0e7d5e-1111-4222-8333-444455556666", Namespace: "shop", Name: "web"}
	// spares plans a deletion, lets the mark change, and checks that no write reaches the object.
	spares := func(t *testing.T, r *rig.Rig, s *rig.Service, id string, remark func()) {
		t.Helper()
		s.MarkDeleted()
		plan := s.Plan()
		remark()
		r.Writes()
		_, err := plan.Apply(t.Context())
		require.ErrorContains(t, err, "no longer")
		for _, call := range r.Cloud.Writes() {
			require.NotContains(t, call.Path, id, call.Operation)
		}
	}
	for _, kind := range []string{"loadbalancer", "listener", "pool", "ipgroup", "certificate"} {
		t.Run(kind, func(t *testing.T) {
			r := rig.New(t)
			s := serveWithEveryPart(r)
			id := partsOf(r, s)[kind]
			spares(t, r, s, id, func() { change(r, kind, id, "description", other.Mark()) })
			change(r, kind, id, "description", s.Snapshot().Owner.Mark())
			r.Restart()
		})
	}
	for _, mark := range []string{other.ShortMark(), "mine-now"} {
		for _, onExistingLB := range []bool{false, true} {
			t.Run(fmt.Sprint("EIP named ", mark, ", existing LB ", onExistingLB), func(t *testing.T) {
				bothClouds(t, func(t *testing.T, r *rig.Rig) {
					s := r.Service("web", newEIP, rig.PublicIP)
					if onExistingLB {
						s.Annotate("elb.id", addBalancer(r, inSubnet(r)))
					}
					s.Converge()
					eip := *s.Balancer().EIP
					spares(t, r, s, eip.ID, func() { markEIP(r, eip, mark) })
					r.Kept = 1
				})
			})
		}
	}
	t.Run("a load balancer that is being adopted", func(t *testing.T) {
		r := rig.New(t)
		s, id := r.Service("web"), legacyBalancer(r, "k8s_service_kubernetes_shop_web", "")
		publish(r, s, id)
		spares(t, r, s, id, func() { change(r, "loadbalancer", id, "name", "mine-now") })
	})
	t.Run("DNAT rule", func(t *testing.T) {
		r := newNATRig(t)
		s := r.forwarded("web")
		s.Converge()
		spares(t, r.Rig, s, r.Cloud.State().DNATRules[0].ID, func() { describeRule(r, "mine now") })
		r.Kept = 1
	})
}

func TestOwnedResourcesTellHowAServiceCouldNameThem(t *testing.T) {
	natOnBothClouds(t, func(t *testing.T, r natRig) {
		eip := addEIP(r.Rig)
		s := r.Service("web", "elb.eip-id", eip.ID)
		s.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol}
		s.Converge()
		r.forwarded("rules").Converge()
		lb, owned := s.Balancer(), ownedResources(t, r.Rig)
		kind := func(kind string) cloud.OwnedResource {
			return owned[slices.IndexFunc(owned, func(h cloud.OwnedResource) bool { return h.Kind == kind })]
		}
		require.ElementsMatch(t, []string{lb.ID, eip.ID, lb.VIP.String(), lb.IPv6VIP.String(), eip.Address.String()}, kind("load balancer").Names())
		require.Contains(t, kind("pool").Backends, r.Node("node-1").InternalIPs[0])
		require.Equal(t, []netip.Addr{r.eip.Address}, kind("DNAT rule").Addresses)
		require.Equal(t, r.Node("node-1").InternalIPs, kind("DNAT rule").Backends)
	})
}

func TestExpiredReplacesValid(t *testing.T) {
	for text, from := range map[string]time.Duration{"expired on": -48 * time.Hour, "is not valid before": 24 * time.Hour} {
		t.Run(text, func(t *testing.T) {
			bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
				valid := traffic.NewCertificate(t, "shop.example")
				r.Secrets["web-tls"] = tlsSecret(valid)
				s := r.Service("web", "elb.protocol-port", "https:80", "hawser.io/tls-secret", "web-tls")
				s.Converge()
				r.Secrets["web-tls"] = tlsSecret(traffic.CertificateValidIn(t, "shop.example", from))
				refused(r, s, text)
				notReady(t, s, text)
				refused(r, r.Service("new", "elb.protocol-port", "https:80", "hawser.io/tls-secret", "web-tls"), text)
				r.InternetClient().Trusting(valid).Reaches(traffic.HTTPS, s.At(80), allNodes...)
			})
		})
	}
	t.Run("by id", func(t *testing.T) {
		r := rig.New(t)
		id, _ := addCertificate(r, "shop.example")
		s := r.Service("web", "elb.protocol-port", "https:80", "elb.default-tls-container-ref", id)
		s.Converge()
		old := traffic.CertificateValidIn(t, "shop.example", -48*time.Hour)
		expired := r.Console(http.MethodPost, elbPath+"certificates", "certificate",
			fmt.Sprintf(`{"name":"old","type":"server","certificate":%q,"private_key":%q}`, old.Chain, old.Key))
		refused(r, s.Annotate("elb.default-tls-container-ref", expired), "expired on")
	})
}

// elsewhere restarts the controller with credentials for another project, whose servers have the same names and addresses.
func elsewhere(t *testing.T, r *rig.Rig) *rig.Rig {
	t.Helper()
	other := rig.New(t, func(o *sim.Options) { o.ProjectID, o.Seed = "5a4db0c5a4db0c5a4db0c5a4db0c0002", 2 })
	require.NotEqual(t, r.Nodes[0].ProviderID, other.Nodes[0].ProviderID)
	r.Balancers = other.Balancers
	return other
}

func TestWrongProjectDeletion(t *testing.T) {
	const hint = "may be for another project"
	for kind, service := range map[string]func(natRig) *rig.Service{
		"own":               func(r natRig) *rig.Service { return r.Service("web", newEIP, rig.PublicIP) },
		"on an existing LB": func(r natRig) *rig.Service { return r.Service("web", "elb.id", addBalancer(r.Rig, inSubnet(r.Rig))) },
		"dnat":              func(r natRig) *rig.Service { return r.forwarded("web") },
	} {
		t.Run(kind, func(t *testing.T) {
			r := newNATRig(t)
			s := service(r)
			s.Converge()
			other := elsewhere(t, r.Rig)
			other.Configure("[Vpc]", "subnet-id="+other.Cloud.DefaultSubnet().IPv4SubnetID)
			r.Balancers = other.Balancers
			refused(other, s, hint)
			cannotGo(t, other, s, hint)
			r.Restart()
		})
	}
	t.Run("before it has an address", func(t *testing.T) {
		r := rig.New(t)
		s := r.Service("web")
		r.Cloud.Inject(sim.Fault{Operation: "CreateListener", Status: http.StatusForbidden, Times: 1})
		_, err := s.Sync()
		require.Error(t, err)
		require.Empty(t, s.Status.LoadBalancer.Ingress)
		cannotGo(t, elsewhere(t, r), s, hint)
	})
	for name, prepare := range map[string]func(*rig.Rig, *rig.Service) *rig.Service{
		"with no Node left": func(r *rig.Rig, s *rig.Service) *rig.Service {
			r.Nodes = nil
			return s
		},
		"with nothing recorded but the address": func(r *rig.Rig, s *rig.Service) *rig.Service {
			s.MarkDeleted()
			return restore(r, s, true)
		},
	} {
		t.Run("deleted in the console, "+name, func(t *testing.T) {
			r := rig.New(t)
			s := r.Service("web")
			s.Converge()
			r.Console(http.MethodDelete, elbPath+"loadbalancers/"+s.Balancer().ID+"/force-elb", "", "")
			r.Restart()
			prepare(r, s).Delete()
		})
	}
}

func TestWhatCountsAsAnEarlierDNATRule(t *testing.T) {
	t.Run("a namesake's rule on another address", func(t *testing.T) {
		r := newNATRig(t)
		old := r.forwarded("web")
		old.Converge()
		s := restore(r.Rig, old, false)
		s.Spec.LoadBalancerIP = addEIP(r.Rig).Address.String()
		s.Spec.Ports[0].NodePort++
		require.Contains(t, rig.Messages(s.Settle()), "so the Service keeps address "+old.Address().String())
		require.Equal(t, old.Status, s.Status)
	})
	t.Run("not that of a living Service whose name the mark cuts short", func(t *testing.T) {
		t.Setenv("CLUSTER_ID", strings.Repeat("c", 60))
		r := newNATRig(t)
		long := strings.Repeat("w", 60)
		r.forwarded(long + "-1").Converge()
		refused(r.Rig, r.forwarded(long+"-2"), "PortConflict: ")
	})
}
