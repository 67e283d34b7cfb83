package huawei_test

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

// troubles are problems that have nothing to do with a Service's ports, ranges or certificates.
var troubles = map[string]func(*rig.Rig, *rig.Service){
	"a bad value":         func(_ *rig.Rig, s *rig.Service) { s.Annotate("elb.lb-algorithm", "FASTEST") },
	"unreadable defaults": func(r *rig.Rig, _ *rig.Service) { r.Defaults = nil },
	"another class":       func(_ *rig.Rig, s *rig.Service) { s.Annotate("elb.class", "dnat") },
	"an SCTP port":        func(_ *rig.Rig, s *rig.Service) { s.AddPort(corev1.ProtocolSCTP, 9) },
	"half an access list": func(_ *rig.Rig, s *rig.Service) { s.Annotate("elb.acl-status", "on") },
	"the EIP quota": func(r *rig.Rig, s *rig.Service) {
		r.T.Cleanup(r.Cloud.Inject(sim.Fault{Operation: "CreatePublicip", Status: http.StatusConflict, Code: "VPC.0521"}))
		s.Annotate(newEIP, rig.PublicIP)
	},
	"unreadable subnets": func(r *rig.Rig, _ *rig.Service) {
		r.T.Cleanup(r.Cloud.Deny("ListSubnets"))
		r.Restart()
	},
}

// besideEachTrouble runs a scenario once for each trouble. sync starts the trouble, and syncs whatever fails.
func besideEachTrouble(t *testing.T, scenario func(t *testing.T, r *rig.Rig, sync func(*rig.Service))) {
	for name, start := range troubles {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t, slowSeconds)
			scenario(t, r, func(s *rig.Service) {
				start(r, s)
				syncDespiteErrors(s)
			})
		})
	}
}

func syncDespiteErrors(s *rig.Service) {
	s.Unsettled = true
	for range 3 {
		_, _ = s.Sync()
	}
}

func TestRemovedPortStaysOpen(t *testing.T) {
	besideEachTrouble(t, func(t *testing.T, r *rig.Rig, sync func(*rig.Service)) {
		s := r.Service("web").AddPort(corev1.ProtocolTCP, 9000)
		s.Converge()
		r.InternetClient().Answer(traffic.HTTP, s.At(9000))
		s.Spec.Ports = s.Spec.Ports[:1]
		sync(s)
		require.Len(t, s.Balancer().Listeners, 1)
		r.InternetClient().IsRefused(traffic.HTTP, s.At(9000))
		s.Serves(allNodes...)
	})
}

func TestDNATClosesAPortBesideAnyProblem(t *testing.T) {
	for name, start := range map[string]func(natRig, *rig.Service){
		"a bad value":         func(_ natRig, s *rig.Service) { s.Annotate(manageGroup, "ture") },
		"unreadable defaults": func(r natRig, _ *rig.Service) { r.Defaults = nil },
		"a new port that fails": func(r natRig, s *rig.Service) {
			r.Cloud.Inject(sim.Fault{Operation: "CreateDnatRule", Status: http.StatusBadRequest})
			s.AddPort(corev1.ProtocolTCP, 81)
		},
		"a new number that is taken": func(r natRig, s *rig.Service) {
			other := r.forwarded("other")
			other.Spec.Ports[0].Port = 81
			other.Converge()
			s.Spec.Ports = s.Spec.Ports[:2]
			s.Spec.Ports[1].Port = 81
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newNATRig(t)
			s := r.forwarded("web").AddPort(corev1.ProtocolTCP, 9000)
			s.Converge()
			s.Spec.Ports = s.Spec.Ports[:1]
			start(r, s)
			syncDespiteErrors(s)
			for _, rule := range r.Cloud.State().DNATRules {
				require.NotEqual(t, 9000, rule.ExternalPort)
			}
			s.Serves("node-1")
		})
	}
}

