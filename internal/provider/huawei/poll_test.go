package huawei_test

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

func TestLoadBalancersThatAreCreatedTogetherShareOnePoll(t *testing.T) {
	reads := func(services int) (n int) {
		synctest.Test(t, func(t *testing.T) {
			r := rig.NewVirtual(t, func(o *sim.Options) { o.ProvisionTime = 10 * time.Second })
			var plans []*cloud.Plan
			for i := range services {
				plans = append(plans, r.Service(fmt.Sprint("web-", i)).Plan())
			}
			r.Cloud.ResetCalls()
			var creating sync.WaitGroup
			for _, plan := range plans {
				creating.Go(func() {
					_, err := plan.Apply(klog.NewContext(t.Context(), klog.Logger{}))
					assert.NoError(t, err)
				})
			}
			creating.Wait()
			n = len(r.Cloud.Calls()) - len(r.Cloud.Writes())
		})
		return n
	}
	assert.Less(t, reads(20), 2*reads(1))
}
