package spec

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/setting"
)

// Probe is the health check of one port.
type Probe struct {
	// Type is TCP, HTTP, HTTPS or UDP.
	Type                    model.Protocol
	Delay, Timeout, Retries int
	// DefaultPace is set if no setting gives Delay or Retries.
	DefaultPace bool
	// Port is 0 to probe each member on its own port.
	Port        int
	Path, Codes string
	// Method is empty unless a setting names one.
	Method string
	// TypeInferred is set when Type is HTTP or HTTPS only because the listener is. An existing TCP check is then kept, since the workload
	// may not answer 200 on the path.
	TypeInferred bool
}

type probeOption struct {
	Probe
	Enable  *bool
	Target  string
	invalid bool
}

// HealthPath is where kube-proxy answers on a healthCheckNodePort.
const HealthPath = "/healthz"

const (
	groupProbe = "Health checks"

	defaultPath, defaultCodes = "/", "200"
)

var probePath = setting.Pattern("a path of up to 80 characters that starts with /", `/[!-~]{0,79}`)

func probeFields(more ...setting.Field[probeOption]) setting.Type[probeOption] {
	return setting.Object(append(more,
		setting.FieldOf("delay", setting.IntOrZero(1, 50), "Seconds between checks; the default is 5", func(o *probeOption) *int { return &o.Delay }),
		setting.FieldOf("timeout", setting.IntOrZero(1, 50),
			"Seconds to wait for an answer; the default is 3, or 10 with `kubernetes.io/elb.autocreate` or the class `union` or `performance`",
			func(o *probeOption) *int { return &o.Timeout }),
		setting.FieldOf("max_retries", setting.IntOrZero(1, 10), "Checks that a member must pass to get traffic; the default is 3",
			func(o *probeOption) *int { return &o.Retries }),
		setting.FieldOf("protocol", setting.Enum(model.TCP, model.HTTP, model.HTTPS, model.UDP), "UDP ports take only UDP",
			func(o *probeOption) *model.Protocol { return &o.Type }),
		setting.FieldOf("path", probePath, "The path of an HTTP check; the default is `/`",
			func(o *probeOption) *string { return &o.Path }),
		setting.FieldOf("expected_codes",
			setting.Pattern("a code, a list such as 200,202 or a range such as 200-204", `[2-5]\d\d(-[2-5]\d\d)?(,[2-5]\d\d(-[2-5]\d\d)?){0,4}`),
			"The status codes that pass an HTTP check, on dedicated load balancers; the default is 200",
			func(o *probeOption) *string { return &o.Codes }),
		setting.FieldOf("monitor_port", setting.IntOrZero(1, 65535), "The port to check; the default is the member's own",
			func(o *probeOption) *int { return &o.Port }),
		setting.FieldOf("enable", setting.Optional(setting.Bool), "Overrides `kubernetes.io/elb.health-check-flag`",
			func(o *probeOption) **bool { return &o.Enable }),
	)...)
}

var (
	probeFlag = declare(groupProbe, setting.OnOff.Or(false, "off"), setting.Info{
		Key: "kubernetes.io/elb.health-check-flag", Field: "loadBalancerOption.health-check-flag", Default: "on", Kinds: bothKinds,
		Doc: "Whether the load balancer checks the health of its members. If it does not, Hawser removes Nodes that are not Ready.",
	})
	probeAll = declare(groupProbe, probeFields(), setting.Info{
		Key: "kubernetes.io/elb.health-check-option", Field: "loadBalancerOption.health-check-option", Kinds: bothKinds,
		Doc: "The health check for all ports. Without `protocol`, TCP ports get a TCP check and UDP ports a UDP check. " +
			"Ports that are HTTP or HTTPS without `kubernetes.io/elb.protocol-port` get an HTTP check. " +
			"With `externalTrafficPolicy: Local`, the check of a TCP port goes to the `healthCheckNodePort`, " +
			"unless you set `protocol` or `monitor_port`.",
	})
	probeEntry = probeFields(
		setting.FieldOf("target_service_port", setting.Pattern("a port such as TCP:80", `(?i:TCP|UDP):\d{1,5}`), "The port of the Service; required",
			func(o *probeOption) *string { return &o.Target }),
	)
	probeEach = declare(groupProbe, setting.List(probeEntry), setting.Info{
		Key: "kubernetes.io/elb.health-check-options", Kinds: bothKinds,
		Doc: "A separate health check for each listed port. The other ports get the default check. " +
			"It cannot be combined with `kubernetes.io/elb.health-check-option`.",
	})
)

func (p *parser) probes() {
	flag, all := p.otcProbeFlag(probeFlag.Read(p.Reader)), probeAll.Read(p.Reader)
	each := p.probeEntries()
	if all.Annotated() && each.Given {
		p.Errorf(each.Key, each.Text, "contradicts %s; remove one of the two", all.Key)
	}
	byTarget, unmatched := p.probesByTarget(each)
	otc := p.otcProbe(all, each)
	var unlisted []*Probe
	for i := range p.spec.Ports {
		port := &p.spec.Ports[i]
		o, listed := byTarget[targetOf(*port)]
		if !listed {
			o = all.V
		}
		port.Frozen, port.ProbeAmbiguous = o.invalid, unmatched && !listed
		if o.Type != "" && (o.Type == model.UDP) != (port.Listener == model.UDP) {
			if listed {
				port.Frozen = true
				p.portErrorf(each.Key, each.Text, "port %s cannot be probed with %s; UDP ports take UDP, and TCP ports the rest", targetOf(*port), o.Type)
			}
			p.ignore(!listed && all.Annotated(), all.Key, all.Text,
				fmt.Sprintf("port %s cannot be probed with %s and gets its default probe", targetOf(*port), o.Type))
			o.Type, o.Port = "", 0
		}
		if ptr.Deref(o.Enable, flag.V) {
			port.Probe = p.probe(*port, otc.applyTo(p, o.Probe))
		}
		if listed {
			p.reportUnusedProbeFields(fmt.Sprintf("%s[%s]", each.Key, targetOf(*port)), o, []*Probe{port.Probe})
		} else {
			unlisted = append(unlisted, port.Probe)
		}
	}
	p.reportUnusedProbeFields(all.Key, annotatedOnly(probeAll, all), unlisted)
}

