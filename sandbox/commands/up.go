package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/sandbox/binaries"
	"hawser.io/hawser/sandbox/network"
)

const refreshInterval = 250 * time.Millisecond

// Up sets up the demo's Service and stays until ctx ends, which is no error.
// Meanwhile it keeps a loopback port open for each load balancer's TCP port.
func Up(ctx context.Context, opts Options, out io.Writer) error {
	err := withSandbox(ctx, opts, out, func(r *runner) error {
		stop, err := publishTree(r.sandbox.Dir, r.sandbox.Simulator.Tree)
		if err != nil {
			return err
		}
		defer stop()
		fmt.Fprintf(out, "\nThe sandbox is up; Ctrl-C stops it. In another terminal:\n\n"+
			"  export KUBECONFIG=%s\n  %s describe service %s\n  %s tree\n  tail -f %s\n  %s\n\n",
			quote(r.sandbox.Kubeconfig), quote(r.sandbox.Binaries[binaries.Kubectl]), name, quote(os.Args[0]), quote(r.controller.LogFile), r.doctorCommand())
		return r.forwardServices(ctx)
	})
	if ctx.Err() != nil {
		fmt.Fprintln(out, "\nThe sandbox has stopped.")
		return nil
	}
	return err
}

// doctorCommand returns a command line for hawser doctor. It sets the controller's environment, to reach the simulated cloud.
func (r *runner) doctorCommand() string {
	words := slices.Concat([]string{"env"}, r.controller.Env(), []string{r.controller.Options.Binary, "doctor", "--cloud-config", r.controller.ConfigFile, name})
	for i, word := range words {
		words[i] = quote(word)
	}
	return strings.Join(words, " ")
}

var shellSafe = regexp.MustCompile(`^[\w./:=-]+$`)

func quote(word string) string {
	if shellSafe.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// frontend is one address and port of one Service.
type frontend struct {
	service string
	address netip.AddrPort
}

func (r *runner) forwardServices(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	factory := informers.NewSharedInformerFactory(r.sandbox.Client, 0)
	lister := factory.Core().V1().Services().Lister()
	factory.Start(ctx.Done())
	open := map[frontend]*network.Forwarder{}
	defer func() {
		for _, port := range open {
			_ = port.Close()
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(refreshInterval):
		}
		// A lister's List returns no errors.
		services, _ := lister.List(labels.Everything())
		if err := errors.Join(r.processErr(), r.forward(services, open)); err != nil {
			return err
		}
	}
}

func (r *runner) forward(services []*corev1.Service, open map[frontend]*network.Forwarder) error {
	wanted := map[frontend]bool{}
	for _, service := range services {
		for _, address := range frontends(service) {
			e := frontend{service.Namespace + "/" + service.Name, address}
			if wanted[e] = true; open[e] != nil {
				continue
			}
			port, err := r.sandbox.Network.Forward(sandbox.InternetClient, address)
			if err != nil {
				return err
			}
			open[e] = port
			fmt.Fprintf(r.out, "  curl -w '\\n' http://%s/    # Service %s at %s\n", port.Addr(), e.service, address)
		}
	}
	for e, port := range open {
		if !wanted[e] {
			_ = port.Close()
			delete(open, e)
			fmt.Fprintf(r.out, "  # closed %s: Service %s has left %s\n", port.Addr(), e.service, e.address)
		}
	}
	return nil
}
