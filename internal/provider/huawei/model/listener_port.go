package model

import (
	"fmt"
	"slices"
)

// SharedHTTPS is what a shared load balancer calls HTTPS. The cloud rewrites either word into the other.
const SharedHTTPS = "TERMINATED_HTTPS"

// MaxName is the length limit of the names of listeners, pools and members.
const MaxName = 255

// Speaks returns the listener's protocol, with one spelling for HTTPS.
func (l Listener) Speaks() Protocol {
	if l.Protocol == SharedHTTPS {
		return HTTPS
	}
	return Protocol(l.Protocol)
}

// Label describes the listener as in "TCP:80".
func (l Listener) Label() string { return fmt.Sprintf("%s:%d", l.Speaks(), l.Port) }

// Occupies reports whether the listener takes up that port.
// TCP and the protocols above it share one range of ports. UDP and QUIC share another.
func (l Listener) Occupies(protocol Protocol, port int) bool {
	overUDP := func(p Protocol) bool { return p == UDP || p == "QUIC" }
	return l.Port == port && overUDP(l.Speaks()) == overUDP(protocol)
}

// Serves reports whether the listener presents that certificate.
func (l Listener) Serves(id string) bool {
	return id != "" && (l.CertificateID == id || slices.Contains(l.SNI, id))
}