// probeEntries reads elb.health-check-options. If the JSON list is well formed, a bad entry affects only its own port.
func (p *parser) probeEntries() setting.Value[[]probeOption] {
	before := len(p.Findings)
	each := probeEach.Read(p.Reader)
	text := p.in.Service.Annotations[probeEach.Key]
	var entries []json.RawMessage
	if !each.Invalid || len(text) > setting.MaxValueSize || json.Unmarshal([]byte(text), &entries) != nil {
		return each
	}
	p.scopeToPort(before)
	each.Given = true
	for _, entry := range entries {
		o, ok := probeEntry.Parse(string(entry))
		o.invalid = !ok
		each.V = append(each.V, o)
	}
	return each
}

// probesByTarget indexes the entries by port. unmatched is set if an entry names no port of the Service.
func (p *parser) probesByTarget(each setting.Value[[]probeOption]) (byTarget map[string]probeOption, unmatched bool) {
	byTarget = map[string]probeOption{}
	for _, o := range each.V {
		target := strings.ToUpper(o.Target)
		_, twice := byTarget[target]
		switch {
		case target == "":
			unmatched = true
			p.portErrorf(each.Key, each.Text, "an entry has no target_service_port; add one such as TCP:80")
		case twice:
			o.invalid = true
			p.portErrorf(each.Key, each.Text, "names %s twice; keep one entry", target)
		case !slices.ContainsFunc(p.spec.Ports, func(port Port) bool { return targetOf(port) == target }):
			unmatched = true
			p.portErrorf(each.Key, each.Text, "the Service has no port %s; use the protocol and number in spec.ports", target)
		}
		byTarget[target] = o
	}
	return byTarget, unmatched
}

// reportUnusedProbeFields warns about fields that no probe uses. A disabled probe is nil.
func (p *parser) reportUnusedProbeFields(key string, asked probeOption, probes []*Probe) {
	probes = slices.DeleteFunc(probes, func(probe *Probe) bool { return probe == nil })
	if len(probes) == 0 {
		p.ignore(asked.Probe != Probe{} && asked.Enable == nil, key, "", "health checks are off; set "+probeFlag.Key+": on")
		return
	}
	const why = `it needs "protocol": "HTTP" or "HTTPS"`
	hasPath := slices.ContainsFunc(probes, func(probe *Probe) bool { return probe.Path == asked.Path })
	hasCodes := slices.ContainsFunc(probes, func(probe *Probe) bool { return probe.Codes == asked.Codes })
	p.ignore(!hasPath && cmp.Or(asked.Path, defaultPath) != defaultPath, key+".path", asked.Path, why)
	p.ignore(!hasCodes && cmp.Or(asked.Codes, defaultCodes) != defaultCodes, key+".expected_codes", asked.Codes, why)
}

func targetOf(port Port) string { return fmt.Sprintf("%s:%d", port.Protocol, port.Port) }

// probe fills in the defaults.
func (p *parser) probe(port Port, probe Probe) *Probe {
	timeout := 3
	if p.spec.CCE {
		timeout = 10
	}
	probe.DefaultPace = probe.Delay == 0 && probe.Retries == 0
	probe.Delay, probe.Timeout, probe.Retries = cmp.Or(probe.Delay, 5), cmp.Or(probe.Timeout, timeout), cmp.Or(probe.Retries, 3)
	mode, service := p.spec.Members.Mode, p.in.Service.Spec
	nodePorts := mode == backends.AllNodes || mode == backends.PodHosts
	switch {
	case port.Listener == model.UDP:
		// The cloud probes a UDP pool only with UDP. Under the policy Local its members are the pods' nodes anyway.
		probe.Type = model.UDP
	case p.probePort != nil && probe.Port == 0:
		probe.Type, probe.Port = cmp.Or(probe.Type, model.TCP), int(p.probePort.NodePort)
		if !nodePorts {
			probe.Port = p.probePort.TargetPort.IntValue()
		}
	case probe.Type != "":
	case nodePorts && service.HealthCheckNodePort != 0 && probe.Port == 0:
		probe.Type, probe.Port, probe.Path, probe.Codes = model.HTTP, int(service.HealthCheckNodePort), HealthPath, ""
	case port.Listener.IsHTTP() && !p.perPort:
		probe.Type, probe.TypeInferred = model.HTTP, probe.Path == ""
	default:
		probe.Type = model.TCP
	}
	if probe.Type == model.HTTP && probe.Port == 0 && p.spec.EncryptsBackends(port) {
		// The members speak only TLS on their own port.
		probe.Type = model.HTTPS
	}
	if probe.Type.IsHTTP() {
		probe.Path, probe.Codes = cmp.Or(probe.Path, defaultPath), cmp.Or(probe.Codes, defaultCodes)
	} else {
		probe.Path, probe.Codes, probe.Method = "", "", ""
	}
	return &probe
}
