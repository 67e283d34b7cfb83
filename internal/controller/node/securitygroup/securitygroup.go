// Package securitygroup keeps the user's security group on every Node's interfaces, and detaches it only where Hawser
// attached it.
package securitygroup

import (
	"context"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/record"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
)

// Groups is a provider's side of the controller. Groups and interfaces are named by their ids.
type Groups interface {
	// Members returns the interfaces that have the group, from a listing that began at or after notBefore.
	// With an error it returns what was last known.
	Members(ctx context.Context, group string, notBefore time.Time) (map[string]cloud.SecuredNIC, error)
	// Has reads one interface, uncached. An interface that is gone has no group, and the error is then [cloud.NotFound].
	Has(ctx context.Context, nic, group string) (bool, error)
	// Attach is idempotent.
	Attach(ctx context.Context, nic, group string) error
	// Detach is idempotent, and succeeds if the interface is gone. It refuses to detach an interface's last group.
	Detach(ctx context.Context, nic, group string) error
	// Find fails with [cloud.NotFound] or [cloud.Invalid] if there is no such group.
	Find(ctx context.Context, group string) error
}

// Options serve both the controller and [Preview].
type Options struct {
	Client  kubernetes.Interface
	Servers *inventory.Inventory
	// Groups is nil on a cloud that has no such setting.
	Groups Groups
	// GroupID is the cloud-config's [Vpc] security-group-id. If it is empty, earlier attachments are undone.
	GroupID string

	// Recorder and Period are for the controller alone. Period is the time between listings of the group.
	Recorder record.EventRecorder
	Period   time.Duration
}
