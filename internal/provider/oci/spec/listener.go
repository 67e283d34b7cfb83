package spec

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/setting"
)

// The protocols of listeners.
const (
	TCP  = "TCP"
	UDP  = "UDP"
	Both = "TCP_AND_UDP"
	HTTP = "HTTP"
	GRPC = "GRPC"
)

// Port is one port number of the Service. An NLB serves TCP and UDP on it with one listener.
type Port struct {
	// ServicePort is the first of Entries.
	corev1.ServicePort
	Entries []corev1.ServicePort
	// Transport is TCP, UDP or Both, and Listener that or, on an LB, HTTP or GRPC.
	Transport, Listener string
	TLS                 bool
}

func (p Port) String() string { return fmt.Sprintf("%s:%d", p.Transport, p.Port) }

// Listeners holds what applies to all ports.
type Listeners struct {
	// IdleSeconds and ProxyVersion are 0 unless given.
	IdleSeconds, ProxyVersion int
	Front, Back               TLS
	// RuleSets is nil while they are not Hawser's to manage.
	RuleSets map[string]api.RuleSet
}

// TLS is for one side of an LB.
type TLS struct {
	// Secret is nil without TLS.
	Secret      *Secret
	CipherSuite string
	Protocols   []string
}

// Secret is a Secret that an annotation names.
type Secret struct {
	Key, Text       string
	Namespace, Name string
	// Barred is set for a Secret of another namespace that does not share it.
	Barred bool
}

// Ref is the name under which the snapshot holds the Secret.
func (s Secret) Ref() string { return s.Namespace + "/" + s.Name }

// MaxListeners is the cloud's limit on the listeners of a balancer, and on its backend sets.
func MaxListeners(kind api.Kind) int { return map[api.Kind]int{api.LB: 16, api.NLB: 50}[kind] }

const (
	groupListeners = "Listeners"
	groupTLS       = "TLS"
	grpcSuite      = "oci-default-http2-ssl-cipher-suite-v1"
)

var (
	secretName = setting.Pattern("a Secret, as NAME or NAMESPACE/NAME", `([a-z0-9-]{1,63}/)?[a-z0-9][a-z0-9.-]{0,252}`)
	tlsOptions = setting.Object(
		setting.FieldOf("CipherSuiteName", setting.Pattern("the name of a cipher suite", `[\w.-]{1,255}`), "One of Oracle's, or one that you added to the LB", func(t *TLS) *string { return &t.CipherSuite }),
		setting.FieldOf("Protocols", setting.List(setting.Enum("TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3")), "The versions to offer", func(t *TLS) *[]string { return &t.Protocols }),
	)
	childName = regexp.MustCompile(`^[\w-]{1,255}$`)

	listenerProtocol = setting.Declare(Table, setting.Enum(TCP, HTTP, GRPC), setting.Info{
		Group: groupListeners, Key: lb + "backend-protocol", Kinds: onLB, Default: TCP,
		Doc: "The protocol of every listener, in spite of the name. `GRPC` needs TLS on every port.",
	})
	idleTimeout = setting.Declare(Table, setting.Int(1, 7200), setting.Info{
		Group: groupListeners, Key: lb + "connection-idle-timeout", Kinds: onLB,
		Doc: "Seconds. Without it, a listener keeps what it has; the cloud begins with 300 for TCP and 60 for HTTP.",
	})
	proxyVersion = setting.Declare(Table, setting.Int(1, 2), setting.Info{
		Group: groupListeners, Key: lb + "connection-proxy-protocol-version", Kinds: onLB, Doc: "Tell backends the client's address with this version of the proxy protocol.",
	})
	// Oracle's controller leaves it off for 1 or yes, and backends that do not expect the header fail on it.
	proxyV2 = setting.Declare(Table, setting.Choices([]setting.Choice[bool]{{Text: "true", Value: true}, {Text: "false"}}...).Or(false, "false"), setting.Info{
		Group: groupListeners, Key: nlb + "is-ppv2-enabled", Kinds: onNLB, Default: "false", Doc: "Tell backends the client's address with version 2 of the proxy protocol.",
	})
	ruleSets = setting.Declare(Table, setting.Document[map[string]api.RuleSet](`an object of rule sets, such as {"name":{"items":[...]}}`), setting.Info{
		Group: groupListeners, Key: oracle + "oci-load-balancer-rule-sets", Kinds: onLB,
		Doc: "Rule sets for all listeners, in the form of Oracle's API. With it, the LB's other rule sets are deleted, and an empty value deletes all. Without it, Hawser leaves rule sets alone.",
	})
	tlsPorts = setting.Declare(Table, setting.List(setting.Int(1, 65535)), setting.Info{
		Group: groupTLS, Key: lb + "ssl-ports", Kinds: onLB, Guards: true, Doc: "The ports to which the two Secrets apply. Without it there is no TLS.",
	})
	frontSecret = setting.Declare(Table, secretName, setting.Info{
		Group: groupTLS, Key: lb + "tls-secret", Kinds: onLB, Guards: true,
		Doc: "The certificate that clients see: `tls.crt`, `tls.key`, and optionally `ca.crt` and `passphrase`. Another namespace must be in the cloud-config's `sharedSecretNamespaces`.",
	})
	backSecret = setting.Declare(Table, secretName, setting.Info{
		Group: groupTLS, Key: lb + "tls-backendset-secret", Kinds: onLB, Guards: true, Doc: "Speak TLS to the backends, with this bundle. They are not verified, and health checks stay plain.",
	})
	frontOptions = setting.Declare(Table, tlsOptions, setting.Info{
		Group: groupTLS, Key: oracle + "oci-load-balancer-listener-ssl-config", Kinds: onLB, Doc: "TLS towards clients. What it leaves out stays as it is.",
	})
	backOptions = setting.Declare(Table, tlsOptions, setting.Info{
		Group: groupTLS, Key: oracle + "oci-load-balancer-backendset-ssl-config", Kinds: onLB, Doc: "TLS towards backends. What it leaves out stays as it is.",
	})
)

