package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/sandbox"
)

// requests is large enough that one pod will not answer them all by chance.
const requests = 30

// Demo follows a Service from creation to deletion. It prints each step with
// its timing, and returns the error of the first one that fails.
func Demo(ctx context.Context, opts Options, out io.Writer) error {
	return withSandbox(ctx, opts, out, func(r *runner) error {
		return r.runSteps(ctx,
			step{fmt.Sprintf("Send %d HTTP requests to the public address", requests), r.sendRequests},
			step{"Look at the cloud", func(context.Context) (string, error) { return r.tree(), nil }},
			step{"Delete the Service", r.deleteService},
			step{"Check that nothing is left in the cloud", r.checkEmpty},
			step{"Stop hawser", r.stopController},
		)
	})
}

func (r *runner) sendRequests(ctx context.Context) (string, error) {
	service, err := r.service(ctx)
	if err != nil {
		return "", err
	}
	addresses := frontends(service)
	public := slices.IndexFunc(addresses, func(a netip.AddrPort) bool { return !a.Addr().IsPrivate() })
	if public < 0 {
		return "", fmt.Errorf("none of the Service's addresses %v is public", addresses)
	}
	port, err := r.sandbox.Network.Forward(sandbox.InternetClient, addresses[public])
	if err != nil {
		return "", err
	}
	defer port.Close()
	// Members take traffic only after their first health checks.
	if err := r.await(ctx, func() error { _, err := ask(ctx, port.Addr()); return err }); err != nil {
		return "", err
	}
	answers := map[string]int{}
	for range requests {
		pod, err := ask(ctx, port.Addr())
		if err != nil {
			return "", err
		}
		answers[pod]++
	}
	if len(answers) < 2 {
		return "", fmt.Errorf("one pod answered every request: %v", answers)
	}
	details := fmt.Sprintf("%s -> %s -> load balancer -> node port -> pod\n", port.Addr(), addresses[public])
	for _, pod := range slices.Sorted(maps.Keys(answers)) {
		details += fmt.Sprintf("%2d answered by %s\n", answers[pod], pod)
	}
	return details, nil
}

// ask returns the name of the pod that answers a fresh connection.
func ask(ctx context.Context, loopback netip.AddrPort) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+loopback.String(), nil)
	if err != nil {
		return "", err
	}
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && !strings.HasPrefix(string(body), name+"-") {
		err = fmt.Errorf("the answer is not a pod's name: %s %q", response.Status, body)
	}
	return string(body), err
}

func (r *runner) tree() string {
	var tree strings.Builder
	r.sandbox.Simulator.Tree(&tree)
	return tree.String()
}

func (r *runner) deleteService(ctx context.Context) (string, error) {
	if err := r.sandbox.Client.CoreV1().Services(corev1.NamespaceDefault).Delete(ctx, name, metav1.DeleteOptions{}); err != nil {
		return "", err
	}
	return "", r.await(ctx, func() error {
		_, err := r.service(ctx)
		if apierrors.IsNotFound(err) {
			return nil
		}
		return errors.Join(errors.New("the Service is still there"), err)
	})
}

func (r *runner) checkEmpty(context.Context) (string, error) {
	if left := r.sandbox.Simulator.Leftovers(); len(left) > 0 {
		return "", fmt.Errorf("hawser left these behind: %s", strings.Join(left, ", "))
	}
	return r.tree(), nil
}

func (r *runner) stopController(ctx context.Context) (string, error) {
	code, err := r.controller.Stop(ctx)
	if err == nil && code != 0 {
		err = r.controller.Err()
	}
	return "", err
}
