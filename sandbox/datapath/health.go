package datapath

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/netip"
	"reflect"
	"regexp"
	"time"
)

// monitor makes config the health check of m. A change of settings keeps the member's current health.
func (p *Plane) monitor(m *member, config *Monitor) {
	if m.probing == config || reflect.DeepEqual(m.probing, config) {
		return
	}
	if m.probing != nil {
		m.stopProbing()
	}
	if m.probing = config; config == nil {
		m.healthy, m.healthKnown, m.passes, m.failures = false, false, 0, 0
		return
	}
	ctx, cancel := context.WithCancel(p.ctx)
	m.stopProbing = cancel
	to := netip.AddrPortFrom(m.Addr.Addr(), cmp.Or(config.Port, m.Addr.Port()))
	from := m.pool.sourceFor(to.Addr())
	p.running.Go(func() {
		for ctx.Err() == nil {
			p.recordProbe(ctx, m, p.probe(ctx, config, from, to))
			select {
			case <-time.After(config.Interval):
			case <-ctx.Done():
			}
		}
	})
}

func (p *Plane) recordProbe(ctx context.Context, m *member, passed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	if passed {
		m.passes, m.failures = m.passes+1, 0
	} else {
		m.passes, m.failures = 0, m.failures+1
	}
	if m.passes >= m.probing.Rise || m.failures >= m.probing.Fall || passed && !m.healthKnown && m.probing.TrustFirst {
		m.healthy, m.healthKnown = passed, true
		m.updateDraining()
	}
}

func (p *Plane) probe(ctx context.Context, config *Monitor, from netip.Addr, to netip.AddrPort) bool {
	ctx, cancel := context.WithTimeout(ctx, config.Timeout)
	defer cancel()
	p.mu.Lock()
	hosts := p.hosts.only(from, to.Addr())
	p.mu.Unlock()
	if config.Ping && !hosts.admit("icmp", flow{sender: from, from: from, to: netip.AddrPortFrom(to.Addr(), 0), filtered: true}) {
		return false
	}
	conn, err := p.dial(ctx, hosts, flow{sender: from, from: from, to: to, udp: config.Protocol == UDP, filtered: true})
	if err != nil {
		return false
	}
	defer conn.Close()
	if config.Protocol != HTTP && config.Protocol != HTTPS {
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		return exchangePayload(conn, config.Send, config.Expect)
	}
	request, err := http.NewRequestWithContext(ctx, config.Method, scheme(config.Protocol)+"://"+to.String()+config.Path, nil)
	if err != nil {
		return false
	}
	request.Host = cmp.Or(config.Host, request.Host)
	request.Header.Set("User-Agent", "elb-healthcheck")
	response, err := transportOver(conn, 0).RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	if config.Body != "" {
		if matched, _ := regexp.MatchReader(config.Body, bufio.NewReader(response.Body)); !matched {
			return false
		}
	}
	return config.Codes.contain(response.StatusCode)
}

func exchangePayload(conn net.Conn, question, expected []byte) bool {
	if len(question) > 0 {
		if _, err := conn.Write(question); err != nil {
			return false
		}
	}
	answer := make([]byte, len(expected))
	_, err := io.ReadFull(conn, answer)
	return err == nil && bytes.Equal(answer, expected)
}

func scheme(protocol Protocol) string {
	if protocol == HTTPS {
		return "https"
	}
	return "http"
}

// memberTLS does not verify, as a load balancer does not check its members' certificates.
func memberTLS() *tls.Config { return &tls.Config{InsecureSkipVerify: true} }

// transportOver sends one request over a connection that is already open.
func transportOver(conn net.Conn, timeout time.Duration) *http.Transport {
	return &http.Transport{
		DialContext:           func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		TLSClientConfig:       memberTLS(),
		ResponseHeaderTimeout: timeout,
		DisableKeepAlives:     true,
		DisableCompression:    true,
	}
}
