package rotation

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox/calls"
)

const (
	refused  = "The cloud refuses the changed credentials"
	lacking  = "The changed credentials lack a permission"
	untried  = "The changed credentials could not be tried yet"
	unusable = "The changed cloud-config is not usable"

	// retry covers the longest pause between trials, and one trial that gets no answer.
	retry = time.Minute
)

func TestRightKeyIsReloadedAfterAFewReads(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, w *world) {
		r := w.start()
		w.next.add()
		w.write(w.next.file)
		time.Sleep(time.Hour)
		assert.LessOrEqual(t, len(w.Calls()), 3)
		assert.Empty(t, w.Writes())
		r.requireReloaded()
	})
}

func TestWrongSecretLeavesTheOldKeyInUseUntilItIsCorrected(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, w *world) {
		r := w.start()
		w.next.add()
		w.write(w.next.mistyped)
		time.Sleep(10 * time.Minute)
		r.requireKept(refused)
		assert.Equal(t, 1, strings.Count(r.log.String(), refused), "it is said once")

		w.write(w.next.file)
		r.requireReloaded()
	})
}

func TestFileThatIsPutBackEndsTheTrial(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, w *world) {
		r := w.start()
		w.write(w.next.file)
		r.requireKept(refused)

		w.write(w.old.file)
		w.next.add()
		time.Sleep(10 * time.Minute)
		assert.False(t, reloadFailed(t))
		assert.Equal(t, w.old.id, r.signer())
		assert.NotContains(t, r.log.String(), reloaded)
	})
}

func TestKeyThatBecomesValidLaterIsReloaded(t *testing.T) {
	onEveryCloud(t, func(_ *testing.T, w *world) {
		r := w.start()
		w.write(w.next.file)
		time.Sleep(20 * time.Second)
		r.requireKept(refused)

		w.next.add()
		time.Sleep(20 * time.Second)
		r.requireReloaded()
	})
}

func TestOutageProvesNothingAndTheOldKeyMayGoMeanwhile(t *testing.T) {
	for name, fault := range map[string]calls.Fault{"errors": {}, "silence": {Hang: true}, "throttling": {Status: http.StatusTooManyRequests}} {
		t.Run(name, func(t *testing.T) {
			onEveryCloud(t, func(_ *testing.T, w *world) {
				r := w.start()
				w.next.add()
				fault.Match = func(call calls.Call) bool { return call.AccessKey == w.next.id }
				end := w.Inject(fault)
				w.write(w.next.file)
				time.Sleep(5 * time.Minute)
				r.requireKept(untried)

				w.old.revoke()
				end()
				time.Sleep(retry)
				r.requireReloaded()
			})
		})
	}
}

func TestOutageOfOneServiceDelaysNoRotation(t *testing.T) {
	onEveryCloud(t, func(_ *testing.T, w *world) {
		r := w.start()
		w.next.add()
		w.Inject(calls.Fault{Service: w.balancers})
		w.write(w.next.file)
		r.requireReloaded()
	})
}

func TestKeyWithoutPermissionsWaitsUntilItHasThem(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, w *world) {
		r := w.start()
		w.next.add()
		allow := w.refuse(w.next, "", w.denied)
		w.write(w.next.file)
		r.requireKept(lacking)

		w.old.revoke()
		time.Sleep(retry)
		require.NotContains(t, r.log.String(), reloaded)

		allow()
		time.Sleep(retry)
		r.requireReloaded()
	})
}

func TestKeyThatWouldLoseLoadBalancersWaitsForTheOldOneToGo(t *testing.T) {
	onEveryCloud(t, func(_ *testing.T, w *world) {
		r := w.start()
		w.next.add()
		w.refuse(w.next, w.balancers, w.denied)
		w.write(w.next.file)
		r.requireKept("revoke the last credentials or restart Hawser")

		w.old.revoke()
		time.Sleep(retry)
		r.requireReloaded()
	})
}

func TestPermissionThatBothKeysLackDelaysNoRotation(t *testing.T) {
	onEveryCloud(t, func(_ *testing.T, w *world) {
		r := w.start()
		w.next.add()
		w.Deny(w.balancers)
		w.write(w.next.file)
		r.requireReloaded()
	})
}

func TestHalfWrittenFileChangesNothing(t *testing.T) {
	onEveryCloud(t, func(_ *testing.T, w *world) {
		r := w.start()
		w.next.add()
		inSecret := strings.Index(w.next.file, w.next.secret) + 4
		for _, length := range []int{0, 20, inSecret} {
			w.write(w.next.file[:length])
			r.requireKept(unusable)
		}
		w.write(w.next.file)
		r.requireReloaded()
	})
}
