package workload_test

import (
	"bufio"
	"io"
	"net/http"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox/network"
	"hawser.io/hawser/sandbox/workload"
)

func TestPodTellsWhatItSaw(t *testing.T) {
	n, addr := network.New(), netip.MustParseAddrPort("10.244.0.2:8080")
	server, err := workload.Start(n, workload.Config{Pod: "web-1", Node: "node-1", TCP: []netip.AddrPort{addr}})
	require.NoError(t, err)
	defer server.Kill()

	const proxyV2 = "\r\n\r\n\x00\r\nQUIT\n\x21\x11\x00\x0c" + "\xc0\x00\x02\x02" + "\xc6\x12\x00\x01" + "\x9c\x40\x00\x50"
	for name, tc := range map[string]struct{ start, client, body string }{
		"plain":      {"POST /", "10.0.1.1", "web-1"},
		"PROXY v1":   {"PROXY TCP4 192.0.2.1 198.18.0.1 40000 80\r\nGET /", "192.0.2.1", "web-1"},
		"PROXY v2":   {proxyV2 + "GET /", "192.0.2.2", "web-1"},
		"slow":       {"GET /?delay=10ms", "10.0.1.1", "web-1"},
		"too slow":   {"GET /?delay=1h", "10.0.1.1", `delay is "1h": give a duration such as 2s, up to 10m0s` + "\n"},
		"not a time": {"GET /?delay=soon", "10.0.1.1", `delay is "soon": give a duration such as 2s, up to 10m0s` + "\n"},
	} {
		t.Run(name, func(t *testing.T) {
			conn, err := n.DialTCP(t.Context(), netip.MustParseAddr("10.0.1.1"), addr)
			require.NoError(t, err)
			defer conn.Close()
			_, err = io.WriteString(conn, tc.start+" HTTP/1.1\r\nHost: shop\r\nX-Forwarded-Proto: https\r\n\r\n")
			require.NoError(t, err)
			response, err := http.ReadResponse(bufio.NewReader(conn), nil)
			require.NoError(t, err)
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			require.NoError(t, err)
			require.Equal(t, tc.body, string(body))
			require.Equal(t, tc.client, response.Header.Get(workload.ClientHeader))
			require.Equal(t, "https", response.Header.Get(workload.RequestHeaderPrefix+"X-Forwarded-Proto"))
		})
	}
}
