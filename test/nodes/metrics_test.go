package nodes

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"hawser.io/hawser/internal/cloud"
)

func (f *fixture) startWithMetrics() {
	f.start()
	p := f.process
	p.running.Go(func() { p.nodes.ReportMetrics(p.ctx) })
}

func TestGaugeCountsOnlyNodesThatWaitForHawser(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, f *fixture) {
		f.startWithMetrics()
		f.addNode("node-1")
		f.join(f.outsideMachine("unknown", netip.MustParseAddr("192.168.0.1")), kubelet{})
		f.join(f.outsideMachine("foreign", netip.MustParseAddr("192.168.0.2")), kubelet{providerID: "aws:///eu-west-1a/i-1"})
		office := f.outsideMachine("office", netip.MustParseAddr("192.168.0.3"))
		f.join(office, kubelet{nodeIP: office.address, labels: map[string]string{cloud.ManagedLabel: "false"}})
		f.pass(2 * time.Minute)
		assert.Equal(t, 1, routeGauge(t, "hawser_nodes_uninitialized"))
		assert.Zero(t, routeGauge(t, "hawser_nodes_mismatched"))

		f.deleteNode("unknown")
		f.pass(10 * time.Second)
		assert.Zero(t, routeGauge(t, "hawser_nodes_uninitialized"))
	})
}

func TestGaugeCountsANodeWhoseServerWasReplaced(t *testing.T) {
	for name, uuidIsID := range map[string]bool{"the UUID names the new server": true, "the UUID names no server": false} {
		t.Run(name, func(t *testing.T) {
			onEveryCloud(t, func(t *testing.T, f *fixture) {
				f.uuidIsID = uuidIsID
				f.startWithMetrics()
				f.addNode("node-1")
				old := f.addNode("node-2")
				f.pass(2 * time.Minute)
				f.powerOff(old)
				f.pass(2 * time.Minute)
				assert.Zero(t, routeGauge(t, "hawser_nodes_mismatched"), "a stopped server is still the Node's")

				replacement := f.addNode("node-2")
				f.pass(3 * time.Minute)
				assert.Equal(t, 1, routeGauge(t, "hawser_nodes_mismatched"))

				f.deleteNode("node-2")
				f.join(replacement, kubelet{})
				f.pass(2 * time.Minute)
				assert.Zero(t, routeGauge(t, "hawser_nodes_mismatched"))
			})
		})
	}
}
