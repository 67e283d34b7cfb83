package status

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	clienttesting "k8s.io/client-go/testing"

	"hawser.io/hawser/internal/controller/service"
	"hawser.io/hawser/sandbox/calls"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

const (
	// sharers is how many Services name the Secret.
	sharers = 10
	// renewalTime covers three work requests of OCI.
	renewalTime = 70 * time.Second
)

// shareSecret serves the Secret site with many Services. No drift check follows, so only the watch can bring a renewal.
func (f *fixture) shareSecret() {
	f.stop()
	f.tune = func(o *service.Options) { o.DriftPeriod = 24 * time.Hour }
	// An API server whose etcd reports no progress cannot begin a watch at the latest version.
	f.client.PrependWatchReactor("secrets", func(action clienttesting.Action) (bool, watch.Interface, error) {
		latest := action.(clienttesting.WatchAction).GetWatchRestrictions().ResourceVersion == ""
		return latest, nil, apierrors.NewTimeoutError("Too large resource version", 1)
	})
	f.start()
	f.putCertificate("site", traffic.NewCertificate(f.t, "shop.example"))
	for i := range sharers {
		f.create(f.Service(fmt.Sprint("web-", i), f.namesSecret()...))
	}
	f.pass(renewalTime)
}

func (f *fixture) renewSecret() {
	c := traffic.NewCertificate(f.t, "shop.example")
	f.Simulator.ResetCalls()
	_, err := f.client.CoreV1().Secrets(namespace).Update(f.t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "site"}, Type: corev1.SecretTypeTLS,
		Data: map[string][]byte{corev1.TLSCertKey: c.Chain, corev1.TLSPrivateKeyKey: c.Key},
	}, metav1.UpdateOptions{})
	require.NoError(f.t, err)
}

// requireRenewed checks that each Service has made the three writes once, and is ready.
func (f *fixture) requireRenewed() {
	f.t.Helper()
	want := slices.Repeat([]string{"CreateCertificate", "UpdateListener", "DeleteCertificate"}, sharers)
	require.ElementsMatch(f.t, want, f.Writes())
	for i := range sharers {
		f.requireReady(fmt.Sprint("web-", i))
	}
}

// writesOrReadsHealth matches the polls of members that follow any change, as well as the writes.
func writesOrReadsHealth(call calls.Call) bool {
	return call.Write || slices.Contains([]string{"ListMembers", "ListAllMembers", "GetBackendSetHealth"}, call.Operation)
}

func TestARenewalForManyServicesBeginsAtOnceAndTakesFewCalls(t *testing.T) {
	test := func(t *testing.T, f *fixture, reads int) {
		f.shareSecret()
		f.renewSecret()
		f.pass(2 * time.Second)
		assert.GreaterOrEqual(t, len(f.Simulator.Writes()), sharers)
		f.pass(renewalTime)
		assert.LessOrEqual(t, len(slices.DeleteFunc(f.Simulator.Calls(), writesOrReadsHealth)), reads)
		f.requireRenewed()
	}
	t.Run("huawei", func(t *testing.T) { onHuawei(t, func(t *testing.T, f *fixture, _ *rig.Rig) { test(t, f, 5*sharers) }) })
	t.Run("oci", func(t *testing.T) { onOCI(t, func(t *testing.T, f *fixture, _ *rig.OCI) { test(t, f, 16*sharers) }) })
}

func TestRenewalsTakeTurnsAtAFullQuotaOfCertificates(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
		f.shareSecret()
		f.renewSecret()
		f.pass(5 * time.Second)
		refused := func(call calls.Call) bool { return call.Status == http.StatusConflict }
		require.True(t, slices.ContainsFunc(f.Simulator.Writes(), refused), "the quota is too small for all at once")
		require.Len(t, slices.DeleteFunc(f.Simulator.Writes(), refused), 3*sharers)
		require.Len(t, r.Cloud.State().Certificates, sharers)
		for i := range sharers {
			f.requireReady(fmt.Sprint("web-", i))
		}
		require.Empty(t, f.warnings())
	}, func(o *sim.Options) { o.Latency, o.Quotas.Certificates = 50*time.Millisecond, sharers+3 })
}

func TestARestartInEachWorkRequestOfARenewal(t *testing.T) {
	onOCI(t, func(_ *testing.T, f *fixture, _ *rig.OCI) {
		f.shareSecret()
		f.renewSecret()
		for range 4 {
			f.pass(15 * time.Second)
			f.stop()
			f.start()
		}
		f.pass(renewalTime)
		f.requireRenewed()
	})
}

func TestARenewalLeavesAloneWhatHasLostTheMarkMeanwhile(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
		f.shareSecret()
		state := r.Cloud.State()
		listener, other := state.Listeners[0], state.Listeners[1].CertificateID
		const foreign = `{"description":"hawser/v2 cluster=other"}`
		r.Console(http.MethodPut, "/v3/{p}/elb/listeners/"+listener.ID, "listener", foreign)
		r.Console(http.MethodPut, "/v3/{p}/elb/certificates/"+other, "certificate", foreign)
		f.renewSecret()
		f.pass(renewalTime)
		require.GreaterOrEqual(t, len(r.Cloud.Writes()), 3*(sharers-2))
		for _, call := range r.Cloud.Writes() {
			assert.NotContains(t, []string{listener.ID, listener.CertificateID, other}, path.Base(call.Path), call)
		}
	})
}
