package node

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/process/panics"
)

var errUnproven = errors.New("the cloud does not know its server, but nothing shows that this is the cluster's project; " +
	"check region, project-id and the credentials in the cloud-config, or if the server is really gone, run kubectl delete node")

// InstanceExists returns an error if it cannot tell. False makes the framework delete the Node, so it needs all of this:
// the cloud says that the providerID's server is gone, the project is known to be the cluster's, and the kubelet has not outlived the server.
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
	if current, replaced := n.current(node); replaced || n.inventory.Outside(cloud.NodeOf(current)) {
		return cloud.Running, err
	}
	return power, err
}

func (n *Nodes) askPower(ctx context.Context, node *corev1.Node) (cloud.Power, error) {
	server, err := n.inventory.State(ctx, cloud.NodeOf(node))
	n.proveProject(node)
	switch {
	case unmatched(err):
		// A Node that matches nothing may run on a machine outside this cloud.
		return cloud.Running, nil
	case err != nil:
		n.warn(ctx, node, "The Node is kept, since the state of its server is unknown", err)
		return cloud.Running, err
	case server.Power != cloud.Gone:
		n.recordFound(ctx, node, server)
		return server.Power, nil
	}
	err = n.confirmGone(ctx, node, server)
	if err == nil {
		return cloud.Gone, nil
	}
	// Every graceful shutdown passes through errNotSilent, so that is no cause for a Warning.
	if !errors.Is(err, errNotSilent) {
		n.warn(ctx, node, "The Node is kept", err)
	}
	return cloud.Running, err
}

// confirmGone returns nil only if nothing contradicts the cloud's answer that the server is gone.
func (n *Nodes) confirmGone(ctx context.Context, node *corev1.Node, server *cloud.Server) error {
	if server.MayBeHidden {
		n.recordMissing(ctx, node)
	}
	asked, err := n.inventory.ConfirmGone(ctx, node.Spec.ProviderID, node.Annotations)
	switch {
	case err != nil:
		return err
	case !asked && !n.projectProven(node):
		return errUnproven
	case server.MayBeHidden || mayRunElsewhere(node, server):
		return n.confirmSilence(ctx, node)
	}
	return nil
}

// projectProof keeps credentials for the wrong project or region from emptying the cluster. A cloud gives the same answer
// for a deleted server as for one in another project. So that answer counts only once the cloud has shown
// the server of this Node or of an older one. A process serves one project for all its life.
type projectProof struct {
	// searches limits how often all Nodes are searched, since every one of them may be missing its server.
	searches rate.Sometimes

	mu sync.Mutex
	// Nodes created at or after since are known to be in this project. It is nil until there is proof.
	since *time.Time
}

func (p *projectProof) covers(node *corev1.Node) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.since != nil && !node.CreationTimestamp.Time.Before(*p.since)
}

// proveProject extends the proof if the project holds the server that the Node's providerID names.
func (n *Nodes) proveProject(node *corev1.Node) {
	server := n.inventory.Named(node.Spec.ProviderID)
	if server == nil {
		return
	}
	// Under wrong credentials, a new Node can be matched to an unrelated server with its name or address.
	// So it proves the project for older Nodes only if its system UUID is the server's id.
	since := node.CreationTimestamp.Time
	if strings.EqualFold(node.Status.NodeInfo.SystemUUID, server.ID) {
		since = time.Time{}
	}
	n.project.mu.Lock()
	defer n.project.mu.Unlock()
	if n.project.since == nil || since.Before(*n.project.since) {
		n.project.since = &since
	}
}

func (n *Nodes) projectProven(node *corev1.Node) bool {
	if !n.project.covers(node) {
		n.project.searches.Do(func() {
			for _, other := range n.list() {
				n.proveProject(other)
			}
		})
	}
	return n.project.covers(node)
}
