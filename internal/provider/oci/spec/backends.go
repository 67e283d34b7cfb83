package spec

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/setting"
)

// Backends holds the settings of the backend sets.
type Backends struct {
	Policy   string
	Selector setting.Value[labels.Selector]
	Limit    int
	// Unsure is set when a setting that chooses the nodes is invalid.
	Unsure bool
	// Local is the traffic policy. ProbeFindsPods is set if the probe then fails on nodes without a pod.
	Local, ProbeFindsPods bool
	PreserveSource        bool
	probe                 api.Probe
}

const (
	groupBackends = "Backends"
	groupProbe    = "Health checks"
	kubeProxyPort = 10256
	ownPort       = "node-port"
)

var (
	policy = twin[string]{
		setting.Declare(Table, setting.Enum("ROUND_ROBIN", "LEAST_CONNECTIONS", "IP_HASH"), setting.Info{
			Group: groupBackends, Key: oracle + "loadbalancer-policy", Kinds: onLB, Default: "ROUND_ROBIN",
			Doc: "How connections are spread. `spec.sessionAffinity: ClientIP` makes the default `IP_HASH`.",
		}),
		setting.Declare(Table, setting.Enum("FIVE_TUPLE", "THREE_TUPLE", "TWO_TUPLE"), setting.Info{
			Group: groupBackends, Key: nlb + "backend-policy", Kinds: onNLB, Default: "FIVE_TUPLE",
			Doc: "What decides a flow's backend. `spec.sessionAffinity: ClientIP` makes the default `TWO_TUPLE`.",
		}),
	}
	nodeSelector = declareTwin(setting.Scalar("a label selector, such as pool=edge", func(text string) (labels.Selector, bool) {
		selector, err := labels.Parse(text)
		return selector, err == nil
	}), oracle+"node-label-selector", nlb+"node-label-selector", setting.Info{
		Group: groupBackends, Doc: "Only these nodes are backends. If none matches, the backend sets are emptied.",
	})
	backendLimit = setting.Declare(Table, setting.Int(1, 512), setting.Info{
		Group: groupBackends, Key: own + "max-backends", Default: "100",
		Doc: "Under `externalTrafficPolicy: Cluster`, the most backends of each port. Past it, a stable subset spread over the zones is used. The cloud's limits can lower it.",
	})
	preserveSource = setting.Declare(Table, boolean(), setting.Info{
		Group: groupBackends, Key: nlb + "is-preserve-source", Kinds: onNLB,
		Doc: "Whether pods see the client's address. It needs `externalTrafficPolicy: Local`, and is then on unless set to false. As with Oracle's controller, the type must be written `nlb` in lower case.",
	})

	probeRetries = declareTwin(setting.Int(1, 100), lb+"health-check-retries", nlb+"health-check-retries", setting.Info{
		Group: groupProbe, Default: "3", Doc: "Probes in a row that change a backend's health.",
	})
	probeTimeout = declareTwin(setting.Int(1, 600_000), lb+"health-check-timeout", nlb+"health-check-timeout", setting.Info{
		Group: groupProbe, Default: "3000", Doc: "Milliseconds to wait for an answer.",
	})
	probeInterval = twin[int]{declareInterval(lb, onLB, 1000), declareInterval(nlb, onNLB, 10_000)}
	probeProtocol = setting.Declare(Table, setting.Enum(HTTP, TCP, "HTTPS"), setting.Info{
		Group: groupProbe, Key: own + "health-check-protocol", Default: HTTP, Doc: "`HTTP` expects the status 200, and `TCP` only a connection. `HTTPS` is for an NLB.",
	})
	probePort = setting.Declare(Table, setting.Scalar("a port number, or "+ownPort, func(text string) (int, bool) {
		n, err := strconv.ParseUint(text, 10, 16)
		return int(n), err == nil && n > 0 || strings.EqualFold(text, ownPort)
	}).Shaped(`\d{1,5}|(?i:`+ownPort+`)`), setting.Info{
		Group: groupProbe, Key: own + "health-check-port",
		Doc: "The port to probe on each node; `" + ownPort + "` is each Service port's own. Without it, kube-proxy's 10256, or under `Local` the `healthCheckNodePort`.",
	})
	probePath = setting.Declare(Table, setting.Pattern("a path that begins with /", `/[[:graph:]]{0,254}`), setting.Info{
		Group: groupProbe, Key: own + "health-check-path", Default: "/healthz", Doc: "What an HTTP or HTTPS probe asks for.",
	})
)

