package transport

import (
	"bytes"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
)

// write sends a request through the fence. An error that wraps [ErrNotLeading] means that no byte was sent.
func (c *Client) write(request *http.Request, buffer *bytes.Buffer) (Reply, error) {
	fence := c.options.Fence
	if err := fence.admit(); err != nil {
		return Reply{}, err
	}
	// Hanging up does not stop the cloud, so a leader that is stopping still waits for the reply.
	caller := request.Context()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(caller), c.options.Timeout)
	defer cancel()
	defer context.AfterFunc(caller, func() {
		if fence.leading.Err() == nil {
			cancel()
		}
	})()

	// Connecting can take seconds, so check the fence again just before the first byte.
	var refusal atomic.Pointer[error]
	check := func() error {
		if err := fence.Check(); err != nil {
			refusal.Store(&err)
			cancel()
		}
		// After a refusal, net/http must not succeed on another connection.
		return ctx.Err()
	}
	trace := &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { beforeNextWrite(got.Conn, check) }}
	reply, err := c.exchange(request.WithContext(httptrace.WithClientTrace(ctx, trace)), buffer)
	if refused := refusal.Load(); refused != nil {
		fence.finish(false)
		return Reply{}, *refused
	}
	fence.finish(request.Method == http.MethodPost || err != nil)
	return reply, err
}

// checkedConn is a connection of [NewHTTP]. It carries one request at a time.
type checkedConn struct {
	net.Conn
	check atomic.Pointer[func() error]
}

func dialChecked(dialer *net.Dialer) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &checkedConn{Conn: conn}, nil
	}
}

func (c *checkedConn) Write(data []byte) (int, error) {
	if check := c.check.Swap(nil); check != nil {
		if err := (*check)(); err != nil {
			return 0, err
		}
	}
	return c.Conn.Write(data)
}

func beforeNextWrite(conn net.Conn, check func() error) {
	switch conn := conn.(type) {
	case *tls.Conn:
		beforeNextWrite(conn.NetConn(), check)
	case *checkedConn:
		conn.check.Store(&check)
	}
}
