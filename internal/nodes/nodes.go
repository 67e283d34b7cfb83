// Package nodes answers the framework's node and node lifecycle controllers from the inventory:
// a Node's identity and addresses, and whether its server is stopped or gone.
package nodes

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/record"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/nodes/inventory"
	"hawser.io/hawser/internal/panics"
)

// Nodes implements [cloudprovider.InstancesV2] for any cloud.
type Nodes struct {
	inventory *inventory.Inventory
	client    kubernetes.Interface
	events    record.EventRecorder
	told      *cache.Expiring
	outages   rate.Sometimes
	networks  atomic.Pointer[networks]
	held      atomic.Bool
	guard     guard
}

// New returns Nodes that explains its failures in events on the Node. The cluster's Nodes serve as
// evidence that the inventory is that of the right project.
func New(inv *inventory.Inventory, cluster corelisters.NodeLister, client kubernetes.Interface, events record.EventRecorder) *Nodes {
	n := &Nodes{inventory: inv, client: client, events: events, told: cache.NewExpiring(), outages: rate.Sometimes{Interval: time.Minute}}
	n.guard = guard{inventory: inv, cluster: cluster, searches: rate.Sometimes{Interval: time.Second}}
	n.SetNetworks(nil, nil)
	return n
}

// InstanceMetadata never returns nil without an error, on which the framework would panic.
func (n *Nodes) InstanceMetadata(ctx context.Context, node *corev1.Node) (metadata *cloudprovider.InstanceMetadata, err error) {
	err = panics.Catch(ctx, func() error {
		metadata, err = n.metadata(ctx, node)
		return err
	})
	return metadata, err
}

func (n *Nodes) metadata(ctx context.Context, node *corev1.Node) (*cloudprovider.InstanceMetadata, error) {
	if cloud.Uninitialized(node) {
		metadata, err := n.initial(ctx, node)
		if err != nil {
			return nil, n.warn(ctx, node, "The Node stays uninitialized", err)
		}
		return metadata, nil
	}

	untouched := &cloudprovider.InstanceMetadata{ProviderID: node.Spec.ProviderID}
	// A kubelet without --cloud-provider=external writes the addresses itself, and would undo ours.
	if node.Spec.ProviderID == "" {
		n.tendUnclaimed(ctx, node)
		return untouched, nil
	}
	server, err := n.inventory.Describe(ctx, cloud.NodeOf(node))
	n.noteSighting(ctx, node, err)
	if unmatched(err) {
		_ = n.warn(ctx, node, "The Node's addresses are not kept up to date", err)
		return untouched, nil
	}
	if err != nil {
		// The framework would log an outage once for each Node at each refresh.
		n.outages.Do(func() { klog.FromContext(ctx).Error(err, "Nodes keep the addresses that they have") })
		return untouched, nil
	}
	n.guard.witness(node)
	if err := n.decorate(ctx, node, server); err != nil {
		_ = n.warn(ctx, node, "The Node lacks what the cloud's other components need", err)
	}
	metadata := n.metadataOf(node, server)
	if n.held.Load() || settled(node, metadata.NodeAddresses) {
		metadata.NodeAddresses = nil
	}
	return metadata, nil
}

func (n *Nodes) initial(ctx context.Context, node *corev1.Node) (*cloudprovider.InstanceMetadata, error) {
	server, err := n.inventory.Identify(ctx, cloud.NodeOf(node))
	n.noteSighting(ctx, node, err)
	if err != nil {
		return nil, err
	}
	if err := n.checkAddresses(node, server); err != nil {
		return nil, err
	}
	// This comes before the taint goes, so that no pod meets a Node without them.
	return n.metadataOf(node, server), n.decorate(ctx, node, server)
}

// InstanceExists has three answers. False makes the framework delete the Node, so it is given only
// on the cloud's word about the server that the providerID names, in a project that is known to be
// the cluster's, and only if the kubelet did not outlive that server. An error means unknown.
func (n *Nodes) InstanceExists(ctx context.Context, node *corev1.Node) (bool, error) {
	power, err := n.power(ctx, node)
	return power != cloud.Gone, err
}

// InstanceShutdown reports whether the Node's server is stopped.
func (n *Nodes) InstanceShutdown(ctx context.Context, node *corev1.Node) (bool, error) {
	power, err := n.power(ctx, node)
	return power == cloud.Stopped, err
}

func (n *Nodes) power(ctx context.Context, node *corev1.Node) (cloud.Power, error) {
	var power cloud.Power
	err := panics.Catch(ctx, func() (err error) {
		power, err = n.askPower(ctx, node)
		return err
	})
	return power, err
}

func (n *Nodes) askPower(ctx context.Context, node *corev1.Node) (cloud.Power, error) {
	server, err := n.inventory.State(ctx, cloud.NodeOf(node))
	n.guard.witness(node)
	switch {
	case unmatched(err):
		// A Node that matches nothing may run on a machine outside this cloud.
		return cloud.Running, nil
	case err != nil:
		return cloud.Running, n.warn(ctx, node, "The Node is kept, since the state of its server is unknown", err)
	case server.Power != cloud.Gone:
		n.noteFound(ctx, node)
		return server.Power, nil
	}
	switch err := n.confirmGone(ctx, node, server); {
	case errors.Is(err, errNotSilent):
		// Every graceful shutdown passes through this state, so it is no cause for a Warning.
		return cloud.Running, err
	case err != nil:
		return cloud.Running, n.warn(ctx, node, "The Node is kept", err)
	}
	return cloud.Gone, nil
}

// confirmGone returns nil only if nothing speaks against the cloud's word that the server is gone.
func (n *Nodes) confirmGone(ctx context.Context, node *corev1.Node, server *cloud.Server) error {
	if server.Unseen {
		n.noteMissing(ctx, node)
	}
	asked, err := n.inventory.ConfirmGone(ctx, node.Spec.ProviderID, node.Annotations)
	switch {
	case err != nil:
		return err
	case !asked && !n.guard.proven(node):
		return errUnproven
	case server.Unseen:
		return n.confirmSilence(ctx, node)
	}
	return nil
}