func TestNothingStaysOnANodePortThatTheServiceGaveUp(t *testing.T) {
	t.Run("DNAT", func(t *testing.T) {
		r := newNATRig(t)
		s := r.forwarded("web")
		s.Converge()
		s.Spec.Ports[0].NodePort = 31000
		s.Annotate(manageGroup, "ture").Settle()
		require.Equal(t, 31000, r.Cloud.State().DNATRules[0].InternalPort)
	})
	t.Run("members", func(t *testing.T) {
		r := rig.New(t)
		s := r.Service("web")
		s.Converge()
		s.Serves(allNodes...)
		r.Cloud.Deny("BatchCreateMembers")
		r.Cloud.Deny("CreateMember")
		s.Spec.Ports[0].NodePort = 31000
		syncDespiteErrors(s)
		require.Empty(t, s.Listener(80).Pool.Members)
	})
}

func TestRangesNarrowBesideAnyProblem(t *testing.T) {
	narrows := func(_ *testing.T, r *rig.Rig, sync func(*rig.Service)) {
		s := r.Service("web")
		s.Converge()
		s.Serves(allNodes...)
		s.Spec.LoadBalancerSourceRanges = []string{officeRange}
		sync(s)
		from(r, partner).IsRefused(traffic.HTTP, s.At(80))
		from(r, office).Answer(traffic.HTTP, s.At(80))
	}
	besideEachTrouble(t, narrows)
	t.Run("a certificate that the cloud refuses", func(t *testing.T) {
		r := rig.New(t, slowSeconds)
		r.Secrets["shop"] = tlsSecret(traffic.NewCertificate(t, "shop.example"))
		s := r.Service("web", "hawser.io/tls-secret", "shop")
		s.Converge()
		r.Cloud.Inject(sim.Fault{Operation: "CreateCertificate", Status: http.StatusBadRequest})
		r.Secrets["shop"] = tlsSecret(traffic.NewCertificate(t, "shop.example"))
		s.Spec.LoadBalancerSourceRanges = []string{officeRange}
		syncDespiteErrors(s)
		require.True(t, s.Listener(80).AccessList.Enabled)
	})
}

func TestRenewalHeld(t *testing.T) {
	renews := func(t *testing.T, r *rig.Rig, sync func(*rig.Service)) {
		renew := func() (shop, blog traffic.Certificate) {
			shop, blog = traffic.NewCertificate(t, "shop.example"), traffic.NewCertificate(t, "blog.example")
			r.Secrets["shop"], r.Secrets["blog"] = tlsSecret(shop), tlsSecret(blog)
			return shop, blog
		}
		renew()
		s := r.Service("web", "hawser.io/tls-secret", "shop,blog", "elb.protocol-port", "https:80")
		s.Converge()
		before := s.Listener(80)
		shop, blog := renew()
		sync(s)
		require.NotEqual(t, before.CertificateID, s.Listener(80).CertificateID)
		r.InternetClient().Trusting(shop).Answer(traffic.HTTPS, s.At(80))
		r.InternetClient().Trusting(blog).Answer(traffic.HTTPS, s.At(80))
		require.Len(t, r.Cloud.State().Certificates, 2)
	}
	besideEachTrouble(t, renews)
	for name, annotations := range map[string][]string{
		"a further Secret that is not issued yet": {"hawser.io/tls-secret", "shop,later,blog"},
		"a first Secret that is not issued yet":   {"hawser.io/tls-secret", "later,shop,blog"},
		"unreadable protocols":                    {"elb.protocol-port", "htps:80"},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t, slowSeconds)
			r.Secrets["later"] = cloud.Secret{Err: errors.New("there is no such Secret")}
			renews(t, r, func(s *rig.Service) { notReady(t, s.Annotate(annotations...)) })
		})
	}
}

func TestRuleRemovalHeld(t *testing.T) {
	besideEachTrouble(t, func(_ *testing.T, r *rig.Rig, sync func(*rig.Service)) {
		c := tighten(r)
		s := c.Service("web", manageGroup, "true").AddPort(corev1.ProtocolTCP, 81)
		s.Converge()
		s.Spec.Ports = s.Spec.Ports[:1]
		sync(s)
		c.requireRules("tcp 30001 " + c.source)
	})
}

