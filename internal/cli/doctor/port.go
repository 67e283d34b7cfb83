package doctor

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"hawser.io/hawser/internal/cloud"
)

// port follows a port's traffic from the listener to the pods. Members that fail their health check are
// only the symptom, so the verdict goes to the link behind them that explains it.
func (e examination) port(way cloud.PortPath, missing cloud.Verdict) cloud.Check {
	id := cloud.PortOf(way.Port)
	name := fmt.Sprintf("port %s %d", id.Protocol, id.Number)
	var conflicts, empty []cloud.Check
	for _, p := range e.plan.Problems {
		switch {
		case p.Port != id:
		case p.Reason == cloud.ReasonNoBackends:
			empty = append(empty, checkOf("members", p))
		case p.Reason == cloud.ReasonUnusable && (way.Access.Verdict == cloud.Failed || way.Firewall.Verdict == cloud.Failed):
			// The plan has found the rule missing too, and a cause is named once.
			conflicts = append(conflicts, cloud.Affected.Of("listener", "%s", p.Message))
		default:
			conflicts = append(conflicts, checkOf("listener", p))
		}
	}
	endpoints := e.endpoints(way)
	if endpoints.Verdict == cloud.Failed && (way.ToPods || e.Service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal) {
		// The members follow the pods.
		for i := range empty {
			empty[i].Verdict = cloud.Affected
		}
	}
	if way.Listener == "" {
		if len(conflicts) == 0 {
			conflicts = []cloud.Check{missing.Of("listener", "none yet")}
		}
		return group(name, "", slices.Concat(conflicts, empty))
	}
	members := empty
	if len(members) == 0 {
		members = append([]cloud.Check{checkMembers(way, missing)}, e.stoppedServers(way)...)
	}
	explained := endpoints.Verdict == cloud.Failed || way.Firewall.Verdict == cloud.Failed
	return group(name, "", slices.Concat(
		conflicts, []cloud.Check{cloud.Passed.Of("listener", "%s", way.Listener), way.Access},
		members, []cloud.Check{way.Firewall, e.target(way, explained), endpoints},
	))
}

func failing(way cloud.PortPath) (names []string) {
	for _, m := range way.Members {
		if m.Failing && way.Probe != "" {
			names = append(names, m.Name)
		}
	}
	slices.Sort(names)
	return names
}

func checkMembers(way cloud.PortPath, missing cloud.Verdict) cloud.Check {
	const name = "members"
	switch failing := failing(way); {
	case len(way.Members) == 0:
		return missing.Of(name, "none yet")
	case way.Probe == "":
		return cloud.Passed.Of(name, "%d, without a health check", len(way.Members))
	case len(failing) > 0:
		return cloud.Affected.Of(name, "%d of %d fail the health check (%s): %s", len(failing), len(way.Members), way.Probe, cloud.Summarize(failing))
	}
	return cloud.Passed.Of(name, "%d, and none fails the health check (%s)", len(way.Members), way.Probe)
}

// stoppedServers explains a port that has fewer members than the cluster has Nodes.
func (e examination) stoppedServers(way cloud.PortPath) []cloud.Check {
	isMember, hasPod := map[string]bool{}, map[string]bool{}
	for _, m := range way.Members {
		isMember[m.Name] = true
	}
	for _, endpoint := range e.Endpoints {
		hasPod[endpoint.Node] = true
	}
	followsPods := way.ToPods || e.Service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
	var names []string
	for _, node := range e.Nodes.All {
		if node.Machine.Down() && node.Excluded == "" && !isMember[node.Name] && (hasPod[node.Name] || !followsPods) {
			names = append(names, node.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []cloud.Check{cloud.Passed.Of("left out", "the cloud shows the server as stopped or deleted: %s", cloud.Summarize(names))}
}

// target is the port on which the members are reached. It takes the blame that no other link does.
func (e examination) target(way cloud.PortPath, explained bool) cloud.Check {
	name, number := "node port", int(way.Port.NodePort)
	fix := "check that kube-proxy runs there, that no firewall on the machines blocks the port, and that the pods answer the health check"
	if way.ToPods {
		name, fix = "pod port", "check that the pods listen on that port and answer the health check, and that the VPC routes to them"
		if number = way.Port.TargetPort.IntValue(); len(way.Members) > 0 {
			number = int(way.Members[0].At.Port())
		}
	}
	if i := slices.IndexFunc(way.Members, func(m cloud.Member) bool { return int(m.At.Port()) != number }); i >= 0 && !way.ToPods {
		return cloud.Failed.Of(name, "the Service has %d, but the member %s does not use it", number, way.Members[i].At).FixedBy("the controller corrects that; see what holds it up above")
	}
	failing, verdict := failing(way), cloud.Warned
	if len(failing) == 0 || explained {
		return cloud.Passed.Of(name, "%d", number)
	}
	if len(failing) == len(way.Members) {
		verdict = cloud.Failed
	}
	if !slices.ContainsFunc(failing, func(name string) bool { node := e.Nodes.Named(name); return node == nil || node.Ready }) {
		return verdict.Of(name, "%d does not answer on Nodes that are not Ready: %s", number, cloud.Summarize(failing)).FixedBy("repair or delete those Nodes")
	}
	return verdict.Of(name, "%d does not answer on %s", number, cloud.Summarize(failing)).FixedBy("new members take a few probes to pass; otherwise %s", fix)
}

func (e examination) endpoints(way cloud.PortPath) cloud.Check {
	const name = "endpoints"
	if e.EndpointsUnknown {
		return cloud.Skipped.Of(name, "EndpointSlices may not be read; see kubectl -n %s describe service %s", e.Service.Namespace, e.Service.Name)
	}
	// A dual-stack pod is two endpoints.
	pods := map[cloud.EndpointState]map[string]bool{}
	for _, endpoint := range e.Endpoints {
		if endpoint.Ports[way.Port.Name] == 0 {
			continue
		}
		if pods[endpoint.State] == nil {
			pods[endpoint.State] = map[string]bool{}
		}
		pods[endpoint.State][cmp.Or(endpoint.Pod, endpoint.Address.String())] = true
	}
	switch {
	case len(pods[cloud.EndpointReady]) > 0:
		return cloud.Passed.Of(name, "%d ready", len(pods[cloud.EndpointReady]))
	case len(pods[cloud.EndpointGated]) > 0:
		return cloud.Affected.Of(name, "none is ready, and %d wait for the load balancer's health check", len(pods[cloud.EndpointGated]))
	case len(pods) > 0:
		return cloud.Failed.Of(name, "the Service has pods, but none is ready").FixedBy("see kubectl -n %s describe pods", e.Service.Namespace)
	case len(e.Endpoints) > 0:
		return cloud.Failed.Of(name, "no pod has a port named %q", way.Port.TargetPort.String()).FixedBy("correct the Service's targetPort")
	}
	return cloud.Failed.Of(name, "the Service has none").FixedBy("start its pods, or correct its selector (%s)", labels.FormatLabels(e.Service.Spec.Selector))
}
