package status

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cli/doctor"
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/route"
	"hawser.io/hawser/internal/controller/view"
	"hawser.io/hawser/internal/provider/huawei"
	"hawser.io/hawser/test/fakecluster/fakeview"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

// runDoctor is `hawser doctor`, as text.
func runDoctor(f *fixture, r *rig.Rig) string {
	return f.doctor(func() cloud.Diagnoser { return huawei.NewDiagnoser(r.API, r.Config, f.Balancers.(*huawei.Balancers)) })
}

// doctor calls diagnoser once the rig has a provider that remembers nothing.
func (f *fixture) doctor(diagnoser func() cloud.Diagnoser) string {
	ctx, cancel := context.WithCancel(klog.NewContext(f.t.Context(), klog.Logger{}))
	defer cancel()
	options := f.options(ctx)
	report, err := doctor.Diagnose(ctx, doctor.Options{
		Diagnoser: diagnoser(),
		Inventory: f.Inventory, Client: f.client, Traits: f.traits,
		Routes: func(context.Context, *view.View) (*route.Report, error) { return nil, nil },
		Watch: func(ctx context.Context) (*view.View, error) {
			return fakeview.Start(ctx, options)
		},
		Lister: f.lister(),
	})
	require.NoError(f.t, err)
	var text strings.Builder
	require.NoError(f.t, report.WriteText(&text))
	return text.String()
}

func TestTheConditionAndTheDoctorTellOfAnExpiredCertificate(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
		secretOf := func(c traffic.Certificate) *corev1.Secret {
			data := map[string][]byte{corev1.TLSCertKey: c.Chain, corev1.TLSPrivateKeyKey: c.Key}
			return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "tls"}, Type: corev1.SecretTypeTLS, Data: data}
		}
		secrets := f.client.CoreV1().Secrets(namespace)
		_, err := secrets.Create(t.Context(), secretOf(traffic.NewCertificate(t, "shop.example")), metav1.CreateOptions{})
		require.NoError(t, err)
		f.serve("web", "elb.protocol-port", "https:80", "hawser.io/tls-secret", "tls")
		r.Writes()
		_, err = secrets.Update(t.Context(), secretOf(traffic.CertificateValidIn(t, "shop.example", -48*time.Hour)), metav1.UpdateOptions{})
		require.NoError(t, err)
		f.pass(2 * driftPeriod)
		f.requireNotReady("web", cloud.ReasonInvalidSetting, "expired on")
		require.Empty(t, r.Writes())
		require.Regexp(t, `FAILED.*expired on`, runDoctor(f, r))
	})
}
