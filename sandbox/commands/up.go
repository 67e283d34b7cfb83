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
	err := with(ctx, opts, out, func(t *tour) error {
		stop, err := publishTree(t.sandbox.Dir, t.sandbox.Simulator.Tree)
		if err != nil {
			return err
		}
		defer stop()
		fmt.Fprintf(out, "\nThe sandbox is up; Ctrl-C stops it. In another terminal:\n\n"+
			"  export KUBECONFIG=%s\n  %s describe service %s\n  %s tree\n  tail -f %s\n  %s\n\n",
			quote(t.sandbox.Kubeconfig), quote(t.sandbox.Binaries[binaries.Kubectl]), name, quote(os.Args[0]), quote(t.controller.LogFile), t.doctorCommand())
		return t.forwardServices(ctx)
	})
	if ctx.Err() != nil {
		fmt.Fprintln(out, "\nThe sandbox has stopped.")
		return nil
	}
	return err
}

// doctorCommand has the controller's environment, which leads to the simulated cloud.
func (t *tour) doctorCommand() string {
	words := slices.Concat([]string{"env"}, t.controller.Env(), []string{t.controller.Options.Binary, "doctor", "--cloud-config", t.controller.ConfigFile, name})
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

// entrance is one address and port of one Service.
type entrance struct {
	service string
	address netip.AddrPort
}

func (t *tour) forwardServices(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	factory := informers.NewSharedInformerFactory(t.sandbox.Client, 0)
	lister := factory.Core().V1().Services().Lister()
	factory.Start(ctx.Done())
	open := map[entrance]*network.Forwarder{}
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
		if err := errors.Join(t.died(), t.forward(services, open)); err != nil {
			return err
		}
	}
}

func (t *tour) forward(services []*corev1.Service, open map[entrance]*network.Forwarder) error {
	wanted := map[entrance]bool{}
	for _, service := range services {
		for _, address := range entrances(service) {
			e := entrance{service.Namespace + "/" + service.Name, address}
			if wanted[e] = true; open[e] != nil {
				continue
			}
			port, err := t.sandbox.Network.Forward(sandbox.InternetClient, address)
			if err != nil {
				return err
			}
			open[e] = port
			fmt.Fprintf(t.out, "  curl -w '\\n' http://%s/    # Service %s at %s\n", port.Addr(), e.service, address)
		}
	}
	for e, port := range open {
		if !wanted[e] {
			_ = port.Close()
			delete(open, e)
			fmt.Fprintf(t.out, "  # closed %s: Service %s has left %s\n", port.Addr(), e.service, e.address)
		}
	}
	return nil
}
