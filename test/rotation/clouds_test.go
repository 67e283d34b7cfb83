// Package rotation edits the cloud-config of real clients on simulated clouds, in virtual time.
package rotation

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	hwcredentials "hawser.io/hawser/internal/provider/huawei/credentials"
	ocicredentials "hawser.io/hawser/internal/provider/oci/credentials"
	"hawser.io/hawser/sandbox/calls"
	hwsim "hawser.io/hawser/sandbox/huawei"
	ocisim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/rig"
)

const reloaded = "Reloaded the credentials"

// key is an API key of either cloud.
type key struct {
	// id is what the cloud logs as the signer of a call.
	id, secret string
	// file is a cloud-config with the key, and mistyped one with its id and another secret.
	file, mistyped string
	add, revoke    func()
}

// world is a cloud that knows the old key but not yet the next, and a cloud-config with the old one.
type world struct {
	*calls.Recorder
	t         *testing.T
	path      string
	old, next key
	// denied is the status of a forbidden call, and balancers the service that lists load balancers.
	denied    int
	balancers string
	// connect makes the client of one more replica.
	connect func() (follow func(context.Context), read func(context.Context) error)
}

type replica struct {
	*world
	log  fmt.Stringer
	read func(context.Context) error
}

func (w *world) start() *replica {
	follow, read := w.connect()
	logger := ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.BufferLogs(true), ktesting.Verbosity(10)))
	go follow(klog.NewContext(w.t.Context(), logger))
	synctest.Wait()
	return &replica{world: w, log: logger.GetSink().(ktesting.Underlier).GetBuffer(), read: read}
}

// write edits the file, and lets the time pass in which a replica acts on that.
func (w *world) write(text string) {
	require.NoError(w.t, os.WriteFile(w.path, []byte(text), 0o600))
	time.Sleep(2500 * time.Millisecond)
}

// refuse answers the calls of one key to a service, or to all if that is empty.
func (w *world) refuse(k key, service string, status int) (allow func()) {
	return w.Inject(calls.Fault{Service: service, Status: status, Match: func(call calls.Call) bool { return call.AccessKey == k.id }})
}

func (w *world) signedBy(k key) []calls.Call {
	return slices.DeleteFunc(w.Calls(), func(call calls.Call) bool { return call.AccessKey != k.id })
}

// signer makes a call that must succeed, and returns the key that signed it.
func (r *replica) signer() string {
	r.t.Helper()
	require.NoError(r.t, r.read(r.t.Context()))
	reads := slices.DeleteFunc(r.Calls(), func(call calls.Call) bool { return !strings.Contains(call.Operation, "Subnet") })
	return reads[len(reads)-1].AccessKey
}

func (r *replica) requireKept(why string) {
	r.t.Helper()
	require.Equal(r.t, r.old.id, r.signer())
	require.NotContains(r.t, r.log.String(), reloaded)
	require.Contains(r.t, r.log.String(), why)
	require.NotContains(r.t, r.log.String(), r.next.secret)
	require.True(r.t, reloadFailed(r.t))
}

func (r *replica) requireReloaded() {
	r.t.Helper()
	require.Equal(r.t, 1, strings.Count(r.log.String(), reloaded), r.log)
	require.Equal(r.t, r.next.id, r.signer())
	require.False(r.t, reloadFailed(r.t))
}

func reloadFailed(t *testing.T) bool {
	families, err := legacyregistry.DefaultGatherer.Gather()
	require.NoError(t, err)
	for _, family := range families {
		if family.GetName() == "hawser_credentials_reload_failed" {
			return family.GetMetric()[0].GetGauge().GetValue() == 1
		}
	}
	require.FailNow(t, "the gauge is missing")
	return false
}

type huaweiWorld struct {
	*world
	rig *rig.Rig
}

func (w huaweiWorld) file(lines ...string) string {
	c := w.rig.Cloud
	return fmt.Sprintf("[Global]\nregion=%s\ncloud=%s\nproject-id=%s\n%s\n", c.Region(), c.Domain(), c.ProjectID(), strings.Join(lines, "\n"))
}

