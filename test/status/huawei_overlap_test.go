package status

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

// manyNodes fill more than two rounds of overlapping calls.
const manyNodes = 25

// onOTCWithManyNodes gives a cloud that has no batch calls for members.
func onOTCWithManyNodes(t *testing.T, test func(*testing.T, *fixture, *rig.Rig)) {
	onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
		for i := len(f.Nodes); i < manyNodes; i++ {
			f.join(fmt.Sprint("node-", i+1))
		}
		f.pass(followTime)
		test(t, f, r)
	}, func(o *sim.Options) { o.Profile = sim.OTC })
}

// rounds returns how many calls of an operation began at each moment.
func rounds(r *rig.Rig, operation string) (sizes []int) {
	var last time.Time
	for _, call := range r.Cloud.Writes() {
		if call.Operation != operation {
			continue
		}
		if !call.Time.Equal(last) {
			sizes, last = append(sizes, 0), call.Time
		}
		sizes[len(sizes)-1]++
	}
	return sizes
}

// refuseOverlaps makes the cloud refuse a call to a member that arrives together with another.
func refuseOverlaps(r *rig.Rig, fault sim.Fault) {
	var mu sync.Mutex
	var last time.Time
	fault.Match = func(call sim.Call) bool {
		if !call.Write || !strings.HasSuffix(call.Operation, "Member") {
			return false
		}
		mu.Lock()
		defer mu.Unlock()
		overlaps := call.Time.Equal(last)
		last = call.Time
		return overlaps
	}
	r.Cloud.Inject(fault)
}

func TestCallsToSingleMembersOverlap(t *testing.T) {
	for _, class := range []string{"dedicated", "shared"} {
		t.Run(class, func(t *testing.T) {
			onOTCWithManyNodes(t, func(t *testing.T, f *fixture, r *rig.Rig) {
				f.create(f.Service("web", "elb.class", class))
				f.pass(driftPeriod)
				f.requireReady("web")
				assert.Equal(t, []int{10, 10, 5}, rounds(r, "CreateMember"))

				f.beginDeletion("web")
				f.pass(driftPeriod)
				assert.Equal(t, []int{10, 10, 5}, rounds(r, "DeleteMember"))
				assert.Empty(t, r.Cloud.Leftovers())
			})
		})
	}
}

func TestACloudThatRefusesOverlapsGetsCallsInTurn(t *testing.T) {
	for name, c := range map[string]struct {
		fault sim.Fault
		// unnoticed is set if the Service gets no warning, and remembered if the next Service does not try again.
		unnoticed, remembered bool
	}{
		"conflict":   {sim.Fault{Status: http.StatusConflict, Code: "ELB.8907"}, true, true},
		"rejection":  {sim.Fault{Status: http.StatusBadRequest, Code: "ELB.8902"}, true, false},
		"fault":      {sim.Fault{Status: http.StatusServiceUnavailable}, false, true},
		"lost reply": {sim.Fault{LoseReply: true}, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			onOTCWithManyNodes(t, func(t *testing.T, f *fixture, r *rig.Rig) {
				refuseOverlaps(r, c.fault)
				f.create(f.Service("first"))
				f.pass(10 * time.Second)
				f.requireReady("first")
				assert.Len(t, r.Cloud.State().Members, manyNodes)
				assert.Equal(t, c.unnoticed, len(f.events(cloud.ReasonSyncFailed)) == 0)

				r.Cloud.ResetCalls()
				f.create(f.Service("second"))
				f.pass(10 * time.Second)
				assert.Len(t, r.Cloud.State().Members, 2*manyNodes)
				assert.Equal(t, c.remembered, rounds(r, "CreateMember")[0] == 1)

				for _, name := range []string{"first", "second"} {
					f.beginDeletion(name)
					f.pass(driftPeriod)
				}
				assert.Empty(t, r.Cloud.Leftovers())
			})
		})
	}
}

func TestOldMembersStayUntilAllOverlappingAddsHaveSucceeded(t *testing.T) {
	onOTCWithManyNodes(t, func(t *testing.T, f *fixture, r *rig.Rig) {
		f.serve("web")
		const accepted = 3
		mend := r.Cloud.Inject(sim.Fault{Operation: "CreateMember", Status: http.StatusConflict, Code: "ELB.8905", Skip: accepted})
		// The excluded Node still works, so its member is not dead.
		excluded := fmt.Appendf(nil, `{"metadata":{"labels":{%q:"true"}}}`, corev1.LabelNodeExcludeBalancers)
		_, err := f.client.CoreV1().Nodes().Patch(t.Context(), "node-1", types.MergePatchType, excluded, metav1.PatchOptions{})
		require.NoError(t, err)
		for i := range manyNodes {
			f.join(fmt.Sprint("new-", i+1))
		}
		f.pass(driftPeriod)
		assert.Len(t, r.Cloud.State().Members, manyNodes+accepted)
		assert.Equal(t, 1, pointingAt(r, "node-1"))

		mend()
		f.pass(longEnough)
		assert.Len(t, r.Cloud.State().Members, 2*manyNodes-1)
		assert.Zero(t, pointingAt(r, "node-1"))
	})
}
