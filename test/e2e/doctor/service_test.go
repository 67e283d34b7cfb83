package doctor

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"hawser.io/hawser/sandbox"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/traffic"
)

var serviceFaults = []fault{
	{"blocked probe", func(t *testing.T, a *harness.App) {
		a.Deploy(1)
		nodePort := a.Expose().Spec.Ports[0].NodePort
		a.Ready(80)
		defer deny(t, a, nodePort)()
		diagnoses(t, a.Cluster, nil, cause{"security groups", fmt.Sprintf("block TCP %d from 10.0.1.0/24 on 3 of 3 members", nodePort)})
	}},
	{"blocked DNAT target", func(t *testing.T, a *harness.App) {
		gateway, err := a.Cloud.AddNATGateway("gateway", "")
		require.NoError(t, err)
		eip, err := a.Cloud.AddEIP(sim.EIPSpec{})
		require.NoError(t, err)
		a.Deploy(1)
		s := a.Expose(harness.Annotate("elb.class", "dnat", "natgateway.id", gateway.ID), func(s *corev1.Service) { s.Spec.LoadBalancerIP = eip.Address.String() })
		require.Contains(t, findsNothing(t, a.Cluster, "-n", a.Namespace, harness.Name), "listener: DNAT rule")
		defer deny(t, a, s.Spec.Ports[0].NodePort)()
		diagnoses(t, a.Cluster, nil, cause{"security groups", "from 0.0.0.0/0 on 1 of 1 members"})
	}},
	{"excluded nodes", excludedNodes},
	{"port clash", func(t *testing.T, a *harness.App) {
		a.Deploy(1)
		a.Expose()
		at := a.Ready(80)
		id := a.Cloud.State().LoadBalancer(at.Addr().String()).ID
		a.Expose(harness.Annotate("elb.id", id), func(s *corev1.Service) { s.Name = "second" })
		diagnoses(t, a.Cluster, nil, cause{"listener", "is held by the Service " + a.Namespace + "/web"})
		a.Run(t, "-n", a.Namespace, "delete", "service", "second")
	}},
	{"no ready pods", func(t *testing.T, a *harness.App) {
		a.Expose()
		diagnoses(t, a.Cluster, nil, cause{"endpoints", "correct its selector"})
		a.Deploy(1, func(d *appsv1.Deployment) {
			d.Spec.Template.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "example.com/never"}}
		})
		diagnoses(t, a.Cluster, nil, cause{"endpoints", "has pods, but none is ready"})
	}},
	{"wrong target port", func(t *testing.T, a *harness.App) {
		a.Deploy(1)
		a.Expose(func(s *corev1.Service) { s.Spec.Ports[0].TargetPort = intstr.FromString("htpp") })
		diagnoses(t, a.Cluster, nil, cause{"endpoints", `no pod has a port named "htpp"`})
	}},
	{"wrong probe port", func(t *testing.T, a *harness.App) {
		a.Deploy(1)
		a.Expose(harness.Annotate("elb.health-check-option", `{"monitor_port":1234}`))
		diagnoses(t, a.Cluster, nil, cause{"node port", "answer the health check"})
	}},
	{"a Secret that only the operator may read", func(t *testing.T, a *harness.App) {
		a.Run(t, "patch", "clusterrole", sandbox.ControllerRole,
			"--type=json", `-p=[{"op":"test","path":"/rules/0/resources/4","value":"secrets"},{"op":"remove","path":"/rules/0/resources/4"}]`)
		certificate := traffic.NewCertificate(t, "shop.example")
		a.Run(t, "-n", a.Namespace, "create", "secret", "generic", "tls", "--type=kubernetes.io/tls",
			"--from-literal=tls.crt="+string(certificate.Chain), "--from-literal=tls.key="+string(certificate.Key))
		a.Expose(harness.Annotate("hawser.io/tls-secret", "tls"))
		diagnoses(t, a.Cluster, []string{"--kubeconfig", a.Kubeconfig}, cause{"InvalidSetting", "the controller may not read it"})
	}},
	{"bad annotation", func(t *testing.T, a *harness.App) {
		a.Expose(harness.Annotate("elb.lb-algorithm", "fastest"))
		diagnoses(t, a.Cluster, nil, cause{"InvalidSetting", `elb.lb-algorithm="fastest"`})
	}},
}

// deny adds a rule to the nodes' group.
func deny(t *testing.T, a *harness.App, port int32) (undo func()) {
	const rules = "/v3/{p}/vpc/security-group-rules"
	var reply struct {
		Rule struct{ ID string } `json:"security_group_rule"`
	}
	require.NoError(t, a.Cloud.Console(http.MethodPost, "vpc", rules, fmt.Sprintf(
		`{"security_group_rule":{"security_group_id":%q,"direction":"ingress","protocol":"tcp","multiport":"%d","action":"deny"}}`, a.Cloud.DefaultSecurityGroupID(), port), &reply))
	return func() {
		require.NoError(t, a.Cloud.Console(http.MethodDelete, "vpc", rules+"/"+reply.Rule.ID, nil, nil))
	}
}

func excludedNodes(t *testing.T, a *harness.App) {
	a.Run(t, "label", "nodes", "--all", corev1.LabelNodeExcludeBalancers+"=")
	a.Deploy(1)
	a.Expose()
	diagnoses(t, a.Cluster, nil, cause{"members", "3 of 3 carry the label"})
	a.Run(t, "label", "nodes", "--all", corev1.LabelNodeExcludeBalancers+"-")
	findsNothing(t, a.Cluster)
}
