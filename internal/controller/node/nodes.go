// Package node answers the framework's node and node lifecycle controllers from the inventory: a Node's identity
// and addresses, and whether its server is stopped or gone. It also has what all controllers of Nodes share.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/process/panics"
)

// RefreshPeriod is the default pause between two refreshes of the Nodes. With the age of a listing and the
// time that it takes, a change of a server then reaches its Node within a minute.
const RefreshPeriod = 30 * time.Second

// Nodes implements [cloudprovider.InstancesV2] for any cloud.
type Nodes struct {
	inventory       *inventory.Inventory
	lister          corelisters.NodeLister
	client          kubernetes.Interface
	recorder        record.EventRecorder
	warned          Dedup
	outageLog       rate.Sometimes
	networks        atomic.Pointer[networks]
	networksUnknown atomic.Bool
	project         projectProof
}

// New returns a Nodes that reports its failures as events on the Node.
func New(inv *inventory.Inventory, lister corelisters.NodeLister, client kubernetes.Interface, recorder record.EventRecorder) *Nodes {
	n := &Nodes{inventory: inv, lister: lister, client: client, recorder: recorder, warned: NewDedup()}
	n.outageLog.Interval = time.Minute
	n.project.searches.Interval = time.Second
	n.SetNetworks(nil, nil)
	inv.SetCluster(func() []cloud.Node { return ToCloud(n.list()) })
	networkLog := rate.Sometimes{Interval: time.Hour}
	inv.OnListing(func() {
		if err := inv.CheckHomeNetwork(); err != nil {
			networkLog.Do(func() { klog.Warningf("cloud-config: %v", err) })
		}
	})
	return n
}

func (n *Nodes) list() []*corev1.Node {
	// Listing an informer's store cannot fail.
	nodes, _ := n.lister.List(labels.Everything())
	return nodes
}

// current returns the informer's version of the Node, and whether another Node or machine has taken its name. The
// framework applies an answer by name, so call this after each wait for the cloud.
func (n *Nodes) current(node *corev1.Node) (_ *corev1.Node, replaced bool) {
	current, err := n.lister.Get(node.Name)
	if err != nil {
		return node, false
	}
	return current, current.UID != node.UID || current.Status.NodeInfo.SystemUUID != node.Status.NodeInfo.SystemUUID
}

// Follow refreshes a Node that joins without the taint at once, which the framework does not. It also keeps looking for
// the servers of Nodes that stay tainted.
func (n *Nodes) Follow(ctx context.Context, informer cache.SharedIndexInformer) error {
	go wait.UntilWithContext(ctx, n.checkUninitialized, RefreshPeriod)
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{AddFunc: func(obj any, atStart bool) {
		if node, ok := obj.(*corev1.Node); ok && !atStart && !cloud.Uninitialized(node) {
			// A slow answer must not hold up the next Node. Failures show as events, and the refresh tries again.
			go func() { _, _ = n.InstanceMetadata(ctx, node) }()
		}
	}})
	return err
}

// InstanceMetadata returns nil without an error only for a Node that has the taint, which the framework then skips.
// For any other Node, the framework would panic on nil.
func (n *Nodes) InstanceMetadata(ctx context.Context, node *corev1.Node) (metadata *cloudprovider.InstanceMetadata, err error) {
	err = panics.Catch(ctx, func() error {
		if !cloud.Uninitialized(node) {
			metadata = n.refresh(ctx, node)
			return nil
		}
		metadata, err = n.initialize(ctx, node)
		if err != nil {
			n.warn(ctx, node, "The Node stays uninitialized", err)
		}
		return err
	})
	// Another cloud's controller may yet initialise the Node, and a retry here would not help.
	if errors.Is(err, errOtherCloud) {
		return nil, nil
	}
	return metadata, err
}

