package status

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	clienttesting "k8s.io/client-go/testing"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/sandbox/calls"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

var mapsPort80 = []string{
	"service.beta.kubernetes.io/oci-load-balancer-ssl-ports", "80", "oci-load-balancer.oraclecloud.com/tls-certificate-map", "certs",
}

func (f *fixture) mapCertificate(id string) {
	configMaps := f.client.CoreV1().ConfigMaps(namespace)
	certs := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "certs"}, Data: map[string]string{"80": fmt.Sprintf("[%q]", id)}}
	// The fake API server gives ConfigMaps no version.
	certs.ResourceVersion = id
	_, err := configMaps.Create(f.t.Context(), certs, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		_, err = configMaps.Update(f.t.Context(), certs, metav1.UpdateOptions{})
	}
	require.NoError(f.t, err)
}

func TestACertificateOfTheCertificatesServiceIsFollowed(t *testing.T) {
	onOCI(t, func(t *testing.T, f *fixture, r *rig.OCI) {
		old, renewed := expiringIn(t, "shop.example", fortnight/2), traffic.NewCertificate(t, "shop.example")
		id := r.Cloud.ImportCertificate(old.Pair)
		f.mapCertificate(id)
		f.serve(secureName, mapsPort80...)
		require.Equal(t, map[string]int64{id: notAfter(old)}, f.expiries())
		require.Len(t, f.events(cloud.ReasonCertificateExpiring), 1)

		r.Cloud.ResetCalls()
		r.Cloud.RenewCertificate(id, renewed.Pair)
		f.pass(6 * time.Minute)
		require.Equal(t, map[string]int64{id: notAfter(renewed)}, f.expiries())
		require.Len(t, slices.DeleteFunc(r.Cloud.Calls(), func(c calls.Call) bool { return c.Operation != "GetCertificate" }), 1)
		require.Empty(t, r.Writes())

		other := r.Cloud.ImportCertificate(renewed.Pair)
		f.mapCertificate(other)
		f.pass(time.Second)
		f.requireNotReady(secureName, cloud.ReasonEnsuring, "")
		require.Equal(t, []string{"UpdateListener"}, r.Writes(), "an edit of the ConfigMap waits for no drift check")
		f.pass(driftPeriod)
		f.requireReady(secureName)
		require.Equal(t, map[string]int64{other: notAfter(renewed)}, f.expiries())
	})
}

func TestARoleThatMayNotReadTheCertificateMapIsToldWhatItLacks(t *testing.T) {
	onOCI(t, func(t *testing.T, f *fixture, r *rig.OCI) {
		var granted atomic.Bool
		forbidden := apierrors.NewForbidden(corev1.Resource("configmaps"), "certs", nil)
		f.stop()
		f.client.PrependReactor("get", "configmaps", func(clienttesting.Action) (bool, runtime.Object, error) { return !granted.Load(), nil, forbidden })
		f.client.PrependWatchReactor("configmaps", func(clienttesting.Action) (bool, watch.Interface, error) { return true, nil, forbidden })
		f.start()
		pair := traffic.NewCertificate(t, "shop.example").Pair
		f.mapCertificate(r.Cloud.ImportCertificate(pair))
		f.create(f.Service(secureName, mapsPort80...))
		f.pass(driftPeriod)
		f.requireNotReady(secureName, cloud.ReasonInvalidSetting, "grant it get and watch on configmaps in namespace shop")
		require.Empty(t, r.Writes())

		granted.Store(true)
		f.pass(3 * driftPeriod)
		f.requireReady(secureName)

		// Without a watch, the next drift check finds an edit, and does not take it for drift.
		other := r.Cloud.ImportCertificate(pair)
		f.mapCertificate(other)
		f.pass(3 * driftPeriod)
		require.Contains(t, f.expiries(), other)
		require.Empty(t, f.events(cloud.ReasonDriftRepaired))
	})
}
