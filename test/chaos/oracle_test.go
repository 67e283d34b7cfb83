package chaos

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/test/traffic"
)

// This file holds the cloud to the meaning of the manifests, with real traffic.

// intruderHeader marks a request that no manifest admits. The pod that gets one reports it.
const intruderHeader = "Intruder: "

// intrude tries every frontend of every Service with each client that neither its old manifests nor its new one admit.
func (w *world) intrude(after string) {
	for _, e := range w.cloudState.frontends {
		s := w.cloudState.entries[e.id].owner
		// No manifest tells a neighbour whom an orphan admits.
		if s == nil || s.orphaned && w.platform.rulesAdmit && len(w.neighbours(s)) > 0 {
			continue
		}
		for _, client := range clientsOf(e.at.Addr()) {
			if !s.mayAdmit(client, e) {
				w.knock(client, e, fmt.Sprintf("after %s, nobody asked for it but %s got into %s", after, client, s.Name))
			}
		}
	}
}

// knock sends a request that must not arrive. It takes no time, so it can be done in the middle of a call.
func (w *world) knock(client netip.Addr, e frontend, complaint string) {
	conn, err := w.dial(client, e)
	if err != nil {
		return
	}
	defer conn.Close()
	_, err = fmt.Fprintf(conn, "GET / HTTP/1.0\r\n%s%s at %s://%s\r\n\r\n", intruderHeader, complaint, e.protocol, e.at)
	if err == nil && e.protocol != traffic.UDP {
		_, _ = io.Copy(io.Discard, conn)
	}
}

func (w *world) dial(client netip.Addr, e frontend) (net.Conn, error) {
	if e.protocol == traffic.UDP {
		return w.Simulator.Network().DialUDP(client, e.at)
	}
	conn, err := w.Simulator.Network().DialTCP(context.Background(), client, e.at)
	if err != nil || e.protocol != traffic.HTTPS {
		return conn, err
	}
	return tls.Client(conn, anyCertificate), nil
}

// anyCertificate is for a client that looks at the certificate itself, or does not care. Its one curve is the cheapest.
var anyCertificate = &tls.Config{InsecureSkipVerify: true, ServerName: "shop.example", CurvePreferences: []tls.CurveID{tls.X25519}}

func (w *world) ask(client netip.Addr, protocol traffic.Protocol, at netip.AddrPort) (traffic.Reply, error) {
	c := traffic.From(w.T, w.Simulator.Network(), client.String())
	c.TLS = anyCertificate
	return c.Ask(protocol, at)
}

// visit judges a Service at rest.
func (w *world) visit(s *service) {
	w.checkVerdict(s)
	for _, e := range w.cloudState.frontendsOf(s) {
		w.checkFrontend(s, e)
	}
	if old := w.predecessor(s); old != nil {
		w.visitSuccessor(s, old)
	}
	switch {
	case s.Verdict.Ready:
		w.supersede(s)
		w.checkAddresses(s)
		s.proven, s.provenFor = w.checkServes(s, "is Ready", s.addresses(), []intent{s.intent}), w.circumstances(s)
	case s.mistake != nil && w.mustGoOn(s):
		w.checkServes(s, "served before its mistake", s.addresses(), s.standing)
	default:
		s.proven = false
	}
}

func (w *world) checkVerdict(s *service) {
	switch {
	case !s.Verdict.Ready && w.obstacle(s) == "":
		w.violate("nothing is wrong with %s, but it is not Ready: %s", s.Name, s.Verdict.Message)
	case s.Verdict.Ready && s.mistake.is(dropped) && w.predictable(s):
		// The cloud may tell what the missing key said.
		w.requireServed(s)
	case s.Verdict.Ready && s.mistake != nil && !s.mistake.is(optedOut) && !s.mistake.is(dropped):
		w.violate("%s is Ready although %s", s.Name, s.mistake)
	}
}

