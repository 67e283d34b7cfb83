package spec

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/setting"
)

// tls reads the list of ports and the certificates. Either without the other is an error, since it would mean plain text.
func (p *parser) tls() {
	listed := tlsPorts.Read(p.Reader)
	mapped := certificateMap.Read(p.Reader)
	front, frontNamed := p.tlsSide(frontSecret, frontOptions, mapped)
	back, backNamed := p.tlsSide(backSecret, backOptions, setting.Value[string]{})
	l := &p.spec.Listeners
	// The Secrets are kept for an NLB too: the Service may have an LB, whose certificates are still renewed.
	l.Front, l.Back = front, back
	if p.spec.Kind != api.LB {
		refuseTLS(p, listed)
		refuseTLS(p, frontNamed)
		refuseTLS(p, backNamed)
		refuseTLS(p, mapped)
		return
	}
	if mapped.Given && frontNamed.Given {
		p.Errorf(mapped.Key, mapped.Text, "contradicts %s=%q, since a listener has one certificate; remove one of the two", frontNamed.Key, frontNamed.Text)
	}
	secure, declared := sets.New(listed.V...), sets.New[int]()
	for i := range p.spec.Ports {
		port := &p.spec.Ports[i]
		port.TLS = secure.Has(int(port.Port))
	}
	for _, entry := range p.service.Spec.Ports {
		declared.Insert(int(entry.Port))
	}
	l.listed, l.unknownPorts = listed, slices.DeleteFunc(slices.Clone(listed.V), declared.Has)
	if !listed.Invalid && !frontNamed.Invalid && !backNamed.Invalid && !mapped.Invalid {
		p.checkTLSPorts(listed, frontNamed, mapped, backNamed)
	}
}

// refuseTLS reports a TLS setting on an NLB. An empty value, which charts for both kinds often render, is only a warning.
func refuseTLS[T any](p *parser, v setting.Value[T]) {
	switch {
	case v.Given:
		p.Errorf(v.Key, v.Text, "a network load balancer cannot speak TLS; remove this if the pods do, or create the Service with %s: lb", kindOf.Key)
	case v.Invalid && v.Text == "":
		p.dropFindings(v.Key)
		p.Warnf(v.Key, v.Text, "ignored: a network load balancer cannot speak TLS; remove this")
	}
}

func (p *parser) tlsSide(secret *setting.Setting[string], options *setting.Setting[TLS], mapped setting.Value[string]) (TLS, setting.Value[string]) {
	named, t := secret.Read(p.Reader), options.Read(p.Reader)
	t.V.Map = mapped
	if !named.Given && mapped.Given {
		return t.V, named
	}
	if !named.Given {
		if !named.Invalid && !mapped.Invalid && (t.V.CipherSuite != "" || len(t.V.Protocols) > 0) {
			p.Errorf(t.Key, t.Text, "there is no TLS without a Secret; name one in %s, or remove this", secret.Key)
		}
		return TLS{}, named
	}
	namespace, name, qualified := strings.Cut(named.V, "/")
	if !qualified {
		namespace, name = p.service.Namespace, named.V
	}
	// A manifest that is checked offline may lack its namespace.
	barred := namespace != p.service.Namespace && p.service.Namespace != "" && !setting.InNamespaces(p.config.SharedSecretNamespaces, namespace)
	t.V.Secret = &Secret{Key: named.Key, Text: named.Text, Namespace: namespace, Name: name, Forbidden: barred}
	if barred {
		p.Warnf(named.Key, named.Text, "namespace %s does not share its Secrets, so a certificate that the load balancer has stays, and none is uploaded; "+
			"have it added to loadBalancer.sharedSecretNamespaces in the cloud-config, or copy the Secret to %s", namespace, p.service.Namespace)
	}
	return t.V, named
}

// checkTLSPorts takes the settings that can name certificates.
func (p *parser) checkTLSPorts(listed setting.Value[[]int], sources ...setting.Value[string]) {
	l := p.spec.Listeners
	sources = slices.DeleteFunc(sources, func(v setting.Value[string]) bool { return !v.Given })
	namesAPort := len(l.unknownPorts) < len(listed.V)
	switch {
	case len(sources) > 0 && len(listed.V) == 0:
		p.Errorf(sources[0].Key, sources[0].Text, "no port speaks TLS until %s names it; add that, or remove this", tlsPorts.Key)
	case len(sources) > 0 && !namesAPort:
		p.Errorf(listed.Key, listed.Text, "names no port of the Service, so none would speak TLS; correct it, or remove it together with %s", sources[0].Key)
	case len(sources) > 0:
		p.checkUnknownPorts(listed)
	case namesAPort:
		p.Errorf(listed.Key, listed.Text,
			"these ports would be served in plain text; name a Secret in %s or %s, or remove this", frontSecret.Key, backSecret.Key)
	case listed.Given:
		p.Warnf(listed.Key, listed.Text, "ignored: it names no port of the Service, and there is no Secret in %s", frontSecret.Key)
	}
}

// checkUnknownPorts allows ssl-ports entries that the Service lacks, as charts often have, unless one looks like a typo.
func (p *parser) checkUnknownPorts(listed setting.Value[[]int]) {
	for _, port := range p.spec.CandidatePorts(func(Port) bool { return false }) {
		i := slices.IndexFunc(p.spec.Listeners.unknownPorts, func(unknown int) bool { return likelyMeant(int(port.Port), unknown) })
		if !port.TLS && i >= 0 {
			p.Errorf(listed.Key, listed.Text, "%s", plainText(port, p.spec.Listeners.unknownPorts[i]))
		}
	}
}

// likelyMeant reports whether port is a usual TLS port, or differs from written by one digit or by the order of digits.
func likelyMeant(port, written int) bool {
	a, b := strconv.Itoa(port), strconv.Itoa(written)
	sameDigits := slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b))))
	return strings.HasSuffix(a, "443") || sameDigits || levenshtein.ComputeDistance(a, b) == 1
}

func plainText(port Port, unknown int) string {
	return fmt.Sprintf("the Service has no port %d, and port %d would be served in plain text; correct the list, or take %d out of it if that is meant",
		unknown, port.Port, unknown)
}

// DropsTLS returns an error message if a port would lose TLS, to clients or to backends, through a likely mistake.
// front and back are what the port has now, or nil.
func (l Listeners) DropsTLS(port Port, front, back *api.TLS) string {
	toClients, toBackends, missing := front != nil, back != nil, frontSecret.Key
	if toClients && len(front.Managed) > 0 {
		missing = certificateMap.Key
	}
	switch {
	case (toClients || toBackends) && !port.TLS && len(l.unknownPorts) > 0:
		return fmt.Sprintf("%s=%q: %s", l.listed.Key, l.listed.Text, plainText(port, l.unknownPorts[0]))
	case toClients && port.TLS && !l.Front.On():
		return fmt.Sprintf("%s is missing, and clients of port %d would be served in plain text; "+
			"put it back, or first take the port out of %s if that is meant",
			missing, port.Port, tlsPorts.Key)
	}
	return ""
}
