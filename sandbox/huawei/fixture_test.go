package huawei_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/network"
	"hawser.io/hawser/test/poll"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	v3       = "/v3/{p}/elb/"
	nodePort = 30080
	post     = http.MethodPost
	put      = http.MethodPut
	get      = http.MethodGet
	del      = http.MethodDelete
)

var client = netip.MustParseAddr("203.0.113.7")

type fixture struct {
	*huawei.Cloud
	t testing.TB
}

func newFixture(t testing.TB, opts huawei.Options) fixture {
	// The tests of security groups give their servers a group of their own.
	opts.OpenDefaultGroup = true
	cloud, err := huawei.New(opts)
	require.NoError(t, err)
	t.Cleanup(cloud.Close)
	return fixture{cloud, t}
}

// must returns the result of a set-up call that cannot fail in a sound test.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f fixture) do(method, service, path, body string, args ...any) {
	f.t.Helper()
	require.NoError(f.t, f.Console(method, service, path, fmt.Sprintf(body, args...), nil))
}

// create posts fields under key and returns the id of what was made.
func (f fixture) create(service, path, key, fields string, args ...any) string {
	f.t.Helper()
	var envelope map[string]json.RawMessage
	require.NoError(f.t, f.Console(post, service, path, fmt.Sprintf(`{%q:{%s}}`, key, fmt.Sprintf(fields, args...)), &envelope))
	var made struct{ ID string }
	require.NoError(f.t, json.Unmarshal(envelope[key], &made))
	return made.ID
}

func (f fixture) elb(kind, fields string, args ...any) string {
	f.t.Helper()
	return f.create("elb", v3+kind+"s", kind, fields, args...)
}

func (f fixture) update(kind, id, fields string, args ...any) {
	f.t.Helper()
	f.do(put, "elb", v3+kind+"s/"+id, `{%q:{%s}}`, kind, fmt.Sprintf(fields, args...))
}

func (f fixture) dedicated(more string) huawei.LoadBalancer {
	f.t.Helper()
	id := f.elb("loadbalancer", `"vip_subnet_cidr_id":%q,"availability_zone_list":[%q]%s`, f.DefaultSubnet().IPv4SubnetID, f.Zones()[0], more)
	return *f.State().LoadBalancer(id)
}

func (f fixture) shared() huawei.LoadBalancer {
	f.t.Helper()
	id := f.create("elb", "/v2/{p}/elb/loadbalancers", "loadbalancer", `"vip_subnet_id":%q`, f.DefaultSubnet().IPv4SubnetID)
	return *f.State().LoadBalancer(id)
}

// service is a listener on port 80 and its pool.
type service struct {
	fixture
	lb             huawei.LoadBalancer
	listener, pool string
	front          netip.AddrPort
}

func (f fixture) service(lb huawei.LoadBalancer, protocol, listenerFields string) service {
	f.t.Helper()
	s := service{fixture: f, lb: lb, front: netip.AddrPortFrom(lb.VIP, 80)}
	s.listener = f.elb("listener", `"loadbalancer_id":%q,"protocol":%q,"protocol_port":80%s`, lb.ID, protocol, listenerFields)
	protocol = strings.NewReplacer("HTTPS", "HTTP", "TLS", "TCP").Replace(protocol)
	s.pool = f.elb("pool", `"listener_id":%q,"protocol":%q,"lb_algorithm":"ROUND_ROBIN"`, s.listener, protocol)
	return s
}

func (s service) members() string { return v3 + "pools/" + s.pool + "/members" }

func (s service) add(server huawei.Server, weight int) string {
	s.t.Helper()
	return s.create("elb", s.members(), "member", `"address":%q,"protocol_port":%d,"subnet_cidr_id":%q,"weight":%d`,
		server.Address, nodePort, s.DefaultSubnet().IPv4SubnetID, weight)
}

func (s service) monitor(fields string) {
	s.t.Helper()
	s.elb("healthmonitor", `"pool_id":%q,"delay":1,"timeout":1,"max_retries":2,%s`, s.pool, fields)
}

func (f fixture) awaitHealth(want ...string) {
	f.t.Helper()
	poll.UntilTrue(f.t, fmt.Sprint("the members to be ", want), func() bool {
		var got []string
		for _, m := range f.State().Members {
			got = append(got, m.Health)
		}
		return fmt.Sprint(got) == fmt.Sprint(want)
	})
}

func (f fixture) listen(addr netip.Addr) net.Listener {
	listener := must(f.Network().ListenTCP(netip.AddrPortFrom(addr, nodePort)))
	f.t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// echoServer answers each line, over TCP and UDP, with its name, the peer that it sees and the line.
func (f fixture) echoServer(spec huawei.ServerSpec) huawei.Server {
	server := must(f.AddServer(spec))
	answer := func(peer net.Addr, line string) string {
		return fmt.Sprintln(server.Name, network.AddrPort(peer).Addr(), line)
	}
	for _, addr := range []netip.Addr{server.Address, server.IPv6Address} {
		if !addr.IsValid() {
			continue
		}
		go network.Serve(f.listen(addr), func(conn net.Conn) {
			defer conn.Close()
			for lines := bufio.NewScanner(conn); lines.Scan(); {
				_, _ = io.WriteString(conn, answer(conn.RemoteAddr(), lines.Text()))
			}
		})
	}
	packets := must(f.Network().ListenUDP(netip.AddrPortFrom(server.Address, nodePort)))
	f.t.Cleanup(func() { _ = packets.Close() })
	go func() {
		for buffer := make([]byte, 100); ; {
			n, from, err := packets.ReadFrom(buffer)
			if err != nil {
				return
			}
			_, _ = packets.WriteTo([]byte(answer(from, strings.TrimSpace(string(buffer[:n])))), from)
		}
	}()
	return server
}

func (f fixture) echo(name string) huawei.Server { return f.echoServer(huawei.ServerSpec{Name: name}) }

// talk returns the answer to one line, or "" if there is none.
func talk(conn net.Conn) string {
	_ = conn.SetDeadline(time.Now().Add(20 * time.Second))
	_, _ = io.WriteString(conn, "hi\n")
	line, _ := bufio.NewReader(conn).ReadString('\n')
	return strings.TrimSuffix(line, " hi\n")
}

func (f fixture) dial(from netip.Addr, to netip.AddrPort) net.Conn {
	conn := must(f.Network().DialTCP(f.t.Context(), from, to))
	f.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (f fixture) ask(from netip.Addr, to netip.AddrPort) string {
	conn, err := f.Network().DialTCP(f.t.Context(), from, to)
	if err != nil {
		return ""
	}
	defer conn.Close()
	return talk(conn)
}

// tally counts who answers n connections. Those that nobody answers count for "".
func (s service) tally(n int) map[string]int {
	counts := map[string]int{}
	for range n {
		name, _, _ := strings.Cut(s.ask(client, s.front), " ")
		counts[name]++
	}
	return counts
}
