package huawei_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/network"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

const backendTLSKey = "elb.security-pool-protocol"

// The answers of [dualPods].
const overTLS, inPlainText = "over TLS", "in plain text"

// dualPods answer on a Service's node ports with how they were reached. They speak both protocols until told to refuse one.
type dualPods struct{ refuseTLS, refusePlain atomic.Bool }

func startDualPods(t *testing.T, r *rig.Rig, s *rig.Service) *dualPods {
	r.OwnPrograms = true
	pods, certificate := &dualPods{}, traffic.NewCertificate(t, "pod.example")
	for _, node := range r.Nodes {
		for _, port := range s.Spec.Ports {
			socket, err := r.Cloud.Network().ListenTCP(netip.AddrPortFrom(node.InternalIPs[0], uint16(port.NodePort)))
			require.NoError(t, err)
			t.Cleanup(func() { _ = socket.Close() })
			go network.Serve(socket, func(conn net.Conn) { pods.answer(certificate.Accept(conn)) })
		}
	}
	return pods
}

func (p *dualPods) answer(conn net.Conn, encrypted bool) {
	defer conn.Close()
	answer, refuses := inPlainText, p.refusePlain.Load()
	if encrypted {
		answer, refuses = overTLS, p.refuseTLS.Load()
	}
	if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil && !refuses {
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", len(answer), answer)
	}
}

func secureService(r *rig.Rig, annotations ...string) (*rig.Service, traffic.Client) {
	id, certificate := addCertificate(r, "shop.example")
	return r.Service("web", "elb.default-tls-container-ref", id).Annotate(annotations...), r.InternetClient().Trusting(certificate)
}

func TestTLSToMembersOnlyWhereAskedAndWithPassingProbes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		annotations []string
		probe       string
	}{
		"HTTPS":                   {nil, "HTTPS"},
		"HTTPS, per port":         {[]string{"elb.protocol-port", "https:80"}, "TCP"},
		"an HTTP probe was given": {[]string{"elb.health-check-option", `{"protocol":"HTTP","path":"/ready"}`}, "HTTPS"},
		"a TLS listener":          {[]string{"elb.protocol-port", "tls:80"}, "TCP"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, slowSeconds)
			s, client := secureService(r, append(c.annotations, backendTLSKey, "on")...)
			startDualPods(t, r, s).refusePlain.Store(true)
			s.Converge()
			client.Reaches(traffic.HTTPS, s.At(80), overTLS)
			require.Equal(t, c.probe, s.Listener(80).Pool.Monitor.Type)
		})
	}
	t.Run("neither by appProtocol nor on an HTTP port", func(t *testing.T) {
		t.Parallel()
		r := rig.New(t, slowSeconds)
		s, client := secureService(r, "elb.protocol-port", "https:80,http:81")
		s.AddPort(corev1.ProtocolTCP, 81).Spec.Ports[0].AppProtocol = new("https")
		startDualPods(t, r, s)
		s.Converge()
		client.Reaches(traffic.HTTPS, s.At(80), inPlainText)
		s.Annotate(backendTLSKey, "true").Converge()
		client.Reaches(traffic.HTTPS, s.At(80), overTLS)
		client.Reaches(traffic.HTTP, s.At(81), inPlainText)
	})
	t.Run("refused where it cannot be enforced", func(t *testing.T) {
		t.Parallel()
		r := rig.New(t)
		shared, _ := secureService(r, backendTLSKey, "on", "elb.class", "shared")
		refused(r, shared, "a shared load balancer speaks only plain text to its members")
		refused(r, r.Service("plain", backendTLSKey, "on"), "cannot be enforced")
	})
}

func TestSwitchingTLSToMembersLosesNoRequest(t *testing.T) {
	t.Parallel()
	bothClouds(t, func(t *testing.T, r *rig.Rig) {
		// A busy machine must not use up the wait for the probes.
		r.Timing.Switch.Second, r.Timing.Switch.Drain = time.Hour, 500*time.Millisecond
		r.Restart()
		s, client := secureService(r)
		startDualPods(t, r, s)
		s.Converge()
		client.Reaches(traffic.HTTPS, s.At(80), inPlainText)
		listener, at := s.Listener(80).ID, s.At(80)
		stop := client.Load(func(c traffic.Client) (traffic.Reply, error) { return c.Ask(traffic.HTTPS, at) })

		s.Annotate(backendTLSKey, "on").Converge()
		client.Reaches(traffic.HTTPS, at, overTLS)
		s.Unannotate(backendTLSKey).Converge()
		client.Reaches(traffic.HTTPS, at, inPlainText)

		result := stop()
		require.Empty(t, result.Failures)
		require.NotZero(t, result.Answers[overTLS])
		require.Equal(t, listener, s.Listener(80).ID)
		require.Len(t, r.Cloud.State().Pools, 1)
	}, slowSeconds)
}

