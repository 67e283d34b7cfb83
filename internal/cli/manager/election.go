package manager

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	clienttransport "k8s.io/client-go/transport"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/controller/election"
)

// observeElection creates the fence, which blocks writes while the lease is stale. The cloud's client needs it.
func (m *manager) observeElection() {
	flags := m.options.Generic.LeaderElection
	if !flags.LeaderElect {
		return
	}
	m.election = election.Observe(m.stop, election.Options{
		Namespace: flags.ResourceNamespace, Name: flags.ResourceName, Cancel: m.cancel,
		RenewDeadline: flags.RenewDeadline.Duration, RetryPeriod: flags.RetryPeriod.Duration,
	})
	m.fence = m.election.Fence
}

// prepareElection sets the election's period, and wraps its client and those of the controllers before any is used.
func (m *manager) prepareElection() {
	if m.election == nil {
		return
	}
	completed := m.completed
	retry := &completed.ComponentConfig.Generic.LeaderElection.RetryPeriod
	retry.Duration = election.StandbyPeriod(retry.Duration)
	// The framework's client builder keeps the unfenced config, so that it can get a service account's token at any time.
	completed.Kubeconfig = rest.CopyConfig(completed.Kubeconfig)
	completed.Kubeconfig.Wrap(m.election.Wrap)
	completed.Client = kubernetes.NewForConfigOrDie(completed.Kubeconfig)
	completed.ClientBuilder = fencedBuilder{completed.ClientBuilder, m.election}
	m.leaseClient.Store(completed.Client)
}

// fencedBuilder exists because the builder for --use-service-account-credentials drops a config's wrappers.
type fencedBuilder struct {
	cloudprovider.ControllerClientBuilder
	election *election.Observer
}

// ClientOrDie is the only method that the framework's controllers call.
func (b fencedBuilder) ClientOrDie(name string) kubernetes.Interface {
	config := rest.CopyConfig(b.ConfigOrDie(name))
	// The fence goes inside the wrapper that may wait for a token.
	config.WrapTransport = clienttransport.Wrappers(b.election.Wrap, config.WrapTransport)
	return kubernetes.NewForConfigOrDie(config)
}

// stepDown waits for the writes in flight, and releases the lease. No new write starts, since m.stop has ended.
func (m *manager) stepDown() error {
	if cause := context.Cause(m.stop); errors.Is(cause, election.ErrLeaseLost) {
		klog.ErrorS(cause, "Exiting, to start again as a standby")
		return ErrLogged
	}
	drained := m.fence.Drain()
	stopped := make(chan struct{})
	go func() {
		m.writing.Lock()
		defer m.writing.Unlock()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-time.After(stopGrace):
	}
	switch client := m.leaseClient.Load(); {
	case !drained:
		klog.InfoS("The lease is left to lapse, since the cloud has not answered a write")
	case client != nil:
		m.election.Release(m.stop, client.CoordinationV1())
	}
	klog.InfoS("Stopped")
	return nil
}