func (p *parser) ports() {
	s, allocates := p.spec, ptr.Deref(p.service.Spec.AllocateLoadBalancerNodePorts, true)
	for _, entry := range p.service.Spec.Ports {
		entry.Protocol = cmp.Or(entry.Protocol, corev1.ProtocolTCP)
		port := Port{ServicePort: entry, Entries: []corev1.ServicePort{entry}, Transport: string(entry.Protocol), Listener: string(entry.Protocol)}
		i := slices.IndexFunc(s.Ports, func(other Port) bool { return other.Port == entry.Port })
		switch {
		case port.Transport != TCP && port.Transport != UDP:
			p.Errorf("spec.ports", port.String(), "the cloud carries only TCP and UDP; remove the port")
		case port.Transport == UDP && s.Kind == api.LB:
			p.Errorf("spec.ports", port.String(), "a load balancer carries no UDP; remove the port, or create the Service with %s: nlb", kindOf.Key)
		case entry.NodePort == 0 && !allocates:
			p.Errorf("spec.allocateLoadBalancerNodePorts", "false", "port %s needs a node port, since the backends are nodes; remove this, or give it one", port)
		case i < 0:
			s.Ports = append(s.Ports, port)
		case s.Ports[i].NodePort != entry.NodePort:
			p.Errorf("spec.ports", port.String(), "one listener serves TCP and UDP on a port, and has one node port; give both the nodePort %d", s.Ports[i].NodePort)
		default:
			s.Ports[i].Entries, s.Ports[i].Transport, s.Ports[i].Listener = append(s.Ports[i].Entries, entry), Both, Both
		}
	}
	needed := len(s.Ports)
	if s.Kind == api.NLB && s.Address.IPv4 && s.Address.IPv6 {
		needed *= 2
	}
	if most := MaxListeners(s.Kind); needed > most {
		p.Errorf("spec.ports", "", "needs %d listeners, and a %s takes %d; move some ports to another Service", needed, s.Kind.Noun(), most)
	}
}

