package doctor

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
)

// port checks the path from the listener to the pods. Unhealthy members are only a symptom, so the failure goes to the
// cause: the firewall, the endpoints or else the target port.
func (d diagnosis) port(path cloud.PortPath, missing cloud.Verdict) cloud.Check {
	id := cloud.PortOf(path.Port)
	name := fmt.Sprintf("port %s %d", id.Protocol, id.Number)
	var conflicts, empty []cloud.Check
	for _, p := range d.plan.Problems {
		switch {
		case p.Port != id:
		case p.Reason == cloud.ReasonNoBackends:
			empty = append(empty, checkOf("members", p))
		case p.Reason == cloud.ReasonUnusable && (path.Access.Verdict == cloud.Failed || path.Firewall.Verdict == cloud.Failed):
			// The check of the firewall or of the access rules already fails for this cause.
			conflicts = append(conflicts, cloud.Affected.Of("listener", "%s", p.Message))
		default:
			conflicts = append(conflicts, checkOf("listener", p))
		}
	}
	endpoints := d.endpoints(path)
	if endpoints.Verdict == cloud.Failed && d.followsPods(path) {
		for i := range empty {
			empty[i].Verdict = cloud.Affected
		}
	}
	if path.Listener == "" {
		if len(conflicts) == 0 {
			conflicts = []cloud.Check{missing.Of("listener", "none yet")}
		}
		return group(name, "", slices.Concat(conflicts, empty))
	}
	members := empty
	if len(members) == 0 {
		members = append([]cloud.Check{checkMembers(path, missing)}, d.stoppedServers(path)...)
	}
	explained := endpoints.Verdict == cloud.Failed || path.Firewall.Verdict == cloud.Failed
	return group(name, "", slices.Concat(
		conflicts, []cloud.Check{cloud.Passed.Of("listener", "%s", path.Listener), path.Access},
		members, []cloud.Check{path.Firewall, d.target(path, explained), endpoints},
	))
}

// followsPods reports whether the members are the pods, or only the Nodes that run one.
func (d diagnosis) followsPods(path cloud.PortPath) bool {
	return path.ToPods || d.Service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

func failing(path cloud.PortPath) (names []string) {
	for _, m := range path.Members {
		if m.Failing && path.Probe != "" {
			names = append(names, m.Name)
		}
	}
	slices.Sort(names)
	return names
}

func checkMembers(path cloud.PortPath, missing cloud.Verdict) cloud.Check {
	const name = "members"
	switch failing := failing(path); {
	case len(path.Members) == 0:
		return missing.Of(name, "none yet")
	case path.Probe == "":
		return cloud.Passed.Of(name, "%d, without a health check", len(path.Members))
	case len(failing) > 0:
		return cloud.Affected.Of(name, "%d of %d fail the health check (%s): %s", len(failing), len(path.Members), path.Probe, cloud.Summarize(failing))
	}
	return cloud.Passed.Of(name, "%d, and none fails the health check (%s)", len(path.Members), path.Probe)
}

// stoppedServers explains a port that has fewer members than the cluster has Nodes.
func (d diagnosis) stoppedServers(path cloud.PortPath) []cloud.Check {
	isMember, hasPod := sets.New[string](), sets.New[string]()
	for _, m := range path.Members {
		isMember.Insert(m.Name)
	}
	for _, endpoint := range d.Endpoints {
		hasPod.Insert(endpoint.Node)
	}
	var names []string
	for _, node := range d.Nodes.All {
		if node.Machine.Down() && node.Excluded == "" && !isMember.Has(node.Name) && (hasPod.Has(node.Name) || !d.followsPods(path)) {
			names = append(names, node.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []cloud.Check{cloud.Passed.Of("left out", "the cloud shows the server as stopped or deleted: %s", cloud.Summarize(names))}
}

// target checks the members' port. It fails for unhealthy members, unless another check explains them.
func (d diagnosis) target(path cloud.PortPath, explained bool) cloud.Check {
	name, number := "node port", int(path.Port.NodePort)
	fix := "check that kube-proxy runs there, that no firewall on the machines blocks the port, and that the pods answer the health check"
	if path.ToPods {
		name = "pod port"
		fix = "check that the pods listen on that port and answer the health check, and that the VPC routes to them"
		number = path.Port.TargetPort.IntValue()
		if len(path.Members) > 0 {
			number = int(path.Members[0].At.Port())
		}
	}
	if i := slices.IndexFunc(path.Members, func(m cloud.Member) bool { return int(m.At.Port()) != number }); i >= 0 && !path.ToPods {
		return cloud.Failed.Of(name, "the Service has %d, but the member %s does not use it", number, path.Members[i].At).
			FixedBy("the controller corrects that; see what holds it up above")
	}
	failing := failing(path)
	if len(failing) == 0 || explained {
		return cloud.Passed.Of(name, "%d", number)
	}
	verdict := cloud.Warned
	if len(failing) == len(path.Members) {
		verdict = cloud.Failed
	}
	if !slices.ContainsFunc(failing, func(name string) bool { node := d.Nodes.Named(name); return node == nil || node.Ready }) {
		return verdict.Of(name, "%d does not answer on Nodes that are not Ready: %s", number, cloud.Summarize(failing)).FixedBy("repair or delete those Nodes")
	}
	return verdict.Of(name, "%d does not answer on %s", number, cloud.Summarize(failing)).FixedBy("new members take a few probes to pass; otherwise %s", fix)
}

func (d diagnosis) endpoints(path cloud.PortPath) cloud.Check {
	const name = "endpoints"
	if d.EndpointsUnknown {
		return cloud.Skipped.Of(name, "EndpointSlices may not be read; see kubectl -n %s describe service %s", d.Service.Namespace, d.Service.Name)
	}
	// A dual-stack pod is two endpoints.
	pods := map[cloud.EndpointState]sets.Set[string]{}
	for _, endpoint := range d.Endpoints {
		if endpoint.Ports[path.Port.Name] == 0 {
			continue
		}
		if pods[endpoint.State] == nil {
			pods[endpoint.State] = sets.New[string]()
		}
		pods[endpoint.State].Insert(cmp.Or(endpoint.Pod, endpoint.Address.String()))
	}
	switch {
	case len(pods[cloud.EndpointReady]) > 0:
		return cloud.Passed.Of(name, "%d ready", len(pods[cloud.EndpointReady]))
	case len(pods[cloud.EndpointGated]) > 0:
		return cloud.Affected.Of(name, "none is ready, and %d wait for the load balancer's health check", len(pods[cloud.EndpointGated]))
	case len(pods) > 0:
		return cloud.Failed.Of(name, "the Service has pods, but none is ready").FixedBy("see kubectl -n %s describe pods", d.Service.Namespace)
	case len(d.Endpoints) > 0:
		return cloud.Failed.Of(name, "no pod has a port named %q", path.Port.TargetPort.String()).FixedBy("correct the Service's targetPort")
	case len(d.Service.Spec.Selector) == 0:
		return cloud.Failed.Of(name, "the Service has none, and no selector").FixedBy("give it a selector, or an EndpointSlice of your own")
	}
	return cloud.Failed.Of(name, "the Service has none").FixedBy("start its pods, or correct its selector (%s)", labels.FormatLabels(d.Service.Spec.Selector))
}
