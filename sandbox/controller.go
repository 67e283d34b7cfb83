package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"hawser.io/hawser/sandbox/process"
)

const (
	controllerStartTimeout = 2 * time.Minute
	controllerStopTimeout  = 30 * time.Second
)

var shortLeaseFlags = []string{
	"--leader-elect-lease-duration=4s", "--leader-elect-renew-deadline=3s", "--leader-elect-retry-period=250ms",
}

// ControllerOptions say how to run the controller.
type ControllerOptions struct {
	// Binary is the path of the program.
	Binary string
	// InCluster runs a program that may ignore kubeconfig flags and proxies, as a pod would see the world: with
	// in-cluster credentials and host names that resolve. The sandbox must run under Isolated.
	InCluster bool
	// NoIncumbentFlags leaves out the flags that the manifests of the cloud vendor's own controller pass.
	NoIncumbentFlags bool
	// ShortLease lets a successor take over four seconds after a kill, not thirty.
	ShortLease bool
	// Args and Env follow the sandbox's own, and so override them.
	Args, Env []string
	// ConfigLines follow the [Global] section of the cloud-config. They may
	// repeat its keys, since the last one wins, and open other sections.
	// On OCI they follow the loadBalancer block, which indented lines continue,
	// and must not repeat a key.
	ConfigLines []string
}

// Controller is one replica of the controller. It can be started again after
// it has ended, and has one log for all its runs.
type Controller struct {
	// Options may be changed between runs.
	Options ControllerOptions
	// ConfigFile is the cloud-config, which each start writes afresh.
	ConfigFile string
	LogFile    string

	sandbox *Sandbox
	caFile  string

	mu      sync.Mutex
	process *process.Process
	addr    netip.AddrPort
}

// NewController prepares a replica without starting it.
func (s *Sandbox) NewController(opts ControllerOptions) *Controller {
	s.mu.Lock()
	defer s.mu.Unlock()
	base := filepath.Join(s.Dir, fmt.Sprint("hawser-", len(s.controllers)+1))
	c := &Controller{Options: opts, ConfigFile: base + ".cloud-config", LogFile: base + ".log", caFile: base + ".ca.crt", sandbox: s}
	s.controllers = append(s.controllers, c)
	return c
}