func (p *parser) listeners() {
	s := p.spec
	s.Listeners = Listeners{IdleSeconds: only(p, api.LB, idleTimeout).V, ProxyVersion: only(p, api.LB, proxyVersion).V}
	if only(p, api.NLB, proxyV2).V {
		s.Listeners.ProxyVersion = 2
	}
	protocol, secure := only(p, api.LB, listenerProtocol), only(p, api.LB, tlsPorts)
	s.Listeners.Front, s.Listeners.Back = p.tls(frontSecret, frontOptions, secure), p.tls(backSecret, backOptions, secure)
	for i := range s.Ports {
		port := &s.Ports[i]
		port.Listener, port.TLS = cmp.Or(protocol.V, port.Listener), slices.Contains(secure.V, int(port.Port))
		if port.Listener == GRPC && (!port.TLS || s.Listeners.Front.Secret == nil) {
			p.Errorf(protocol.Key, protocol.Text, "port %d needs TLS for that; name it in %s, and a Secret in %s", port.Port, tlsPorts.Key, frontSecret.Key)
		}
	}
	if protocol.V == GRPC {
		s.Listeners.Front.CipherSuite = cmp.Or(s.Listeners.Front.CipherSuite, grpcSuite)
	}
	if len(secure.V) > 0 && s.Listeners.Front.Secret == nil && s.Listeners.Back.Secret == nil && !setting.HasError(p.Findings) {
		p.Warnf(secure.Key, secure.Text, "ignored: no port of the Service has both a place in this list and a Secret in %s", frontSecret.Key)
	}
	p.ruleSets()
}

func (p *parser) tls(secret *setting.Setting[string], options *setting.Setting[TLS], secure setting.Value[[]int]) TLS {
	named, t := only(p, api.LB, secret), only(p, api.LB, options)
	unused := !slices.ContainsFunc(p.spec.Ports, func(port Port) bool { return slices.Contains(secure.V, int(port.Port)) })
	setting.Unless(p.Reader, unused && !secure.Invalid, "no port speaks TLS until "+tlsPorts.Key+" names it", named)
	setting.Unless(p.Reader, !named.Given && !named.Invalid, "it needs "+secret.Key, t)
	if !named.Given || unused {
		return TLS{}
	}
	namespace, name, qualified := strings.Cut(named.V, "/")
	if !qualified {
		namespace, name = p.service.Namespace, named.V
	}
	// A manifest that is checked offline may lack its namespace.
	barred := namespace != p.service.Namespace && p.service.Namespace != "" && !setting.InNamespaces(p.config.SharedSecretNamespaces, namespace)
	t.V.Secret = &Secret{Key: named.Key, Text: named.Text, Namespace: namespace, Name: name, Barred: barred}
	if barred {
		p.Warnf(named.Key, named.Text, "namespace %s does not share its Secrets, so a certificate that the load balancer has stays, and none is uploaded; "+
			"have it added to loadBalancer.sharedSecretNamespaces in the cloud-config, or copy the Secret to %s", namespace, p.service.Namespace)
	}
	return t.V
}

func (p *parser) ruleSets() {
	v := ruleSets.Read(p.Reader)
	switch {
	case v.Source != setting.Annotation || v.Invalid:
		return
	case p.spec.Kind != api.LB:
		p.Errorf(v.Key, v.Text, "a network load balancer has no rule sets; remove this")
		return
	case p.spec.Balancer.Existing.Given:
		p.Errorf(v.Key, v.Text, "%s; attach rule sets to the listeners where you manage it", notOurs)
		return
	}
	p.spec.Listeners.RuleSets = map[string]api.RuleSet{}
	for _, name := range slices.Sorted(maps.Keys(v.V)) {
		if !childName.MatchString(name) || v.V[name].Items == nil {
			p.Errorf(v.Key, name, `a rule set needs a name of letters, digits, - or _, and a list under "items"`)
		}
		p.spec.Listeners.RuleSets[name] = api.RuleSet{Name: name, Items: v.V[name].Items}
	}
}

// Secrets names those that the Service may read.
func (s *Spec) Secrets() (names []string) {
	for _, secret := range []*Secret{s.Listeners.Front.Secret, s.Listeners.Back.Secret} {
		if secret != nil && !secret.Barred && !slices.Contains(names, secret.Ref()) {
			names = append(names, secret.Ref())
		}
	}
	return names
}

// Proxied reports whether clients in the cluster must go through the balancer too.
func (s *Spec) Proxied() bool {
	if s.Address.Mode.Given {
		return s.Address.Mode.V == corev1.LoadBalancerIPModeProxy
	}
	l := s.Listeners
	return l.ProxyVersion > 0 || l.Front.Secret != nil || l.Back.Secret != nil ||
		slices.ContainsFunc(s.Ports, func(p Port) bool { return p.Listener == HTTP })
}