func TestTheOldPoolOutlastsItsOpenRequests(t *testing.T) {
	t.Parallel()
	r := rig.New(t, slowSeconds)
	r.Timing.Switch.Drain = time.Hour
	r.Restart()
	s, client := secureService(r)
	startDualPods(t, r, s)
	s.Converge()
	client.Reaches(traffic.HTTPS, s.At(80), inPlainText)
	syncUntil(t, s.Annotate(backendTLSKey, "on"), "it is ready", func() bool { return s.Verdict.Ready })
	require.True(t, s.Plan().Recheck)
	require.Len(t, r.Cloud.State().Members, 2*len(allNodes))
	s.Unsettled = true
}

func syncUntil(t *testing.T, s *rig.Service, what string, done func() bool) {
	t.Helper()
	poll.Until(t, "a sync after which "+what, func() error {
		if _, err := s.Sync(); err != nil || !done() {
			return fmt.Errorf("the sync gave %v, and the condition is %v", err, s.Verdict) //nolint:errorlint // It may be nil.
		}
		return nil
	})
}

func TestTheOldPoolServesUntilThePodsSpeakTLS(t *testing.T) {
	t.Parallel()
	r := rig.New(t, slowSeconds)
	r.Timing.Switch.Second = time.Hour
	r.Restart()
	s, client := secureService(r)
	pods := startDualPods(t, r, s)
	pods.refuseTLS.Store(true)
	s.Converge()
	client.Reaches(traffic.HTTPS, s.At(80), inPlainText)

	s.Annotate(backendTLSKey, "on")
	syncUntil(t, s, "the new pool's members fail", func() bool {
		failing := 0
		for _, m := range r.Cloud.State().Members {
			if m.Health == sim.HealthOffline {
				failing++
			}
		}
		return failing == len(allNodes)
	})
	// With no wait at all, only the failed probes can hold the switch back.
	r.Timing.Switch.Second = 0
	r.Restart()
	r.Nodes = r.Nodes[:2]
	syncUntil(t, s, "the old pool has followed the Nodes", func() bool { return len(s.Listener(80).Pool.Members) == 2 })
	require.False(t, s.Verdict.Ready)
	require.Contains(t, s.Verdict.Message, "port HTTPS:80 speaks HTTP to its members until")
	client.Reaches(traffic.HTTPS, s.At(80), inPlainText)

	pods.refuseTLS.Store(false)
	pods.refusePlain.Store(true)
	s.Converge()
	client.Reaches(traffic.HTTPS, s.At(80), overTLS)
}

func TestTheListenerNeverMovesToAnEmptyPool(t *testing.T) {
	t.Parallel()
	// With such long seconds, no member passes its health check.
	r := rig.New(t, func(o *sim.Options) { o.Second = time.Hour })
	s, _ := secureService(r)
	s.Converge()
	r.Writes()
	s.Annotate(backendTLSKey, "on").Converge()
	require.Equal(t, []string{"CreatePool", "CreateHealthMonitor", "BatchCreateMembers", "UpdateListener"}, r.Writes()[:4])
}

func TestTheSwitchEndsOnACloudThatProbesNoPoolWithoutAListener(t *testing.T) {
	t.Parallel()
	bothClouds(t, func(t *testing.T, r *rig.Rig) {
		s, client := secureService(r, "elb.protocol-port", "https:80")
		startDualPods(t, r, s)
		s.Converge()
		client.Reaches(traffic.HTTPS, s.At(80), inPlainText)
		s.Annotate(backendTLSKey, "on").Converge()
		client.Reaches(traffic.HTTPS, s.At(80), overTLS)
	}, slowSeconds, func(o *sim.Options) { o.ProbesNeedListener = true })
}

func TestAPoolThatSpokeTLSBeforeStaysUntilTheSettingIsOff(t *testing.T) {
	t.Parallel()
	r := rig.New(t, slowSeconds)
	s, client := secureService(r, "elb.protocol-port", "https:80", backendTLSKey, "on")
	startDualPods(t, r, s)
	s.Converge()
	// An adopted pool has the mark, and no note.
	r.Console(http.MethodPut, "/v3/{p}/elb/pools/"+s.Listener(80).Pool.ID, "pool", fmt.Sprintf(`{"description":%q}`, s.Snapshot().Owner.Mark()))
	require.Empty(t, restartsQuietly(r, s.Unannotate(backendTLSKey)))
	client.Reaches(traffic.HTTPS, s.At(80), overTLS)
	s.Annotate(backendTLSKey, "off").Converge()
	client.Reaches(traffic.HTTPS, s.At(80), inPlainText)
}
