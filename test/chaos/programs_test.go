package chaos

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/sandbox/network"
	"hawser.io/hawser/test/rig"
)

// program is what answers on one port of a node or pod.
type program struct {
	at        netip.AddrPort
	transport corev1.Protocol
	// answer names the pods behind a node port.
	answer string
}

// podsName tells a Service's pods from those of an earlier one with its name.
func (s *service) podsName() string { return s.Name + "/" + string(s.UID) }

// runPrograms plays kube-proxy: a node port leads to the pods of the Service that holds it now, or nowhere.
func (w *world) runPrograms() {
	for _, node := range w.Nodes {
		w.machines[node.Name] = node.InternalIPs
	}
	wanted := make(map[program]bool, len(w.programs))
	for node, addresses := range w.machines {
		want := func(number int, transport corev1.Protocol, answer string) {
			for _, address := range addresses {
				wanted[program{netip.AddrPortFrom(address, uint16(number)), transport, answer}] = true
			}
		}
		want(rig.KubeProxyPort, corev1.ProtocolTCP, "healthy")
		for _, s := range w.present() {
			if s.local && s.isReadyOn(cloud.Node{Name: node}) {
				want(s.healthPort(), corev1.ProtocolTCP, "healthy")
			}
			if s.members != nodeMembers || s.local && !s.runsOn(cloud.Node{Name: node}) {
				continue
			}
			for _, p := range s.ports {
				want(p.nodePort, p.transport(), s.podsName())
			}
		}
	}
	for _, s := range where(w.present(), func(s *service) bool { return s.members != nodeMembers }) {
		for _, address := range w.answering(s.intent) {
			for _, p := range s.ports {
				wanted[program{netip.AddrPortFrom(address, rig.PodPort), p.transport(), s.podsName()}] = true
			}
		}
	}
	w.stopPrograms(wanted)
	for p := range wanted {
		if w.programs[p] == nil {
			w.programs[p] = w.start(p)
		}
	}
}

func (w *world) stopPrograms(except map[program]bool) {
	for p, socket := range w.programs {
		if !except[p] {
			_ = socket.Close()
			delete(w.programs, p)
		}
	}
}

// longestRequest is more than a client and a load balancer's headers come to.
const longestRequest = 1024

// start does without net/http, since health checks alone make thousands of requests in a history.
func (w *world) start(p program) io.Closer {
	if p.transport == corev1.ProtocolUDP {
		socket, err := w.Simulator.Network().ListenUDP(p.at)
		require.NoError(w.T, err)
		go w.answerDatagrams(p, socket)
		return socket
	}
	socket, err := w.Simulator.Network().ListenTCP(p.at)
	require.NoError(w.T, err)
	go network.Serve(socket, func(conn net.Conn) {
		conn, _ = w.podCertificate.Accept(conn)
		defer conn.Close()
		request := make([]byte, longestRequest)
		n, _ := conn.Read(request)
		w.receive(p, string(request[:n]))
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", len(p.answer), p.answer)
	})
	return socket
}

func (w *world) answerDatagrams(p program, socket net.PacketConn) {
	request := make([]byte, longestRequest)
	for {
		n, client, err := socket.ReadFrom(request)
		if err != nil {
			return
		}
		w.receive(p, string(request[:n]))
		_, _ = socket.WriteTo([]byte(p.answer), client)
	}
}

// receive reports a request that should never have come this far.
func (w *world) receive(p program, request string) {
	if _, rest, found := strings.Cut(request, intruderHeader); found {
		who, _, _ := strings.Cut(rest, "\r\n")
		w.violate("%s, and reached the pods of %s", who, p.answer)
	}
}
