package orphans

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/cloud"
)

// Live finds and deletes what a running cluster no longer needs.
type Live struct {
	Cloud
	Sweep *Sweep
	// Trusted is set if --trust-cluster-id confirms a given id.
	Trusted bool
	// InUse names the features whose leftovers are deleted even if a Node uses them.
	InUse []cloud.Feature
	// PodRanges is the controller's --cluster-cidr, if known. The controller leaves other routes alone.
	PodRanges cloud.PodRanges
}

// Search lists the orphans of Services, and the leftovers of Nodes.
func (l *Live) Search(ctx context.Context) (*Report, error) {
	v := l.Sweep.View
	scan := &cloud.OrphanScan{Cluster: v.ClusterID, NotBefore: time.Now(), NeedsLinks: l.Trusted}
	l.Sweep.Servers.Prefetch(ctx, scan.NotBefore)
	found, err := l.Sweep.Find(ctx, scan.NotBefore)
	if err != nil {
		return nil, err
	}
	// Listing the cloud takes a while, and a Node that has joined since needs what the controller gave it.
	scan.Nodes = cloud.CopyNodes(v.NodeSet().All)
	scan.NodeOf, err = l.nodesByServer(ctx, scan.Nodes)
	if err != nil {
		return nil, err
	}
	if err := l.scan(ctx, scan); err != nil {
		return nil, err
	}
	r := newReport(scan)
	r.Orphans = append(r.Orphans, found...)
	if len(scan.Leftovers) == 0 && !l.Trusted {
		return r, nil
	}
	c, err := l.observe(ctx, scan)
	if err != nil {
		return nil, err
	}
	for _, leftover := range scan.Leftovers {
		l.addLeftover(r, c, Leftover{Leftover: leftover})
	}
	r.filter(l.Sweep.IDs)
	if l.Trusted && !c.ownID && c.elsewhere != "" && len(l.Sweep.IDs) == 0 {
		r.Refused = "the id is that of another cluster, which still runs: " + c.elsewhere + ", and is no Node here; check --kubeconfig and --context"
		r.keep("the id is that of another cluster", nil)
	}
	return r, nil
}

type clusterState struct {
	// nodeOf (Node names) and machines are keyed by server id.
	nodeOf        map[string]string
	machines      map[string]Machine
	nodeWithRange map[netip.Prefix]string
	// ownID is set if the id is the cluster's default, or a resource with it belongs to a Service or leads to a Node.
	ownID bool
	// elsewhere names a running machine that is no Node, but that a resource with the cluster id refers to.
	elsewhere string

	hasBalancers, controllerRuns bool
}

// nodesByServer is empty if the servers may not be listed. Then no leftover is deleted, since [Live.observe] fails.
func (l *Live) nodesByServer(ctx context.Context, nodes []cloud.Node) (map[string]string, error) {
	results, err := l.Sweep.Servers.Lookup(ctx, nodes)
	names := map[string]string{}
	for i, result := range results {
		if result.Err == nil {
			names[result.Server.ID] = nodes[i].Name
		}
	}
	return names, cloud.Ignore(err, cloud.Forbidden)
}

func (l *Live) observe(ctx context.Context, scan *cloud.OrphanScan) (*clusterState, error) {
	c := &clusterState{nodeOf: scan.NodeOf, machines: map[string]Machine{}, controllerRuns: l.controllerRuns(ctx)}
	c.ownID = !l.Sweep.UnsureOfCluster && !l.Trusted || l.Sweep.idInUse
	machines, err := findMachines(ctx, l.Servers, scan.Links)
	if err != nil {
		return nil, err
	}
	for _, m := range machines {
		c.machines[m.ID] = m
		switch {
		case m.guess:
		case c.nodeOf[m.ID] != "":
			c.ownID = true
		case m.Running:
			c.elsewhere = m.String()
		}
	}
	// An earlier cluster may have had the same pod CIDRs, and this one's Services need nothing of it.
	if !c.ownID {
		return c, nil
	}
	c.nodeWithRange = l.nodesByPodRange()
	v := l.Sweep.View
	defaults, _ := v.Defaults.Current()
	c.hasBalancers = slices.ContainsFunc(v.Services(), func(s *corev1.Service) bool {
		return s.Spec.Type == corev1.ServiceTypeLoadBalancer && v.Balancers.Handles(s, defaults)
	})
	return c, nil
}

