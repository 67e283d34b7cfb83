// Package sandbox puts a local Kubernetes cluster on a simulated cloud, and
// runs the real controller against both as a separate process. It serves the
// hawser-sandbox command and the end-to-end tests.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"sync"

	"hawser.io/hawser/sandbox/cluster"
	"hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/network"
	"hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/sandbox/tlsproxy"
)

// FolderPattern is the name of a sandbox's folder in the temporary directory.
const FolderPattern = "hawser-sandbox-*"

// InternetClient is the virtual address of a client on the internet.
var InternetClient = netip.MustParseAddr("203.0.113.10")

// Options tune a sandbox. The zero value is ready to use.
type Options struct {
	Cluster cluster.Options
	// Cloud shapes the simulated cloud. The sandbox sets its Network.
	Cloud huawei.Options
	// OCI, if set, puts the sandbox on Oracle Cloud instead.
	OCI *oci.Options
}

// Sandbox is a running cluster and cloud. It starts without Nodes and without
// a controller. Client, Config, Kubeconfig, Kubectl, Network, Kubelets and
// Proxy come from the cluster.
type Sandbox struct {
	*cluster.Cluster
	// Simulator is the simulated cloud. Cloud (Huawei) or OCI is the same value with its concrete type, and the other is nil.
	Simulator  Simulator
	Cloud      *huawei.Cloud
	OCI        *oci.Cloud
	CloudProxy *tlsproxy.Server
	// Dir holds the kubeconfig, the logs and all other files, until Stop.
	Dir string

	// ControllerKubeconfig is the file that holds the identity of ControllerAccount.
	ControllerKubeconfig string

	vendor          vendor
	controllerToken string
	// sharesCloud is set if the cloud is another sandbox's, which stops it.
	sharesCloud bool

	mu          sync.Mutex
	controllers []*Controller
}

// Start starts a sandbox. The context bounds only the start.
func Start(ctx context.Context, opts Options) (*Sandbox, error) { return new(Sandbox).start(ctx, opts) }

// AddCluster starts a further cluster on the same cloud. Give it pod ranges of its own, and stop it before this sandbox.
func (s *Sandbox) AddCluster(ctx context.Context, opts cluster.Options) (*Sandbox, error) {
	other := &Sandbox{Simulator: s.Simulator, Cloud: s.Cloud, OCI: s.OCI, CloudProxy: s.CloudProxy, vendor: s.vendor, sharesCloud: true}
	return other.start(ctx, Options{Cluster: opts})
}

func (s *Sandbox) start(ctx context.Context, opts Options) (*Sandbox, error) {
	dir, err := os.MkdirTemp("", FolderPattern)
	if err != nil {
		return nil, fmt.Errorf("make the sandbox's folder: %w (set TMPDIR to a folder that you can write to)", err)
	}
	s.Dir = dir
	if !s.sharesCloud {
		err = s.startCloud(opts)
	}
	if err == nil {
		err = s.startCluster(ctx, opts.Cluster)
	}
	if err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

func (s *Sandbox) startCloud(opts Options) (err error) {
	if opts.OCI != nil {
		err = s.openOCI(*opts.OCI, network.New())
	} else {
		err = s.openHuawei(opts.Cloud, network.New())
	}
	if err != nil {
		return fmt.Errorf("start the simulated cloud: %w", err)
	}
	if s.CloudProxy, err = tlsproxy.Start(s.Simulator.Domain(), s.Simulator); err != nil {
		return fmt.Errorf("start the simulated cloud: %w", err)
	}
	return nil
}

func (s *Sandbox) startCluster(ctx context.Context, opts cluster.Options) (err error) {
	if s.Cluster, err = cluster.Start(ctx, s.Dir, s.Simulator.Network(), opts); err != nil {
		return err
	}
	if err := s.addCloudHosts(); err != nil {
		return err
	}
	return s.createControllerIdentity(ctx)
}

// HTTPClient returns a client at the address InternetClient.
func (s *Sandbox) HTTPClient() *http.Client { return s.Network.HTTPClient(InternetClient) }

// Stop ends every process of the sandbox and removes its folder.
func (s *Sandbox) Stop() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.controllers {
		c.Kill()
	}
	if s.Simulator != nil && !s.sharesCloud {
		s.Simulator.Close()
	}
	if s.CloudProxy != nil && !s.sharesCloud {
		s.CloudProxy.Close()
	}
	if s.Cluster != nil {
		s.Cluster.Stop()
	}
	return os.RemoveAll(s.Dir)
}
