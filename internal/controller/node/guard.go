package node

import (
	"errors"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"

	"hawser.io/hawser/internal/cloud/inventory"
)

var errUnproven = errors.New("the cloud does not know its server, but nothing shows that this is the cluster's project; " +
	"check region, project-id and the credentials in the cloud-config, or if the server is really gone, run kubectl delete node")

// guard keeps credentials for the wrong project or region from emptying the cluster. A cloud denies a
// deleted server in the same words as one that is elsewhere, so its word about a Node counts only once
// it has shown the server of that Node or of a witness. A process serves one project for all its life.
type guard struct {
	inventory *inventory.Inventory
	cluster   corelisters.NodeLister
	// searches keeps a cluster full of suspects from going through all Nodes for each.
	searches rate.Sometimes

	mu sync.Mutex
	// since, unless nil, is the time from which the cluster's Nodes are known to be in this project.
	since *time.Time
}

// witness records that the project holds the server which a Node's providerID names.
func (g *guard) witness(node *corev1.Node) {
	server := g.inventory.Named(node.Spec.ProviderID)
	if server == nil {
		return
	}
	// Under wrong credentials a Node can be matched to a stranger with its name or address. So it speaks
	// for older Nodes only if its machine is that server beyond doubt.
	since := node.CreationTimestamp.Time
	if strings.EqualFold(node.Status.NodeInfo.SystemUUID, server.ID) {
		since = time.Time{}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.since == nil || since.Before(*g.since) {
		g.since = &since
	}
}

func (g *guard) covers(node *corev1.Node) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.since != nil && !node.CreationTimestamp.Time.Before(*g.since)
}

// proven reports whether the Node's server would be in this project if it existed.
func (g *guard) proven(node *corev1.Node) bool {
	if !g.covers(node) {
		g.searches.Do(func() {
			// Listing an informer's store cannot fail.
			others, _ := g.cluster.List(labels.Everything())
			for _, other := range others {
				g.witness(other)
			}
		})
	}
	return g.covers(node)
}
