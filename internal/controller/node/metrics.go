package node

import (
	"context"
	"errors"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/process/metric"
)

const (
	// metricsPeriod is below any usual scrape interval.
	metricsPeriod = 5 * time.Second
	// metricsPeriodPerNode spaces the counts of a large cluster, since each matches every Node: 15 s at 5,000 Nodes.
	metricsPeriodPerNode = 3 * time.Millisecond
)

var (
	uninitializedNodes = metric.Gauge("hawser_nodes_uninitialized",
		"Nodes that wait for Hawser to remove their uninitialized taint. Those with another cloud's providerID do not count.")
	mismatchedNodes = metric.Gauge("hawser_nodes_mismatched",
		"Nodes whose providerID or addresses lead to another machine than the one that they run on.")
)

// ReportMetrics keeps the gauges of Nodes up to date until ctx ends. It makes no call to the cloud.
// A standby reports zero, since the framework fills the lister only in the leader.
func (n *Nodes) ReportMetrics(ctx context.Context) {
	for {
		var uninitialized, mismatched float64
		nodes := n.list()
		for _, listed := range nodes {
			node := cloud.NodeOf(listed)
			// Hawser also removes the taint of a Node with the label hawser.io/managed=false.
			if node.Uninitialized && (node.Unmanaged() || !n.inventory.Outside(node)) {
				uninitialized++
			}
			if isMismatched(n.inventory, node) {
				mismatched++
			}
		}
		uninitializedNodes.WithLabelValues().Set(uninitialized)
		mismatchedNodes.WithLabelValues().Set(mismatched)
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(metricsPeriod, time.Duration(len(nodes))*metricsPeriodPerNode)):
		}
	}
}

func isMismatched(inv *inventory.Inventory, node cloud.Node) bool {
	known := inv.Known(node)
	if known.Err != nil {
		return errors.Is(known.Err, inventory.ErrMismatch)
	}
	return inv.Understands(node.ProviderID) && !inv.Names(node.ProviderID, known.Server)
}
