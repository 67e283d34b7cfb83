package spec

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/setting"
)

// Spec is what a Service asks for. An invalid setting holds its default, so that members are still updated and deletion still works.
type Spec struct {
	Class setting.Value[Class]
	// CCE is set for Services annotated for CCE, Huawei's managed Kubernetes. Their status and probe defaults differ.
	CCE       bool
	Balancer  Balancer
	Address   Address
	Access    Access
	Ports     []Port
	Listeners Listeners
	Members   Members
	// Gateway is the NAT gateway of class dnat.
	Gateway             setting.Value[string]
	ManageSecurityGroup setting.Value[bool]
	// AutomaticRules is set if no setting turns security group rules on or off. RulesDisabled is set if the ConfigMap forbids them.
	AutomaticRules, RulesDisabled bool
	// NoNewPorts is set by the provider if the security group is full.
	NoNewPorts bool
	Paused     setting.Value[bool]
	Transfer   setting.Transfer
	// Trusted is set if the namespace may use existing resources.
	Trusted bool
	// Restricted holds the existing resources that the Service names but its namespace may not use. They are not in Findings,
	// because one that is already in use may stay.
	Restricted []Reference
	// Invalid is set if an error concerns the whole Service, not just some ports.
	Invalid bool
	// AccessInvalid is set if such an error may concern access control or encryption.
	AccessInvalid bool

	Findings  []setting.Finding
	Effective []setting.Effective
}

// Input is what a Spec is read from.
type Input struct {
	Service     *corev1.Service
	ClusterName string
	// Defaults may be nil.
	Defaults *setting.Defaults
	// Config holds the cloud-config's defaults, which the ConfigMap overrides.
	Config config.LoadBalancer
}

type parser struct {
	*setting.Reader
	in        Input
	spec      *Spec
	auto      setting.Value[autocreate]
	probePort *corev1.ServicePort
	// perPort is set if elb.protocol-port is given.
	perPort bool
	// portFindings are errors that affect only one port.
	portFindings []setting.Finding
}

// Parse reads a Service and reports all of its problems at once.
func Parse(in Input) *Spec {
	p := &parser{Reader: Table.Reader(in.Service.Annotations, in.Defaults), in: in, spec: &Spec{}}
	unknown := slices.DeleteFunc(slices.Clone(p.Findings), func(f setting.Finding) bool { return f.Severity != setting.Error })
	p.class()
	p.balancer()
	p.otcBalancer()
	p.address()
	p.keepIfMisspelt(unknown)
	beforeAccess := len(p.Findings)
	p.access()
	p.listeners()
	p.spec.AccessInvalid = len(unknown) > 0 || setting.HasError(p.Findings[beforeAccess:])
	p.internal()
	p.securityGroup()
	p.members()
	p.probes()
	p.stickiness()
	p.gateway()
	p.control()
	findings := p.Finish()
	p.spec.Invalid = setting.HasError(findings)
	p.spec.Findings, p.spec.Effective = slices.Concat(findings, p.portFindings), p.Effective
	return p.spec
}

// keepIfMisspelt keeps the EIP or the load balancer if an unknown key may have asked for that. Deleting cannot be undone.
func (p *parser) keepIfMisspelt(unknown []setting.Finding) {
	for _, f := range unknown {
		mentions := func(word string) bool { return strings.Contains(strings.ToLower(f.Key), word) }
		if slices.ContainsFunc(keepWords, mentions) {
			p.spec.Address.KeepEIP = true
			p.spec.Balancer.Retain = p.spec.Balancer.Retain || !mentions("ip") && !mentions("address")
		}
	}
}

// scopeToPort moves Findings[from:] to portFindings.
func (p *parser) scopeToPort(from int) {
	p.portFindings = append(p.portFindings, p.Findings[from:]...)
	p.Findings = p.Findings[:from]
}

func (p *parser) portErrorf(key, value, format string, args ...any) {
	p.Errorf(key, value, format, args...)
	p.scopeToPort(len(p.Findings) - 1)
}

// Has reports whether any port's listener passes the test.
func (s *Spec) Has(test func(model.Protocol) bool) bool {
	return slices.ContainsFunc(s.Ports, func(p Port) bool { return test(p.Listener) })
}

func (s *Spec) uses(protocol model.Protocol) bool {
	return s.Has(func(l model.Protocol) bool { return l == protocol })
}

func (s *Spec) all(test func(model.Protocol) bool) bool {
	return !s.Has(func(l model.Protocol) bool { return !test(l) })
}

func (p *parser) ignore(when bool, key, value, why string) {
	if when {
		p.Warnf(key, value, "ignored: %s", why)
	}
}

func warnIfOn(p *parser, useless bool, why string, v setting.Value[bool]) bool {
	return setting.WarnIfUnused(p.Reader, useless && v.V, why, v)
}

// field presents one field of a JSON annotation as a setting of its own.
func field[O, T any](object setting.Value[O], name string, value T) setting.Value[T] {
	if reflect.ValueOf(value).IsZero() {
		return setting.Value[T]{Source: setting.Builtin}
	}
	return setting.Value[T]{V: value, Source: object.Source, Key: object.Key + "." + name, Text: fmt.Sprint(value), Given: true, Change: object.Change}
}

// either picks between two annotations for one setting. If same is nil the second wins; otherwise they must agree.
func either[T any](p *parser, first, second setting.Value[T], same func(a, b T) bool) setting.Value[T] {
	if !second.Given {
		return first
	}
	switch {
	case !first.Annotated():
	case same == nil:
		p.ignore(first.Text != second.Text, first.Key, first.Text, second.Key+" takes its place")
	case !same(first.V, second.V):
		p.Errorf(second.Key, second.Text, "contradicts %s=%q; remove one of the two", first.Key, first.Text)
	}
	return second
}

// annotatedOnly returns the value without the ConfigMap's defaults.
func annotatedOnly[T any](s *setting.Setting[T], v setting.Value[T]) (own T) {
	if !v.Annotated() {
		return own
	}
	return s.Read(Table.Reader(map[string]string{v.Key: v.Text}, nil)).V
}
