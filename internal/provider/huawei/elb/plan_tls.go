package elb

import (
	"slices"
	"strings"

	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// This file decides which certificates a listener has.

func (p *planner) tlsFields(port spec.Port, has model.Listener, f *model.ListenerFields, d *diff) {
	l := p.spec.Listeners
	first, sni := p.certificateIDs()
	setCertificates(has, first, sni, f, d)
	if set(d, "client CA", &f.ClientCAID, has.ClientCAID, l.ClientCAID); has.ClientCAID != "" && l.ClientCAID == "" {
		f.ClientCAID = model.Null[string]()
	}
	set(d, "TLS policy", &f.TLSPolicy, has.TLSPolicy, p.tlsPolicy(has))
	if port.Listener == model.HTTPS {
		set(d, "HTTP/2", &f.HTTP2, has.HTTP2, l.HTTP2)
	}
}

// renewalFields is the part of tlsFields that waits for no problem: it puts renewed certificates in the place
// of the old ones, and makes clients present a certificate where they did not have to.
func (p *planner) renewalFields(has model.Listener, f *model.ListenerFields, d *diff) {
	if !protocolOf(has).EndsTLS() {
		return
	}
	renewed := func(id string) string {
		if c := p.successor(has, id); c != nil {
			return c.id
		}
		return id
	}
	first, sni := renewed(has.CertificateID), mapped(has.SNI, renewed)
	if p.want.namedUsable {
		first, sni = p.replaceNamed(first, sni)
	}
	setCertificates(has, first, slices.Compact(slices.Sorted(slices.Values(sni))), f, d)
	if p.want.clientCA != "" && (has.ClientCAID == "" || p.want.namedUsable) {
		set(d, "client CA", &f.ClientCAID, has.ClientCAID, p.want.clientCA)
	}
}

// replaceNamed exchanges the certificates that come from no Secret for those that the Service names now.
// It adds none and takes none away, since that is no renewal.
func (p *planner) replaceNamed(first string, sni []string) (string, []string) {
	named := func(id string) bool {
		return !p.wantsCertificate(id) && !slices.Contains(idsOf(p.have.certificates), id)
	}
	asked := p.spec.Listeners
	if asked.CertificateID != "" && named(first) {
		first = asked.CertificateID
	}
	uploaded := slices.DeleteFunc(slices.Clone(sni), named)
	if len(uploaded)+len(asked.SNI) == len(sni) {
		sni = slices.Concat(uploaded, asked.SNI)
	}
	return first, sni
}

func setCertificates(has model.Listener, first string, sni []string, f *model.ListenerFields, d *diff) {
	if first != has.CertificateID {
		f.CertificateID = first
		d.Compare("certificate", has.CertificateID, first)
	}
	if !model.SameSet(sni, has.SNI) {
		f.SNI = model.Set(append([]string{}, sni...))
		d.Compare("SNI certificates", strings.Join(has.SNI, ","), strings.Join(sni, ","))
	}
}
