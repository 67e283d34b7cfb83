// Package cluster runs a Kubernetes cluster that is independent of any cloud: a real control plane, with simulated
// kubelets and kube-proxy on a virtual network.
package cluster

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"k8s.io/client-go/informers"

	"hawser.io/hawser/sandbox/controlplane"
	"hawser.io/hawser/sandbox/kubelet"
	"hawser.io/hawser/sandbox/kubeproxy"
	"hawser.io/hawser/sandbox/network"
)

// Options tune a cluster. The zero value is ready to use.
type Options struct {
	ControlPlane controlplane.Options
	// PodRanges give each pod one address per range: at most one range per
	// family. They default to 10.244.0.0/16 and fd00:10:244::/64.
	PodRanges []netip.Prefix
	// PodStartDelay is how long a pod has an address before it listens and is ready.
	PodStartDelay time.Duration
	// ProxyLag is how long kube-proxy takes to apply a change.
	ProxyLag time.Duration
}

// Cluster is a running cluster. It starts without Nodes.
type Cluster struct {
	*controlplane.ControlPlane
	Network  *network.Network
	Kubelets *kubelet.Fleet
	Proxy    *kubeproxy.Proxy

	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Start keeps the control plane's files in dir, which the caller removes after
// Stop. The context bounds only the start.
func Start(ctx context.Context, dir string, n *network.Network, opts Options) (*Cluster, error) {
	if len(opts.PodRanges) == 0 {
		opts.PodRanges = []netip.Prefix{netip.MustParsePrefix("10.244.0.0/16"), netip.MustParsePrefix("fd00:10:244::/64")}
	}
	if r := opts.PodRanges; len(r) > 2 || len(r) == 2 && r[0].Addr().Is4() == r[1].Addr().Is4() {
		return nil, fmt.Errorf("the pod ranges are %v: give at most one of each IP family", r)
	}
	plane, err := controlplane.Start(ctx, dir, opts.ControlPlane)
	if err != nil {
		return nil, err
	}
	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c := &Cluster{ControlPlane: plane, Network: n, cancel: cancel}
	if err := c.simulateNodes(running, opts); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) simulateNodes(ctx context.Context, opts Options) error {
	version, err := c.Client.Discovery().ServerVersion()
	if err != nil {
		return fmt.Errorf("ask for the API server's version: %w", err)
	}
	factory := informers.NewSharedInformerFactory(c.Client, 0)
	if c.Proxy, err = kubeproxy.New(c.Network, factory); err != nil {
		return err
	}
	c.Kubelets, err = kubelet.NewFleet(kubelet.Config{
		Client: c.Client, Network: c.Network, Version: version.GitVersion,
		PodRanges: opts.PodRanges, LeaseDuration: controlplane.NodeGracePeriod, PowerOn: c.Proxy.AddNode,
	}, factory)
	if err != nil {
		return err
	}
	c.Proxy.SetLag(opts.ProxyLag)
	c.Kubelets.SetPodStartDelay(opts.PodStartDelay)
	factory.Start(ctx.Done())
	c.running.Go(func() { c.Proxy.Run(ctx) })
	c.running.Go(func() { c.Kubelets.Run(ctx); factory.Shutdown() })
	return nil
}

// Stop stops the simulated nodes and then the control plane.
func (c *Cluster) Stop() {
	c.cancel()
	c.running.Wait()
	c.ControlPlane.Stop()
}