func TestRulesFollowBesideABadSetting(t *testing.T) {
	c := tighten(rig.New(t))
	s := c.Service("web", manageGroup, "true", "elb.id", addBalancer(c.Rig, inSubnet(c.Rig)+`,"ip_target_enable":true`))
	s.Spec.LoadBalancerSourceRanges = []string{officeRange, partnerRange}
	s.Converge()
	s.Spec.LoadBalancerSourceRanges, s.Spec.Ports[0].NodePort = []string{officeRange}, 31000
	s.Annotate("elb.lb-algorithm", "FASTEST").Settle()
	c.requireRules("tcp 31000 "+c.source, "tcp 31000 "+officeRange)

	s.Spec.LoadBalancerSourceRanges = nil
	refused(c.Rig, s)
	from(c.Rig, office).Reaches(traffic.HTTP, s.At(80), "a-1", "a-2")
}

func TestAFullSecurityGroupLosesItsOldRulesFirst(t *testing.T) {
	c := tighten(rig.New(t))
	s := c.Service("web", manageGroup, "true", "elb.id", addBalancer(c.Rig, inSubnet(c.Rig)+`,"ip_target_enable":true`))
	for _, network := range []int{8, 9} {
		s.Spec.LoadBalancerSourceRanges = nil
		for i := range 30 {
			s.Spec.LoadBalancerSourceRanges = append(s.Spec.LoadBalancerSourceRanges, fmt.Sprintf("10.%d.%d.0/24", network, i))
		}
		plan, err := s.Sync()
		require.NoError(t, err)
		require.Empty(t, rig.Texts(plan.Steps))
	}
	from(c.Rig, "10.9.0.1").Reaches(traffic.HTTP, s.At(80), "a-1", "a-2")
}

func TestATerminatingPodServesOnWhileItsSuccessorDoesNotFit(t *testing.T) {
	r := rig.New(t, func(o *sim.Options) { o.Quotas.Members = 1 })
	s := podMembers(r.Service("web", "elb.enable-cross-vpc", "true", "elb.health-check-flag", "off")).AddPod("old", "node-1", "172.16.0.1")
	s.Converge()
	s.Endpoints[0].State = cloud.EndpointLeaving
	s.AddPod("new", "node-1", "172.16.0.2").Settle()
	require.NotZero(t, s.Listener(80).Pool.Members[0].Weight)
	s.Endpoints = s.Endpoints[1:]
	s.Converge()
	s.Serves("new")
}

func TestFullPoolOutage(t *testing.T) {
	for name, c := range map[string]struct {
		quotas      sim.Quotas
		pods, batch int
	}{
		"all at once":         {sim.Quotas{MembersPerPool: 4}, 4, 4},
		"by quarters":         {sim.Quotas{MembersPerPool: 20}, 18, 5},
		"the account's quota": {sim.Quotas{Members: 4}, 4, 4},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t, func(o *sim.Options) { o.Quotas = c.quotas })
			s := podMembers(r.Service("web", "elb.enable-cross-vpc", "true"))
			for i := range c.pods {
				s.AddPod(fmt.Sprint("old-", i), "node-1", fmt.Sprint("172.16.0.", i+1))
			}
			s.Converge()
			var names []string
			for i := range c.pods {
				names = append(names, fmt.Sprint("new-", i))
				s.Endpoints = s.Endpoints[1:]
				s.AddPod(names[i], "node-1", fmt.Sprint("172.16.1.", i+1))
				if (i+1)%c.batch == 0 {
					s.Settle()
				}
			}
			s.Converge()
			require.Len(t, s.Listener(80).Pool.Members, c.pods)
			s.Serves(names...)
		})
	}
}