func declareInterval(prefix, kind string, least int) *setting.Setting[int] {
	return setting.Declare(Table, setting.Int(least, 1_800_000), setting.Info{
		Group: groupProbe, Key: prefix + "health-check-interval", Kinds: kind, Default: "10000", Doc: "Milliseconds between probes.",
	})
}

func (p *parser) backends() {
	service, chosen, limit := p.service.Spec, policy.read(p), backendLimit.Read(p.Reader)
	b := Backends{
		Policy: chosen.V, Selector: nodeSelector.read(p), Limit: limit.V,
		Local: service.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal,
	}
	b.Unsure = b.Selector.Invalid || limit.Invalid
	if service.SessionAffinity == corev1.ServiceAffinityClientIP && !chosen.Given {
		b.Policy = map[api.Kind]string{api.LB: "IP_HASH", api.NLB: "TWO_TUPLE"}[p.spec.Kind]
	}
	b.PreserveSource = p.preservesSource(b.Local)
	p.spec.Backends = b
	p.probe()
}

func (p *parser) preservesSource(local bool) bool {
	preserve, kind := only(p, api.NLB, preserveSource), p.spec.Balancer.Type
	wanted := p.spec.Kind == api.NLB && (preserve.V || local && !preserve.Given)
	switch {
	case wanted && kind.Annotated() && kind.V == api.NLB && kind.Text != string(api.NLB):
		// Oracle's controller minds the letter case here, so the nodes' rules may admit only the balancer.
		p.Warnf(kind.Key, kind.Text, "in this spelling pods do not see the client's address, as under Oracle's controller; "+
			"write nlb once the nodes admit the clients, or set %s to false", preserveSource.Key)
		return false
	case wanted && !local:
		p.Errorf(preserve.Key, preserve.Text, "kube-proxy would hide the client's address again; set externalTrafficPolicy: Local, or remove this")
	}
	return wanted && local
}

func (p *parser) probe() {
	b, protocol, port := &p.spec.Backends, probeProtocol.Read(p.Reader), probePort.Read(p.Reader)
	b.probe = api.Probe{
		Protocol: protocol.V, Port: kubeProxyPort, Retries: probeRetries.read(p).V, Timeout: probeTimeout.read(p).V, Interval: probeInterval.read(p).V,
		PlainText: p.spec.Kind == api.LB && p.service.Annotations[backSecret.Key] != "",
	}
	if path := setting.Unless(p.Reader, protocol.V == TCP, "a TCP probe has no path", probePath.Read(p.Reader)); protocol.V != TCP {
		b.probe.Path, b.probe.Status = path, http.StatusOK
	}
	switch {
	case port.Given:
		b.probe.Port = port.V
	case b.Local:
		b.probe.Port = int(p.service.Spec.HealthCheckNodePort)
	}
	// Without a pod, kube-proxy drops what comes to the node port, and answers 503 on the health check's.
	b.ProbeFindsPods = port.Given && port.V == 0 || !port.Given && protocol.V == HTTP
	if protocol.V == "HTTPS" && p.spec.Kind == api.LB {
		p.Errorf(protocol.Key, protocol.Text, "a load balancer probes with HTTP or TCP; use one of those")
	}
	for _, each := range p.spec.Ports {
		if port.Given && port.V == 0 && each.Transport == UDP {
			p.Errorf(port.Key, port.Text, "nothing answers a probe on the node port of %s; name a TCP port, or remove this", each)
		}
	}
}

// ProbeOf returns the health check of a port's backends.
func (b Backends) ProbeOf(port Port) api.Probe {
	b.probe.Port = cmp.Or(b.probe.Port, int(port.NodePort))
	return b.probe
}
