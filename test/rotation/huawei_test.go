package rotation

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox/calls"
	sim "hawser.io/hawser/sandbox/huawei"
)

// callBurst makes as many calls at once as a controller that starts.
func (r *replica) callBurst() {
	var all sync.WaitGroup
	for range 32 {
		all.Go(func() { _ = r.read(r.t.Context()) })
	}
	all.Wait()
}

func TestEachReplicaAndEachRestartSendsAWrongSecretOnce(t *testing.T) {
	onHuawei(t, func(t *testing.T, w huaweiWorld) {
		w.start()
		w.start()
		w.next.add()
		for _, file := range []string{w.next.mistyped, "", w.next.mistyped + "[Vpc]\nid=other"} {
			w.write(file)
		}
		time.Sleep(time.Hour)
		assert.Len(t, w.signedBy(w.next), 2)

		w.rig.Configure("access-key="+w.next.id, "secret-key="+w.next.secret+"x")
		restarted := w.start()
		for range 30 {
			restarted.callBurst()
			time.Sleep(time.Minute)
		}
		assert.Len(t, w.signedBy(w.next), 3)

		w.write(w.next.file)
		restarted.requireReloaded()
	})
}

func TestWrongSecurityTokenIsSentOnce(t *testing.T) {
	onHuawei(t, func(t *testing.T, w huaweiWorld) {
		r := w.start()
		w.next = w.key(sim.Key{Access: "TEMPORARY", Secret: "temporary-secret", Token: "right"})
		w.next.add()
		w.write(strings.Replace(w.next.file, "=right", "=mistyped", 1))
		time.Sleep(time.Hour)
		r.requireKept("security-token")
		assert.Len(t, w.signedBy(w.next), 1)
	})
}

func TestRefusalWithoutAReasonIsRarelyRepeated(t *testing.T) {
	onHuawei(t, func(t *testing.T, w huaweiWorld) {
		r := w.start()
		w.next.add()
		allow := w.refuse(w.next, "", http.StatusUnauthorized)
		w.write(w.next.file)
		time.Sleep(9 * time.Minute)
		r.requireKept(refused)
		assert.Len(t, w.signedBy(w.next), 2)

		allow()
		time.Sleep(3 * time.Minute)
		r.requireReloaded()
	})
}

func TestLockedKeyIsReloadedWhenTheLockEnds(t *testing.T) {
	onHuawei(t, func(t *testing.T, w huaweiWorld) {
		r := w.start()
		w.next.add()
		w.rig.Configure("access-key="+w.next.id, "secret-key=mistyped")
		for range 6 {
			_, read := w.connect()
			require.Error(t, read(t.Context()))
		}
		w.write(w.next.file)
		r.requireKept("locked the key for five minutes")
		for w.rig.Cloud.Locked(w.next.id) {
			time.Sleep(time.Minute)
		}
		time.Sleep(7 * time.Minute)
		r.requireReloaded()
	})
}

func TestStartWithAKeyThatBecomesValidLater(t *testing.T) {
	onHuawei(t, func(t *testing.T, w huaweiWorld) {
		w.rig.Configure("access-key="+w.next.id, "secret-key="+w.next.secret)
		w.write(w.next.file)
		r := w.start()
		for range 20 {
			r.callBurst()
			time.Sleep(time.Second)
		}
		w.next.add()
		time.Sleep(20 * time.Second)
		assert.Equal(t, w.next.id, r.signer())
	})
}

func TestKeyOfAnotherAccountIsTriedInTheClustersProject(t *testing.T) {
	onHuawei(t, func(t *testing.T, w huaweiWorld) {
		// Like a standby, this replica has not looked its project up yet.
		w.rig.Configure("project-id=")
		r := w.start()
		w.next.add()
		w.Inject(calls.Fault{Status: http.StatusBadRequest, Code: "Common.0018", Match: func(call calls.Call) bool {
			return call.AccessKey == w.next.id && strings.Contains(call.Path, w.rig.Cloud.ProjectID())
		}})
		w.write(w.next.file)
		r.requireKept("must be a project of the key's account")
		for _, call := range w.signedBy(w.next) {
			assert.NotEqual(t, "ListProjects", call.Operation)
		}
	})
}

func TestCorrectedKeyFindsTheProjectThatAWrongOneCouldNot(t *testing.T) {
	onHuawei(t, func(_ *testing.T, w huaweiWorld) {
		w.rig.Configure("project-id=", "secret-key=mistyped")
		w.next.add()
		w.write(w.next.file)
		r := w.start()
		time.Sleep(time.Second)
		r.requireReloaded()
	})
}

func TestKeyOfAnEnterpriseProjectMustSeeServers(t *testing.T) {
	onHuawei(t, func(_ *testing.T, w huaweiWorld) {
		r := w.start()
		w.next = w.key(sim.Key{Access: "ELSEWHERE", Secret: "another-secret", EnterpriseProjects: []string{"another"}})
		w.next.add()
		w.write(w.next.file)
		r.requireKept("sees no server")

		w.next = w.key(sim.Key{Access: "CONFINED", Secret: "confined-secret", EnterpriseProjects: []string{"0"}})
		w.next.add()
		w.write(w.next.file)
		r.requireReloaded()
	})
}

func TestWrongPasswordIsSentOnceInAQuarterOfAnHour(t *testing.T) {
	onHuawei(t, func(t *testing.T, w huaweiWorld) {
		r := w.start()
		w.rig.Cloud.SetPassword("hawser", "correct-horse")
		w.write(w.file("username=hawser", "password=correct-hose", "domain-name="+sim.Account))
		time.Sleep(15 * time.Minute)
		assert.Len(t, w.Calls(), 1)
		r.requireKept("check username, password")
		assert.NotContains(t, r.log.String(), "correct-hose")

		w.write(w.file("username=hawser", "password=correct-horse", "domain-name="+sim.Account))
		assert.Contains(t, r.log.String(), reloaded)
		assert.NotEqual(t, w.old.id, r.signer())
		logins := slices.DeleteFunc(w.Calls(), func(call calls.Call) bool { return call.Operation != "CreateTemporaryKey" })
		assert.Len(t, logins, 1, "the key that passed the trial stays in use")
	})
}

func TestIdentityProviderThatIsSetUpLater(t *testing.T) {
	onHuawei(t, func(t *testing.T, w huaweiWorld) {
		r := w.start()
		token := filepath.Join(t.TempDir(), "token")
		require.NoError(t, os.WriteFile(token, []byte("pod-token"), 0o600))
		w.write(w.file("auth-method=oidc", "idp-id=cluster", "id-token-file="+token))
		r.requireKept("check idp-id")

		w.rig.Cloud.TrustIDTokens("cluster", "pod-token")
		time.Sleep(retry)
		assert.Contains(t, r.log.String(), reloaded)
		assert.NotEqual(t, w.old.id, r.signer())
	})
}