func TestAProblemWithOnePortStopsThatPortAlone(t *testing.T) {
	for want, spoil := range map[string]func(*rig.Rig, *rig.Service){
		"carry only TCP and UDP": func(_ *rig.Rig, s *rig.Service) { s.Spec.Ports[1].Protocol = corev1.ProtocolSCTP },
		"is held by": func(r *rig.Rig, s *rig.Service) {
			id := addBalancer(r, inSubnet(r))
			addListener(r, id, 81)
			s.Annotate("elb.id", id)
		},
		"cannot be probed with UDP": func(_ *rig.Rig, s *rig.Service) {
			s.Annotate("elb.health-check-options", `[{"target_service_port":"TCP:81","protocol":"UDP"}]`)
		},
		"from 1 to 50": func(_ *rig.Rig, s *rig.Service) {
			s.Annotate("elb.health-check-options", `[{"target_service_port":"TCP:81","delay":99}]`)
		},
		"has no TLS listeners": func(r *rig.Rig, s *rig.Service) {
			id, _ := addCertificate(r, "shop.example")
			s.Annotate("elb.class", "shared", "elb.protocol-port", "tls:81", "elb.cert-id", id)
		},
		"has no layer 7 flavor": func(r *rig.Rig, s *rig.Service) {
			host := addBalancer(r, inSubnet(r)+fmt.Sprintf(`,"l4_flavor_id":%q`, flavorID(r, "L4_flavor.elb.s1.small")))
			ports := s.Spec.Ports
			s.Spec.Ports = ports[:1]
			s.Annotate("elb.id", host).Converge()
			s.Annotate("elb.protocol-port", "http:81").Spec.Ports = ports
		},
		"no such Secret": func(r *rig.Rig, s *rig.Service) {
			r.Secrets["later"] = cloud.Secret{Err: errors.New("there is no such Secret")}
			s.Annotate("hawser.io/tls-secret", "later", "elb.protocol-port", "https:81")
		},
	} {
		t.Run(want, func(t *testing.T) {
			r := rig.New(t)
			s := r.Service("web").AddPort(corev1.ProtocolTCP, 81)
			spoil(r, s)
			notReady(t, s, want)
			s.Serves(allNodes...)
			require.Len(t, r.Cloud.State().Pools, 1)
			s.Annotate("elb.lb-algorithm", "LEAST_CONNECTIONS").Settle()
			require.Equal(t, "LEAST_CONNECTIONS", s.Listener(80).Pool.Algorithm)
		})
	}
	t.Run("DNAT", func(t *testing.T) {
		r := newNATRig(t)
		s := r.forwarded("web").AddPort(corev1.ProtocolSCTP, 9)
		notReady(t, s, "SCTP:9")
		s.Serves("node-1")
	})
	t.Run("TLS on a cloud without such listeners", func(t *testing.T) {
		r := rig.New(t, func(o *sim.Options) { o.Profile = sim.OTC })
		id, _ := addCertificate(r, "shop.example")
		s := r.Service("web", "elb.protocol-port", "tls:81", "elb.cert-id", id).AddPort(corev1.ProtocolTCP, 81)
		notReady(t, s, "does not offer it")
		s.Serves(allNodes...)
	})
	t.Run("a probe entry with a misspelt port resets no probe", func(t *testing.T) {
		r := rig.New(t)
		s := r.Service("web", "elb.health-check-options", `[{"target_service_port":"TCP:80","delay":9}]`)
		s.Converge()
		refused(r, s.Annotate("elb.health-check-options", `[{"target_service_port":"TCP:8","delay":9}]`), "has no port TCP:8")
	})
}

func TestRangesWidenOnlyAfterTheClosingOfTheSameEdit(t *testing.T) {
	for name, edit := range map[string]func(*rig.Rig, *rig.Service){
		"a removed port": func(_ *rig.Rig, s *rig.Service) { s.Spec.Ports = s.Spec.Ports[:1] },
		"TLS": func(r *rig.Rig, s *rig.Service) {
			r.Secrets["shop"] = tlsSecret(traffic.NewCertificate(r.T, "shop.example"))
			s.Annotate("hawser.io/tls-secret", "shop", "elb.protocol-port", "https:81")
		},
		"TLS whose Secret is not issued yet": func(_ *rig.Rig, s *rig.Service) {
			s.Annotate("hawser.io/tls-secret", "later", "elb.protocol-port", "https:81")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			s := r.Service("web").AddPort(corev1.ProtocolTCP, 81)
			s.Spec.LoadBalancerSourceRanges = []string{officeRange}
			s.Converge()
			r.Cloud.Deny("DeletePoolCascade")
			allow := r.Cloud.Deny("DeleteHealthMonitor")
			s.Spec.LoadBalancerSourceRanges = []string{partnerRange}
			edit(r, s)
			syncDespiteErrors(s)
			require.Empty(t, s.Listener(81).IPGroup.Entries, "the old range is revoked, and the new one waits")
			allow()
			s.Spec.Ports = s.Spec.Ports[:1]
			s.Unannotate("hawser.io/tls-secret", "elb.protocol-port").Converge()
			from(r, partner).Answer(traffic.HTTP, s.At(80))
		})
	}
}
