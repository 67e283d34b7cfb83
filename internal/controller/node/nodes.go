// Package node answers the framework's node and node lifecycle controllers from the inventory:
// a Node's identity and addresses, and whether its server is stopped or gone.
package node

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/record"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/process/panics"
)

// Nodes implements [cloudprovider.InstancesV2] for any cloud.
type Nodes struct {
	inventory *inventory.Inventory
	client    kubernetes.Interface
	events    record.EventRecorder
	told      *cache.Expiring
	outages   rate.Sometimes
	// wrongNetwork paces the warning about the cloud-config's network.
	wrongNetwork rate.Sometimes
	cluster      corelisters.NodeLister
	networks     atomic.Pointer[networks]
	held         atomic.Bool
	guard        guard
}

// New returns Nodes that explains its failures in events on the Node. The cluster's Nodes serve as
// evidence of the right project, and of which servers can be a Node's.
func New(inv *inventory.Inventory, cluster corelisters.NodeLister, client kubernetes.Interface, events record.EventRecorder) *Nodes {
	n := &Nodes{inventory: inv, client: client, events: events, told: cache.NewExpiring(), outages: rate.Sometimes{Interval: time.Minute}}
	n.cluster, n.wrongNetwork = cluster, rate.Sometimes{Interval: time.Hour}
	inv.SetCluster(n.all)
	inv.OnListing(n.checkHomeNetwork)
	n.guard = guard{inventory: inv, cluster: cluster, searches: rate.Sometimes{Interval: time.Second}}
	n.SetNetworks(nil, nil)
	return n
}

func (n *Nodes) all() []cloud.Node {
	// Listing an informer's store cannot fail.
	listed, _ := n.cluster.List(labels.Everything())
	all := make([]cloud.Node, len(listed))
	for i, node := range listed {
		all[i] = cloud.NodeOf(node)
	}
	return all
}

// InstanceMetadata returns nil without an error only for a Node that has the taint, which the framework then skips.
// For any other it would panic.
func (n *Nodes) InstanceMetadata(ctx context.Context, node *corev1.Node) (metadata *cloudprovider.InstanceMetadata, err error) {
	err = panics.Catch(ctx, func() error {
		if !cloud.Uninitialized(node) {
			metadata = n.refresh(ctx, node)
			return nil
		}
		metadata, err = n.initial(ctx, node)
		if err != nil {
			return n.warn(ctx, node, "The Node stays uninitialized", err)
		}
		return nil
	})
	// Another cloud's controller may be on its way, and no retry of ours would help.
	if errors.Is(err, errOtherCloud) {
		return nil, nil
	}
	return metadata, err
}

func (n *Nodes) initial(ctx context.Context, node *corev1.Node) (*cloudprovider.InstanceMetadata, error) {
	if err := CheckLabels(node); err != nil {
		return nil, err
	}
	if n.inventory.Outside(cloud.NodeOf(node)) {
		return nil, n.admitOutside(ctx, node)
	}
	server, err := n.inventory.Identify(ctx, cloud.NodeOf(node))
	n.noteSighting(ctx, node, server, err)
	if err != nil {
		return nil, err
	}
	if n.inventory.MayBeReplaced(cloud.NodeOf(node), server) {
		return nil, fmt.Errorf("%w: its system UUID has changed, so Hawser waits for the cloud to list a new server", inventory.ErrTooEarly)
	}
	if err := n.checkAddresses(node, server); err != nil {
		return nil, err
	}
	// This comes before the taint goes, so that no pod meets a Node without them.
	matched := n.withMatch(node, server)
	if err := n.decorate(ctx, node, matched); err != nil {
		return nil, err
	}
	n.awaitAnnotations(ctx, node, matched.Annotations)
	// The framework gives the answer to whichever Node has the name by now.
	if n.takenOver(node) {
		return nil, errors.New("another machine took its name while the cloud was asked")
	}
	current, err := n.cluster.Get(node.Name)
	if err == nil && n.inventory.Outside(cloud.NodeOf(current)) {
		return nil, n.admitOutside(ctx, current)
	}
	return n.metadataOf(node, server), nil
}