func (n *Nodes) initialize(ctx context.Context, node *corev1.Node) (*cloudprovider.InstanceMetadata, error) {
	if err := CheckLabels(node); err != nil {
		return nil, err
	}
	reduced := cloud.NodeOf(node)
	if n.inventory.Outside(reduced) {
		return nil, n.initializeOutside(ctx, node)
	}
	server, err := n.inventory.Identify(ctx, reduced)
	n.recordLookup(ctx, node, server, err)
	if err != nil {
		return nil, err
	}
	if n.inventory.MayBeReplaced(reduced, server) {
		return nil, fmt.Errorf("%w: its system UUID has changed, so Hawser waits for the cloud to list a new server", inventory.ErrTooEarly)
	}
	if err := n.checkAddresses(node, server); err != nil {
		return nil, err
	}
	// Annotate before the taint goes, so that no pod runs on a Node without the annotations.
	annotations := n.annotationsWithMatch(node, server)
	if err := n.syncMetadata(ctx, node, server, annotations); err != nil {
		return nil, err
	}
	// Wait for the informer to show the patch. Otherwise the framework's write conflicts, and is retried up to 100 ms
	// later without a second look at the Node. After the timeout, that retry is the fallback.
	_ = wait.PollUntilContextTimeout(ctx, 2*time.Millisecond, 200*time.Millisecond, true, func(context.Context) (bool, error) {
		current, err := n.lister.Get(node.Name)
		return err != nil || current.UID != node.UID || len(differences(current.Annotations, annotations)) == 0, nil
	})
	current, replaced := n.current(node)
	if replaced {
		return nil, errors.New("another machine took its name while the cloud was asked")
	}
	if n.inventory.Outside(cloud.NodeOf(current)) {
		return nil, n.initializeOutside(ctx, current)
	}
	return n.metadataOf(node, server), nil
}

func (n *Nodes) metadataOf(node *corev1.Node, server *cloud.Server) *cloudprovider.InstanceMetadata {
	labels, _ := n.labelsOf(node, server)
	return &cloudprovider.InstanceMetadata{
		AdditionalLabels: labels,
		ProviderID:       cmp.Or(node.Spec.ProviderID, n.inventory.ProviderID(server)),
		InstanceType:     labelValue(server.Type),
		Zone:             labelValue(server.Zone),
		Region:           labelValue(server.Region),
		NodeAddresses:    addressesOf(node, server, *n.networks.Load()),
	}
}

// refresh checks the match of an initialised Node again, and returns the addresses that it should have.
func (n *Nodes) refresh(ctx context.Context, node *corev1.Node) *cloudprovider.InstanceMetadata {
	// Without addresses, this answer leaves the Node as it is.
	metadata := &cloudprovider.InstanceMetadata{ProviderID: node.Spec.ProviderID}
	// The framework lists the Nodes once for a whole refresh, which a slow cloud can hold up.
	if _, replaced := n.current(node); replaced {
		return metadata
	}
	if err := CheckLabels(node); err != nil {
		n.warn(ctx, node, "The Node is served as before", err)
	}
	reduced := cloud.NodeOf(node)
	if n.inventory.Outside(reduced) {
		metadata.NodeAddresses = n.outsideAddresses(node)
		return metadata
	}
	// A kubelet without --cloud-provider=external writes the addresses itself, and would undo ours.
	if node.Spec.ProviderID == "" {
		n.refreshWithoutProviderID(ctx, node)
		return metadata
	}
	server, err := n.inventory.Describe(ctx, reduced)
	if _, replaced := n.current(node); replaced {
		return metadata
	}
	if inventory.Contradicted(err) && n.confirmGiven(ctx, node) {
		return metadata
	}
	n.recordLookup(ctx, node, server, err)
	switch {
	case inventory.Contradicted(err):
		n.warnOfContradiction(ctx, node, err)
		return metadata
	case unmatched(err):
		n.warn(ctx, node, "The Node's addresses are not kept up to date", err)
		return metadata
	case err != nil:
		// The framework would log an outage once for each Node at each refresh.
		n.outageLog.Do(func() { klog.FromContext(ctx).Error(err, "Nodes keep the addresses that they have") })
		return metadata
	case n.inventory.MayBeReplaced(reduced, server):
		return metadata
	}
	n.proveProject(node)
	if err := n.syncMetadata(ctx, node, server, n.review(ctx, node, server)); err != nil {
		n.warn(ctx, node, "The Node lacks what the cloud's other components need", err)
	}
	if addresses := addressesOf(node, server, *n.networks.Load()); !n.networksUnknown.Load() && !hasAddresses(node, addresses) {
		metadata.NodeAddresses = addresses
	}
	return metadata
}

// refreshWithoutProviderID serves a Node that has neither the taint nor a providerID. One that is no server of this cloud is left alone.
func (n *Nodes) refreshWithoutProviderID(ctx context.Context, node *corev1.Node) {
	found, err := n.inventory.Lookup(ctx, []cloud.Node{cloud.NodeOf(node)})
	if err != nil {
		return
	}
	if found[0].Err != nil {
		n.warnOfContradiction(ctx, node, found[0].Err)
		return
	}
	if n.inventory.MayBeReplaced(cloud.NodeOf(node), found[0].Server) {
		return
	}
	err = n.syncMetadata(ctx, node, found[0].Server, n.annotationsWithMatch(node, found[0].Server))
	n.warn(ctx, node, "The Node has no providerID, zone or cloud addresses", errors.Join(errNeverInitialized, err))
}
