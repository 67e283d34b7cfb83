package node

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	corelisters "k8s.io/client-go/listers/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/process/metric"
)

// metricsPeriod is below any usual scrape interval.
const metricsPeriod = 5 * time.Second

var (
	uninitializedNodes = metric.Gauge("hawser_nodes_uninitialized",
		"Nodes that wait for Hawser to remove their uninitialized taint. Those with another cloud's providerID do not count.")
	mismatchedNodes = metric.Gauge("hawser_nodes_mismatched",
		"Nodes whose providerID or addresses lead to another machine than the one that they run on.")
)

// ReportMetrics keeps the gauges of Nodes up to date until ctx ends. It makes no call to the cloud.
// A standby reports zero, since the framework fills the lister only in the leader.
func ReportMetrics(ctx context.Context, inv *inventory.Inventory, cluster corelisters.NodeLister) {
	wait.UntilWithContext(ctx, func(context.Context) {
		// Listing an informer's store cannot fail.
		all, _ := cluster.List(labels.Everything())
		var uninitialized, mismatched float64
		for _, object := range all {
			node := cloud.NodeOf(object)
			if awaitsHawser(inv, node) {
				uninitialized++
			}
			if isMismatched(inv, node) {
				mismatched++
			}
		}
		uninitializedNodes.WithLabelValues().Set(uninitialized)
		mismatchedNodes.WithLabelValues().Set(mismatched)
	}, metricsPeriod)
}

// awaitsHawser is true of a Node with the label hawser.io/managed=false too, since Hawser removes its taint.
func awaitsHawser(inv *inventory.Inventory, node cloud.Node) bool {
	return node.Uninitialized && (node.Unmanaged() || !inv.Outside(node))
}

func isMismatched(inv *inventory.Inventory, node cloud.Node) bool {
	known := inv.Known(node)
	if known.Err != nil {
		return errors.Is(known.Err, inventory.ErrMismatch)
	}
	return inv.Understands(node.ProviderID) && !inv.Names(node.ProviderID, known.Server)
}