// takenOver reports whether another Node or machine has the Node's name by now.
func (n *Nodes) takenOver(node *corev1.Node) bool {
	current, err := n.cluster.Get(node.Name)
	return err == nil && (current.UID != node.UID || current.Status.NodeInfo.SystemUUID != node.Status.NodeInfo.SystemUUID)
}

// awaitAnnotations gives the informer a moment to show them. Otherwise the framework's write meets a conflict,
// and is repeated up to 100 ms later without a second look at the Node.
func (n *Nodes) awaitAnnotations(ctx context.Context, node *corev1.Node, annotations map[string]string) {
	// After the time-out the framework's retry does the job.
	_ = wait.PollUntilContextTimeout(ctx, 2*time.Millisecond, 200*time.Millisecond, true, func(context.Context) (bool, error) {
		current, err := n.cluster.Get(node.Name)
		return err != nil || current.UID != node.UID || len(differences(current.Annotations, annotations)) == 0, nil
	})
}

// refresh checks the match of an initialised Node again, and returns the addresses that it should have.
func (n *Nodes) refresh(ctx context.Context, node *corev1.Node) *cloudprovider.InstanceMetadata {
	untouched := &cloudprovider.InstanceMetadata{ProviderID: node.Spec.ProviderID}
	// The framework lists the Nodes once for a whole refresh, which a slow cloud can hold up.
	if n.takenOver(node) {
		return untouched
	}
	if err := CheckLabels(node); err != nil {
		_ = n.warn(ctx, node, "The Node is served as before", err)
	}
	if n.inventory.Outside(cloud.NodeOf(node)) {
		return n.refreshOutside(node)
	}
	// A kubelet without --cloud-provider=external writes the addresses itself, and would undo ours.
	if node.Spec.ProviderID == "" {
		n.tendUnclaimed(ctx, node)
		return untouched
	}
	server, err := n.inventory.Describe(ctx, cloud.NodeOf(node))
	// A slow answer is about the machine that had the name when the cloud was asked.
	if n.takenOver(node) {
		return untouched
	}
	if inventory.Contradicted(err) && n.confirmGiven(ctx, node) {
		return untouched
	}
	n.noteSighting(ctx, node, server, err)
	switch {
	case inventory.Contradicted(err):
		n.warnOfContradiction(ctx, node, err)
		return untouched
	case unmatched(err):
		_ = n.warn(ctx, node, "The Node's addresses are not kept up to date", err)
		return untouched
	case err != nil:
		// The framework would log an outage once for each Node at each refresh.
		n.outages.Do(func() { klog.FromContext(ctx).Error(err, "Nodes keep the addresses that they have") })
		return untouched
	case n.inventory.MayBeReplaced(cloud.NodeOf(node), server):
		return untouched
	}
	n.guard.witness(node)
	if err := n.decorate(ctx, node, n.review(ctx, node, server)); err != nil {
		_ = n.warn(ctx, node, "The Node lacks what the cloud's other components need", err)
	}
	metadata := n.metadataOf(node, server)
	if n.held.Load() || settled(node, metadata.NodeAddresses) {
		metadata.NodeAddresses = nil
	}
	return metadata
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
	// The framework taints or deletes whichever Node has the name by now.
	current, absent := n.cluster.Get(node.Name)
	if n.takenOver(node) || absent == nil && n.inventory.Outside(cloud.NodeOf(current)) {
		return cloud.Running, err
	}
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
		n.noteFound(ctx, node, server)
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
	if server.MayBeHidden {
		n.noteMissing(ctx, node)
	}
	asked, err := n.inventory.ConfirmGone(ctx, node.Spec.ProviderID, node.Annotations)
	switch {
	case err != nil:
		return err
	case !asked && !n.guard.proven(node):
		return errUnproven
	case server.MayBeHidden || mayRunElsewhere(node, server):
		return n.confirmSilence(ctx, node)
	}
	return nil
}