func (l *Live) nodesByPodRange() map[netip.Prefix]string {
	names := map[netip.Prefix]string{}
	for _, obj := range l.Sweep.View.Nodes.GetStore().List() {
		node := obj.(*corev1.Node)
		for _, text := range append([]string{node.Spec.PodCIDR}, node.Spec.PodCIDRs...) {
			if cidr, err := netip.ParsePrefix(text); err == nil {
				names[cidr.Masked()] = node.Name
			}
		}
	}
	return names
}

// controllerRuns is also true if the Lease cannot be read.
func (l *Live) controllerRuns(ctx context.Context) bool {
	const clockSkew = time.Minute
	lease, err := l.Sweep.View.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(ctx, "cloud-controller-manager", metav1.GetOptions{})
	if err != nil {
		return !apierrors.IsNotFound(err)
	}
	duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	return ptr.Deref(lease.Spec.HolderIdentity, "") != "" && lease.Spec.RenewTime != nil && time.Since(lease.Spec.RenewTime.Time) < duration+clockSkew
}

func (l *Live) addLeftover(r *Report, c *clusterState, leftover Leftover) {
	// The pod CIDR counts too, since the credentials may not see a Node's server.
	leftover.Node = cmp.Or(c.nodeOf[leftover.Server], c.nodeWithRange[leftover.Destination])
	named := slices.ContainsFunc(l.Sweep.IDs, leftover.Has)
	if leftover.ForServices && c.hasBalancers || leftover.OnNonNode && !c.hasBalancers {
		return
	}
	if l.maintained(c, leftover) && !named {
		r.Maintained++
		return
	}
	wanted := l.whyWanted(c, leftover)
	switch {
	case leftover.KeepReason != "":
	case l.Sweep.UnsureOfCluster && !c.ownID:
		leftover.KeepReason = otherCluster
	case r.Incomplete():
		leftover.KeepReason = "what could not be listed may still need it"
	case leftover.ForServices && slices.ContainsFunc(r.Orphans, func(o Orphan) bool { return o.KeepReason != "" }):
		leftover.KeepReason = "it goes with the last of the Services' resources"
	case named:
		leftover.Despite = wanted
	default:
		leftover.KeepReason = wanted
	}
	r.Leftovers = append(r.Leftovers, leftover)
}

// maintained reports whether a running controller would put the leftover back.
func (l *Live) maintained(c *clusterState, leftover Leftover) bool {
	if !c.controllerRuns || !leftover.Configured || !leftover.inUse() {
		return false
	}
	if !leftover.Destination.IsValid() {
		return true
	}
	_, inRange := l.PodRanges.Containing(leftover.Destination)
	return c.nodeWithRange[leftover.Destination] != "" && (inRange || len(l.PodRanges) == 0)
}

func (l *Live) whyWanted(c *clusterState, leftover Leftover) string {
	machine, exists := c.machines[leftover.Server]
	switch {
	case leftover.Feature == cloud.FeatureRoutes && exists && c.nodeOf[leftover.Server] == "":
		return fmt.Sprintf("the server %s exists and is no Node here, so another cluster may have the same id; "+
			"to delete it all the same, run hawser orphans --delete --id %s", machine.Name, machine.ID)
	case leftover.OnNonNode:
		return "its server is not known as a Node here, but may be an unmatched Node's, or in another cluster with the same id; " +
			"to take the group off, run hawser orphans --delete --id " + leftover.Server
	case leftover.inUse() && !slices.Contains(l.InUse, leftover.Feature):
		return fmt.Sprintf("a Node may still need it; once none does, run hawser orphans --delete --in-use=%s", leftover.Feature)
	}
	return ""
}

// Delete deletes what has no KeepReason, and records the outcome in the report.
func (l *Live) Delete(ctx context.Context, r *Report, progress Progress) {
	r.deleteAll(ctx, l.Sweep.deleter(), progress)
}
