package bench

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/traffic"
)

const (
	secretName = "site"
	tlsPort    = 443
)

// endsTLS is a cloud whose Services serve a certificate from a Secret.
type endsTLS struct {
	annotations []string
	// certificates returns the chain that each listener serves, and the number of certificates in the cloud.
	certificates func(*sandbox.Sandbox) (served []string, all int)
	floor        func(services int) floor
}

// huaweiTLS uploads the certificate, changes the listener, and then reads and deletes the old certificate.
var huaweiTLS = endsTLS{
	annotations: []string{"hawser.io/tls-secret", secretName, "elb.protocol-port", fmt.Sprint("https:", tlsPort)},
	certificates: func(box *sandbox.Sandbox) (served []string, all int) {
		state := box.Cloud.State()
		chains := map[string]string{}
		for _, c := range state.Certificates {
			chains[c.ID] = c.PEM
		}
		for _, l := range state.Listeners {
			served = append(served, chains[l.CertificateID])
		}
		return served, len(chains)
	},
	floor: func(services int) floor {
		return func(cloud timings) time.Duration {
			return max(4*cloud.latency, atClientLimit(4*services)+cloud.latency)
		}
	},
}

// ociTLS needs three work requests, which a load balancer works on one at a time: the upload, the listener and the deletion.
var ociTLS = endsTLS{
	annotations: []string{
		"service.beta.kubernetes.io/oci-load-balancer-tls-secret", secretName, "service.beta.kubernetes.io/oci-load-balancer-ssl-ports", fmt.Sprint(tlsPort),
	},
	certificates: func(box *sandbox.Sandbox) (served []string, all int) {
		for _, lb := range box.OCI.State().Balancers {
			all += len(lb.Certificates)
			for _, l := range lb.Listeners {
				if l.TLS != nil {
					served = append(served, lb.Certificates[l.TLS.Certificate].Public)
				}
			}
		}
		return served, all
	},
	floor: func(int) floor {
		return func(cloud timings) time.Duration { return cloud.latency + 3*cloud.provision }
	},
}

// renewalSeries is not compared: Huawei's controller reads no Secret, and Oracle's never renews a certificate.
func renewalSeries(on setting, tls endsTLS) []series {
	return atBothSizes(func(n size) series {
		services := n.of(100)
		run := func(s *testEnv) result { return tls.renew(s, services) }
		return series{on, []work{{"renewal", fmt.Sprintf("A Secret of %d Services renewed", services), run, tls.floor(services)}}, false}
	})
}

// renew gives Services one port that ends TLS, and measures the renewal of their Secret.
func (e endsTLS) renew(s *testEnv, services int) result {
	letSecretsBeWatched(s)
	cluster := harness.Cluster{Sandbox: s.Sandbox}
	first, second := traffic.NewCertificate(s.t, "shop.example"), traffic.NewCertificate(s.t, "shop.example")
	s.measureUntil(func() {
		cluster.PutSecret(s.t, namespace, secretName, first)
		s.expose(serviceNames(services), harness.Annotate(e.annotations...), firstPortOnly, func(service *corev1.Service) {
			service.Spec.Ports[0].Port = tlsPort
		})
	}, func() error { return cmp.Or(e.verify(s, first), s.verifyConditions()) })
	return s.measureUntil(func() { cluster.PutSecret(s.t, namespace, secretName, second) }, func() error { return e.verify(s, second) })
}

// verify checks that every Service serves the certificate, and that the cloud has no other.
func (e endsTLS) verify(s *testEnv, want traffic.Certificate) error {
	served, all := e.certificates(s.Sandbox)
	if services := len(s.backends); len(served) != services || all != services {
		return fmt.Errorf("%d Services have %d listeners with TLS, and %d certificates", services, len(served), all)
	}
	for _, chain := range served {
		if !bytes.Equal(bytes.TrimSpace([]byte(chain)), bytes.TrimSpace(want.Chain)) {
			return errors.New("a listener serves another certificate")
		}
	}
	return nil
}

// letSecretsBeWatched adds a right that the chart gives and Oracle's role lacks. Without it, a renewal waits for the drift check.
func letSecretsBeWatched(s *testEnv) {
	roles := s.Client.RbacV1().ClusterRoles()
	role, err := roles.Get(s.t.Context(), sandbox.ControllerRole, metav1.GetOptions{})
	require.NoError(s.t, err)
	role.Rules = append(role.Rules, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"watch"}})
	_, err = roles.Update(s.t.Context(), role, metav1.UpdateOptions{})
	require.NoError(s.t, err)
}