func (w huaweiWorld) key(k hwsim.Key) key {
	return key{
		id: k.Access, secret: k.Secret,
		file:     w.file("access-key="+k.Access, "secret-key="+k.Secret, "security-token="+k.Token),
		mistyped: w.file("access-key="+k.Access, "secret-key="+k.Secret+"x", "security-token="+k.Token),
		add:      func() { w.rig.Cloud.AddKey(k) },
		revoke:   func() { w.rig.Cloud.RevokeKey(k.Access) },
	}
}

func newHuawei(t *testing.T, profile hwsim.Profile) huaweiWorld {
	r := rig.NewVirtual(t, func(o *hwsim.Options) { o.Profile = profile })
	w := huaweiWorld{rig: r, world: &world{
		Recorder: r.Cloud.Recorder, t: t, path: filepath.Join(t.TempDir(), "cloud-config"), denied: http.StatusForbidden, balancers: "elb",
	}}
	w.old = w.key(hwsim.Key{Access: r.Cloud.AccessKey(), Secret: r.Cloud.SecretKey()})
	w.next = w.key(hwsim.Key{Access: "NEXTACCESSKEY", Secret: "next-secret-key"})
	w.connect = func() (func(context.Context), func(context.Context) error) {
		r.Restart()
		client, running := r.API, r.Config
		follow := func(ctx context.Context) { hwcredentials.Follow(ctx, w.path, running, client.NewValidator) }
		return follow, func(ctx context.Context) error {
			_, err := client.Subnets(ctx)
			return err
		}
	}
	w.write(w.old.file)
	return w
}

// Making a key takes long.
var nextOCIKey, strangeOCIKey = ocisim.NewKey(), ocisim.NewKey()

func newOCI(t *testing.T) *world {
	r := rig.NewVirtualOCI(t)
	c := r.Cloud
	file := func(fingerprint, pem string) string {
		return fmt.Sprintf("auth: {region: us-phoenix-1, tenancy: %s, user: %s, fingerprint: %q, key: %q}\ncompartment: %s\n",
			c.TenancyID(), c.UserID(), fingerprint, pem, c.CompartmentID())
	}
	w := &world{Recorder: c.Recorder, t: t, path: filepath.Join(t.TempDir(), "cloud-provider.yaml"), denied: http.StatusNotFound, balancers: "lb"}
	w.old = key{id: c.Fingerprint(), file: file(c.Fingerprint(), c.KeyPEM()), revoke: func() { c.RemoveKey(c.Fingerprint()) }}
	w.next = key{
		id: nextOCIKey.Fingerprint, secret: strings.Split(nextOCIKey.PEM, "\n")[2],
		file:     file(nextOCIKey.Fingerprint, nextOCIKey.PEM),
		mistyped: file(nextOCIKey.Fingerprint, strangeOCIKey.PEM),
		add:      func() { c.AddKey(nextOCIKey) },
	}
	w.connect = func() (func(context.Context), func(context.Context) error) {
		r.Restart()
		client := r.Provider.API
		follow := func(ctx context.Context) { ocicredentials.Follow(ctx, w.path, r.Config, client.NewValidator) }
		return follow, func(ctx context.Context) error {
			_, err := client.Subnet(ctx, c.BalancerSubnet().ID)
			return err
		}
	}
	w.write(w.old.file)
	return w
}

func onHuawei(t *testing.T, test func(*testing.T, huaweiWorld)) {
	for _, profile := range []hwsim.Profile{hwsim.HuaweiCloud, hwsim.OTC} {
		t.Run(string(profile), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, newHuawei(t, profile)) })
		})
	}
}

func onEveryCloud(t *testing.T, test func(*testing.T, *world)) {
	onHuawei(t, func(t *testing.T, w huaweiWorld) { test(t, w.world) })
	t.Run("oci", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, newOCI(t)) })
	})
}
