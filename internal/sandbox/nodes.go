package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"

	"hawser.io/hawser/internal/sandbox/huawei"
	"hawser.io/hawser/internal/sandbox/kubelet"
)

// NodeOptions describe a server and its kubelet.
type NodeOptions struct {
	// Name names both, unless Server or Kubelet has a name of its own.
	Name    string
	Server  huawei.ServerSpec
	Kubelet kubelet.Options
}

// Node is a kubelet and the server that it runs on. Its methods act on the
// kubelet alone; the server changes through the Cloud.
type Node struct {
	*kubelet.Kubelet
	// Server is as it was when the kubelet started.
	Server huawei.Server
}

// AddNode creates a server and starts a kubelet on it. It returns once the
// Node is registered; initializing it is the controller's job.
func (s *Sandbox) AddNode(ctx context.Context, opts NodeOptions) (*Node, error) {
	opts.Server.Name = cmp.Or(opts.Server.Name, opts.Name)
	opts.Kubelet.Name = cmp.Or(opts.Kubelet.Name, opts.Name)
	server, err := s.Cloud.AddServer(opts.Server)
	if err != nil {
		return nil, fmt.Errorf("add server %q: %w", opts.Server.Name, err)
	}
	node, err := s.AddKubelet(ctx, server, opts.Kubelet)
	if err != nil {
		return nil, errors.Join(err, s.Cloud.DeleteServer(server.ID, huawei.Gone))
	}
	return node, nil
}

// AddKubelet starts a kubelet on a server, or with the zero Server on a machine
// that the cloud does not know. The server gives the name and the system UUID
// unless the options do, and its addresses precede those of the options.
func (s *Sandbox) AddKubelet(ctx context.Context, server huawei.Server, opts kubelet.Options) (*Node, error) {
	opts.Name = cmp.Or(opts.Name, server.Name)
	opts.SystemUUID = cmp.Or(opts.SystemUUID, server.ID)
	var addresses []netip.Addr
	for _, nic := range server.NICs {
		addresses = append(addresses, nic.Address)
		if nic.IPv6Address.IsValid() {
			addresses = append(addresses, nic.IPv6Address)
		}
	}
	opts.Addresses = append(addresses, opts.Addresses...)
	if len(addresses) > 0 {
		if err := s.addHost(addresses[0], opts.Name); err != nil {
			return nil, err
		}
	}
	k, err := s.Kubelets.Add(ctx, opts)
	if err != nil {
		return nil, err
	}
	return &Node{Kubelet: k, Server: server}, nil
}
