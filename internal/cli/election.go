package cli

import (
	"context"
	"errors"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	clienttransport "k8s.io/client-go/transport"
	cloudprovider "k8s.io/cloud-provider"
	appconfig "k8s.io/cloud-provider/app/config"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/controller/election"
)

// observeElection makes the fence, which the cloud's client needs when it is built.
func (m *manager) observeElection() {
	flags := m.options.Generic.LeaderElection
	if !flags.LeaderElect {
		return
	}
	m.election = election.Observe(m.stop, election.Options{
		Namespace: flags.ResourceNamespace, Name: flags.ResourceName, RenewDeadline: flags.RenewDeadline.Duration, Depose: m.depose,
	})
	m.parts.fence = m.election.Fence
}

// fenceClients covers the election's client and every client that a controller writes with. None of them is in use yet.
func (m *manager) fenceClients(completed *appconfig.CompletedConfig) {
	if m.election == nil {
		return
	}
	// The framework's client builder keeps the original, and so can get a service account's token at any time.
	completed.Kubeconfig = rest.CopyConfig(completed.Kubeconfig)
	completed.Kubeconfig.Wrap(m.election.Wrap)
	completed.Client = kubernetes.NewForConfigOrDie(completed.Kubeconfig)
	completed.ClientBuilder = fencedBuilder{completed.ClientBuilder, m.election}
	m.client.Store(completed.Client)
}

// fencedBuilder is needed because the builder for --use-service-account-credentials drops a configuration's wrappers.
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

// stepDown follows the end of m.stop, from which on no write is sent.
func (m *manager) stepDown() error {
	if cause := context.Cause(m.stop); errors.Is(cause, election.ErrDeposed) {
		klog.ErrorS(cause, "Exiting, to start again as a standby")
		return errReported
	}
	drained := m.parts.fence.Drain()
	m.parts.writers.wait(stopGrace)
	switch client := m.client.Load(); {
	case !drained:
		klog.InfoS("The lease is left to lapse, since the cloud has not answered a write")
	case client != nil:
		m.election.Release(m.stop, client.CoordinationV1())
	}
	klog.InfoS("Stopped")
	return nil
}
