// Package handover keeps Hawser and kubernetes-sigs/cloud-provider-huaweicloud from writing to the cloud at
// the same time. That controller has a second lease, whose holder writes without holding the main one.
// Hawser's leader waits for it, and then holds it so that an old pod on standby cannot.
package handover

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/google/uuid"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/record"

	"hawser.io/hawser/internal/cloudapi/transport"
)

const (
	// LeaseName is the name of the second lease.
	LeaseName = "endpoint-slice-listener"
	// HolderPrefix starts the identity under which Hawser holds it.
	HolderPrefix = "hawser_"
	// ReasonWaiting is the reason of the event on the Lease while another pod holds it.
	ReasonWaiting = "WaitingForPreviousController"
)

// The lease is in Namespace from v0.26.5 on, and was in OldNamespace before.
// Whoever may create a namespace can create the old one, and a lease in it.
const (
	Namespace    = "kube-system"
	OldNamespace = "huawei-cloud-provider"
)

// Namespaces returns where the lease counts, given the value of --config-namespace.
func Namespaces(configNamespace string) []string {
	if configNamespace == Namespace {
		return []string{Namespace}
	}
	return []string{Namespace, OldNamespace}
}

// Options say how to hold the lease.
type Options struct {
	Leases   coordinationclient.LeasesGetter
	Recorder record.EventRecorder
	// Host makes the holder identity readable.
	Host string
	// These are as in leader election.
	Duration, RenewDeadline, RetryPeriod time.Duration
	// Elected says that this process holds the main lease, so that no other Hawser is writing.
	Elected         bool
	ConfigNamespace string
	// Fence, unless nil, learns of each renewal.
	Fence *transport.Fence
}

// Run calls write once no other pod holds the lease, and then releases the lease. Losing the lease cancels write and is
// an error; the end of ctx only cancels it.
func Run(ctx context.Context, o Options, write func(context.Context) error) error {
	identity := HolderPrefix + o.Host + "_" + uuid.NewString()
	holding, lose := context.WithCancelCause(ctx)
	var renewers sync.WaitGroup
	var leases []*lease
	for _, namespace := range Namespaces(o.ConfigNamespace) {
		l := &lease{Options: o, namespace: namespace, identity: identity, ready: make(chan struct{})}
		leases = append(leases, l)
		renewers.Go(func() { lose(l.keep(holding)) })
	}
	for _, l := range leases {
		select {
		case <-l.ready:
		case <-holding.Done():
		}
	}
	var err error
	if holding.Err() == nil {
		err = write(holding)
	}
	err = errors.Join(context.Cause(holding), err)
	lose(nil)
	renewers.Wait()
	// An old pod must not begin while a write is in flight. Only a process that stops can wait for those.
	if o.Fence == nil || ctx.Err() != nil && o.Fence.Drain() {
		for _, l := range leases {
			l.release(ctx)
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}