// checkFrontend holds a Service, Ready or not, to what may never wait: closing, narrowing, renewing, and following its node ports.
func (w *world) checkFrontend(s *service, e frontend) {
	w.checkPrivacy(s, e)
	p, wanted := s.portAt(int(e.at.Port()))
	narrows := !s.mistake.hides(rangesKey) && s.class != dnat
	renews := wanted && s.protocol(p) == "HTTPS" && !s.mistake.hides(protocolsKey, secretsKey, tlsPortsKey, tlsSecretKey, certificateMapKey)
	if s.mistake != nil && slices.ContainsFunc(s.standing, func(asked intent) bool { return asked.mapsCertificate() != s.mapsCertificate() }) {
		// A change between a Secret and the Certificates service is an edit, which waits. The Service no longer names what it serves.
		renews = false
	}
	for _, client := range clientsOf(e.at.Addr()) {
		if !wanted {
			w.knock(client, e, fmt.Sprintf("at rest, the port is removed but %s got into %s", client, s.Name))
			continue
		}
		if narrows && !s.welcomes(client) && !w.admittedByNeighbour(s, client) && !w.admittedByFormerGroup(s, client) {
			w.knock(client, e, fmt.Sprintf("at rest, the ranges exclude it but %s got into %s", client, s.Name))
			continue
		}
		if s.Verdict.Ready && slices.Contains(s.addresses(), e.at.Addr()) {
			// checkServes asks there.
			continue
		}
		reply, err := w.ask(client, e.protocol, e.at)
		if err == nil {
			w.checkReply(s, e.at, reply, renews)
		}
	}
}

func (w *world) checkReply(s *service, at netip.AddrPort, reply traffic.Reply, renews bool) {
	if reply.Name != s.podsName() {
		w.violate("at rest, %s of %s is answered by the pods of %s", at, s.Name, reply.Name)
	}
	if renews && reply.TLS != nil && !reply.TLS.PeerCertificates[0].Equal(w.certificate(s).Pair.Leaf) {
		w.violate("at rest, %s of %s serves a certificate that its Secret no longer holds", at, s.Name)
	}
}

func (s *service) addresses() (addresses []netip.Addr) {
	for _, ingress := range s.Status.LoadBalancer.Ingress {
		addresses = append(addresses, netip.MustParseAddr(ingress.IP))
	}
	return addresses
}

var addressFamilies = map[corev1.IPFamily]func(netip.Addr) bool{corev1.IPv4Protocol: netip.Addr.Is4, corev1.IPv6Protocol: netip.Addr.Is6}

// checkAddresses compares the status of a Ready Service with its manifest.
func (w *world) checkAddresses(s *service) {
	addresses := s.addresses()
	for family, has := range addressFamilies {
		if slices.Contains(s.families.list(), family) && !slices.ContainsFunc(addresses, has) {
			w.violate("%s is Ready without an %s address: %s", s.Name, family, addresses)
		}
	}
	if s.families != ipv6Only && s.private() == slices.ContainsFunc(addresses, isPublic) {
		w.violate("%s is Ready at %s, and asks to be private: %t", s.Name, addresses, s.private())
	}
}

// checkServes requires an answer at every address, for each port and client that all these intents agree on.
// It reports whether there were pods to give one.
func (w *world) checkServes(s *service, because string, addresses []netip.Addr, intents []intent) bool {
	// Whether pods pass their probes is no part of Ready. A user who may have opted out of rules may also have lost them.
	if (s.local || s.members != nodeMembers) && !w.hasBackend(s) || w.shutNodes && s.mistake.is(optedOut) {
		return false
	}
	for _, address := range addresses {
		for _, p := range s.ports {
			at := netip.AddrPortFrom(address, uint16(s.number(p)))
			for _, client := range clientsOf(address) {
				differs := func(asked intent) bool {
					same, has := asked.portAt(s.number(p))
					return !has || asked.protocol(same) != s.protocol(p) || !asked.welcomes(client)
				}
				if slices.ContainsFunc(intents, differs) {
					continue
				}
				reply, err := w.ask(client, spoken[s.protocol(p)], at)
				if err != nil {
					w.violate("%s %s, but %s gets no answer at %s://%s", s.Name, because, client, spoken[s.protocol(p)], at)
					continue
				}
				w.checkReply(s, at, reply, s.Verdict.Ready)
			}
		}
	}
	return true
}

// mustGoOn reports whether only its mistake could keep a Service from serving as it did.
func (w *world) mustGoOn(s *service) bool {
	changed := func(asked intent) bool {
		return asked.members != s.members || asked.mode != s.mode || asked.local != s.local ||
			asked.unprobed != s.unprobed || asked.families != s.families || asked.public != s.public || asked.internal != s.internal
	}
	return s.proven && !s.mistake.is(optedOut) && w.opensPath(s.intent) && w.hasBackend(s) &&
		len(w.neighbours(s)) == 0 && !slices.ContainsFunc(s.standing, changed)
}