// StartController prepares a replica and starts it.
func (s *Sandbox) StartController(ctx context.Context, opts ControllerOptions) (*Controller, error) {
	c := s.NewController(opts)
	if err := c.Start(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

// Start returns once the controller answers on /healthz, which is before it
// leads. If it ends sooner, the error holds the end of its log.
func (c *Controller) Start(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.process != nil && c.process.Err() == nil {
		return errors.New("the controller is running: stop it first")
	}
	if err := c.WriteFiles(); err != nil {
		return err
	}
	binary, err := filepath.Abs(c.Options.Binary)
	if err != nil {
		return err
	}
	launcher := []string{binary}
	if c.Options.InCluster {
		if launcher, err = c.sandbox.asPod(binary); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, controllerStartTimeout)
	defer cancel()
	c.process, c.addr, err = process.StartServer(ctx,
		func(addr netip.AddrPort) process.Command {
			return process.Command{Path: launcher[0], Args: slices.Concat(launcher[1:], c.args(addr)), Env: c.Env(), LogFile: c.LogFile}
		},
		func(ctx context.Context, addr netip.AddrPort) error {
			_, err := c.sandbox.Fetch(ctx, addr, "/healthz?exclude=service-lb-controller")
			return err
		})
	return err
}

// Swap plays a change of the image: it stops the controller and starts it with other options. As under a kubelet, a
// program that ignores SIGTERM is killed, which is not an error. Its Leases are not deleted.
func (c *Controller) Swap(ctx context.Context, opts ControllerOptions) error {
	_, _ = c.Stop(ctx)
	c.Options = opts
	return c.Start(ctx)
}

// WriteFiles writes ConfigFile and the files that Env names, as Start does.
// With them, the binary's other commands reach the simulated cloud too.
func (c *Controller) WriteFiles() error {
	config := c.sandbox.vendor.config(c.Options.ConfigLines)
	return errors.Join(os.WriteFile(c.ConfigFile, []byte(config), 0o600), os.WriteFile(c.caFile, c.sandbox.CloudProxy.CAPEM(), 0o600))
}

// Env is the controller's whole environment. Nothing is inherited, so neither
// a proxy nor real credentials can lead it out of the sandbox.
func (c *Controller) Env() []string {
	proxy := c.sandbox.CloudProxy.ProxyURL()
	return slices.Concat([]string{
		"HOME=" + c.sandbox.Dir, "HTTPS_PROXY=" + proxy, "HTTP_PROXY=" + proxy, "SSL_CERT_FILE=" + c.caFile,
	}, c.sandbox.vendor.env(c.caFile), c.Options.Env)
}

func (c *Controller) args(addr netip.AddrPort) []string {
	kubeconfig, incumbent := c.sandbox.ControllerKubeconfig, c.sandbox.vendor.incumbent()
	cert, key := c.sandbox.ServingCertificate()
	args := []string{
		"--cloud-provider=" + incumbent.provider, "--cloud-config=" + c.ConfigFile,
		"--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", addr.Port()),
		"--tls-cert-file=" + cert, "--tls-private-key-file=" + key,
	}
	if !c.Options.InCluster {
		args = append(args, "--kubeconfig="+kubeconfig, "--authentication-kubeconfig="+kubeconfig, "--authorization-kubeconfig="+kubeconfig)
	}
	if !c.Options.NoIncumbentFlags {
		args = append(args, incumbent.flags...)
	}
	if c.Options.ShortLease {
		args = append(args, shortLeaseFlags...)
	}
	return append(args, c.Options.Args...)
}

// Get reads a path such as /healthz or /metrics as the cluster's administrator.
func (c *Controller) Get(ctx context.Context, path string) (string, error) {
	c.mu.Lock()
	addr := c.addr
	c.mu.Unlock()
	if err := c.Err(); err != nil {
		return "", err
	}
	return c.sandbox.Fetch(ctx, addr, path)
}

var errNotStarted = errors.New("the controller has not been started")

func (c *Controller) current() *process.Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.process
}

// Stop sends SIGTERM and returns the exit code. A controller that is still
// there after 30 seconds, or when ctx ends, is killed, and that is an error.
func (c *Controller) Stop(ctx context.Context) (int, error) {
	p := c.current()
	if p == nil {
		return -1, errNotStarted
	}
	ctx, cancel := context.WithTimeout(ctx, controllerStopTimeout)
	defer cancel()
	return p.Stop(ctx)
}

// Kill sends SIGKILL and waits until the controller is gone.
func (c *Controller) Kill() {
	if p := c.current(); p != nil {
		p.Kill()
	}
}

// Wait returns the exit code once the controller has ended by itself.
func (c *Controller) Wait(ctx context.Context) (int, error) {
	p := c.current()
	if p == nil {
		return -1, errNotStarted
	}
	return p.Wait(ctx)
}

// Err is nil while the controller runs, and then holds the end of its log.
func (c *Controller) Err() error {
	if p := c.current(); p != nil {
		return p.Err()
	}
	return errNotStarted
}

// Log returns all that the controller has written.
func (c *Controller) Log() (string, error) {
	log, err := os.ReadFile(c.LogFile)
	return string(log), err
}

// Freeze stops the controller's process with SIGSTOP, as a paused machine would. Its connections stay open.
func (c *Controller) Freeze() error { return c.signal(syscall.SIGSTOP) }

// Thaw lets a frozen controller go on.
func (c *Controller) Thaw() error { return c.signal(syscall.SIGCONT) }

func (c *Controller) signal(signal syscall.Signal) error {
	p := c.current()
	if p == nil {
		return errNotStarted
	}
	return p.Signal(signal)
}
