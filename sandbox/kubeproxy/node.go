package kubeproxy

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"hawser.io/hawser/sandbox/network"
)

// node holds one node's open ports. The proxy's lock guards sockets.
type node struct {
	proxy *Proxy
	// ctx ends when the node goes down.
	ctx       context.Context
	name      string
	addresses []netip.Addr
	sockets   map[port][]io.Closer
}

// sync opens or closes a port. One without endpoints is closed, so that a
// load balancer's probe is refused.
func (n *node) sync(at port, r *rule) {
	sockets, isOpen := n.sockets[at]
	switch {
	case isOpen && !r.openOn(n.name):
		for _, socket := range sockets {
			_ = socket.Close()
		}
		delete(n.sockets, at)
	case !isOpen && r.openOn(n.name):
		for _, ip := range n.addresses {
			if ip.Is4() != (at.family == corev1.IPv4Protocol) {
				continue
			}
			socket, err := n.listen(at, netip.AddrPortFrom(ip, uint16(at.number)))
			if err != nil {
				klog.ErrorS(err, "The simulated kube-proxy cannot open a node port", "node", n.name, "service", r.service)
				continue
			}
			n.sockets[at] = append(n.sockets[at], socket)
		}
	}
}

func (n *node) listen(at port, addr netip.AddrPort) (io.Closer, error) {
	if at.protocol == corev1.ProtocolUDP {
		socket, err := n.proxy.network.ListenUDP(addr)
		if err == nil {
			go network.RelayUDP(socket, func(client netip.AddrPort) (net.Conn, error) {
				return n.dial(at, client.Addr(), addr.Addr())
			})
		}
		return socket, err
	}
	l, err := n.proxy.network.ListenTCP(addr)
	if err == nil {
		go network.Serve(l, func(client net.Conn) { n.serveTCP(at, client) })
	}
	return l, err
}

func (n *node) serveTCP(at port, client net.Conn) {
	defer client.Close()
	defer context.AfterFunc(n.ctx, func() { _ = client.Close() })()
	if r := n.proxy.rule(at); r != nil && r.healthCheck {
		n.answerHealthCheck(r, client)
		return
	}
	if pod, err := n.dial(at, network.AddrPort(client.RemoteAddr()).Addr(), network.AddrPort(client.LocalAddr()).Addr()); err == nil {
		network.Splice(client, pod)
	}
}

// dial keeps the client's address under the policy Local, and otherwise
// masquerades as the node.
func (n *node) dial(at port, client, self netip.Addr) (net.Conn, error) {
	r := n.proxy.rule(at)
	if r == nil {
		return nil, network.ErrRefused
	}
	target, ok := r.pick(n.name, client)
	if !ok {
		return nil, network.ErrRefused
	}
	from := self
	if r.local {
		from = client
	}
	if at.protocol == corev1.ProtocolUDP {
		return n.proxy.network.DialUDP(from, target)
	}
	return n.proxy.network.DialTCP(n.ctx, from, target)
}

// ownHealthPort is where kube-proxy reports on itself. OCI's load balancers probe it under the policy Cluster.
const ownHealthPort = 10256

func (n *node) openOwnHealthPort() (sockets []io.Closer) {
	for _, ip := range n.addresses {
		l, err := n.proxy.network.ListenTCP(netip.AddrPortFrom(ip, ownHealthPort))
		if err != nil {
			klog.ErrorS(err, "The simulated kube-proxy cannot open its health port", "node", n.name)
			continue
		}
		sockets = append(sockets, l)
		go network.Serve(l, answerOwnHealth)
	}
	return sockets
}

func answerOwnHealth(client net.Conn) {
	defer client.Close()
	request, err := http.ReadRequest(bufio.NewReader(client))
	if err != nil {
		return
	}
	response := http.Response{StatusCode: http.StatusNotFound, ProtoMajor: 1, ProtoMinor: 1, Request: request, Close: true}
	if request.URL.Path == "/healthz" || request.URL.Path == "/livez" {
		response.StatusCode = http.StatusOK
	}
	_ = response.Write(client)
}

// healthReport is the body that kube-proxy sends (pkg/proxy/healthcheck in Kubernetes).
type healthReport struct {
	Service struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	} `json:"service"`
	LocalEndpoints      int  `json:"localEndpoints"`
	ServiceProxyHealthy bool `json:"serviceProxyHealthy"`
}

// answerHealthCheck answers on any path. Terminating endpoints do not count,
// so that a load balancer leaves the node while they still serve.
func (n *node) answerHealthCheck(r *rule, client net.Conn) {
	request, err := http.ReadRequest(bufio.NewReader(client))
	if err != nil {
		return
	}
	report := healthReport{LocalEndpoints: len(r.byNode[n.name].ready), ServiceProxyHealthy: true}
	report.Service.Namespace, report.Service.Name = r.service.Parts()
	body, _ := json.MarshalIndent(report, "", "\t")
	response := http.Response{
		StatusCode: http.StatusOK, ProtoMajor: 1, ProtoMinor: 1, Request: request, Close: true,
		Header: http.Header{
			"Content-Type":                     {"application/json"},
			"X-Content-Type-Options":           {"nosniff"},
			"X-Load-Balancing-Endpoint-Weight": {strconv.Itoa(report.LocalEndpoints)},
		},
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}
	if report.LocalEndpoints == 0 {
		response.StatusCode = http.StatusServiceUnavailable
	}
	_ = response.Write(client)
}
