package commands

import (
	"context"
	_ "embed"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/sandbox"
)

const (
	// name is that of the Deployment and of the Service in the manifests.
	name           = "hello"
	readyCondition = "LoadBalancerReady"
)

var (
	//go:embed deployment.yaml
	deploymentManifest []byte
	//go:embed service.yaml
	serviceManifest []byte
	//go:embed service-oci.yaml
	ociServiceManifest []byte
)

func (t *tour) startSandbox(ctx context.Context) (_ string, err error) {
	if t.sandbox, err = sandbox.Start(ctx, t.opts.Sandbox); err != nil {
		return "", err
	}
	version, err := t.sandbox.Client.Discovery().ServerVersion()
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Kubernetes %s at %s; cloud %s, region %s", version, t.sandbox.Config.Host, t.sandbox.CloudName(), t.sandbox.Simulator.Region()), nil
}

func (t *tour) startController(ctx context.Context) (_ string, err error) {
	t.controller, err = t.sandbox.StartController(ctx, t.opts.Controller)
	return "", err
}

func (t *tour) addNodes(ctx context.Context) (string, error) {
	for i, zone := range t.sandbox.Simulator.Zones() {
		options := sandbox.NodeOptions{Name: fmt.Sprint("node-", i+1), Zone: zone}
		if _, err := t.sandbox.AddNode(ctx, options); err != nil {
			return "", err
		}
	}
	err := t.await(ctx, func() error {
		nodes, err := t.sandbox.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, node := range nodes.Items {
			addressed := slices.ContainsFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalIP })
			if node.Spec.ProviderID == "" || len(node.Spec.Taints) > 0 || !addressed {
				return fmt.Errorf("the Node %s is not initialized", node.Name)
			}
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return t.sandbox.Kubectl(ctx, "get", "nodes", "--output=custom-columns=NAME:.metadata.name,"+
		`INTERNAL-IP:.status.addresses[?(@.type=="InternalIP")].address,ZONE:.metadata.labels.topology\.kubernetes\.io/zone,`+
		`TYPE:.metadata.labels.node\.kubernetes\.io/instance-type,PROVIDER-ID:.spec.providerID`)
}

func (t *tour) create(ctx context.Context, file string, manifest []byte) error {
	path := filepath.Join(t.sandbox.Dir, file)
	if err := os.WriteFile(path, manifest, 0o600); err != nil {
		return err
	}
	// Validating on the client would first fetch the whole OpenAPI document.
	_, err := t.sandbox.Kubectl(ctx, "create", "--save-config", "--validate=false", "--filename", path)
	return err
}

func (t *tour) deploy(ctx context.Context) (string, error) {
	if err := t.create(ctx, "deployment.yaml", deploymentManifest); err != nil {
		return "", err
	}
	err := t.await(ctx, func() error {
		d, err := t.sandbox.Client.AppsV1().Deployments(corev1.NamespaceDefault).Get(ctx, name, metav1.GetOptions{})
		if err == nil && d.Status.AvailableReplicas < *d.Spec.Replicas {
			err = fmt.Errorf("%d of %d pods are available", d.Status.AvailableReplicas, *d.Spec.Replicas)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return t.sandbox.Kubectl(ctx, "get", "pods", "--output=custom-columns=NAME:.metadata.name,IP:.status.podIP,NODE:.spec.nodeName")
}

func (t *tour) expose(ctx context.Context) (string, error) {
	manifest := serviceManifest
	if t.sandbox.OCI != nil {
		manifest = ociServiceManifest
	}
	if err := t.create(ctx, "service.yaml", manifest); err != nil {
		return "", err
	}
	err := t.await(ctx, func() error {
		service, err := t.service(ctx)
		if err != nil {
			return err
		}
		switch c := meta.FindStatusCondition(service.Status.Conditions, readyCondition); {
		case c == nil:
			return fmt.Errorf("the Service has no condition %s", readyCondition)
		case c.Status != metav1.ConditionTrue:
			return fmt.Errorf("%s is %s: %s", readyCondition, c.Status, c.Message)
		case len(entrances(service)) == 0:
			return fmt.Errorf("%s is True, but the Service has no address", readyCondition)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return t.sandbox.Kubectl(ctx, "get", "service", name)
}

func (t *tour) service(ctx context.Context) (*corev1.Service, error) {
	return t.sandbox.Client.CoreV1().Services(corev1.NamespaceDefault).Get(ctx, name, metav1.GetOptions{})
}

// entrances returns the addresses and TCP ports of a Service's load balancer.
func entrances(service *corev1.Service) []netip.AddrPort {
	var all []netip.AddrPort
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		ip, err := netip.ParseAddr(ingress.IP)
		for _, port := range service.Spec.Ports {
			if err == nil && port.Protocol == corev1.ProtocolTCP {
				all = append(all, netip.AddrPortFrom(ip, uint16(port.Port)))
			}
		}
	}
	return all
}
