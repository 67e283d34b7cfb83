package network

import (
	"bytes"
	"io"
	"net"
	"time"
)

// streamWindow is how many unread bytes a connection holds in each direction
// before a write blocks.
const streamWindow = 256 << 10

// stream is one direction of a TCP connection.
type stream struct {
	monitor
	buf                         bytes.Buffer
	readClosed, writeClosed     bool
	readDeadline, writeDeadline time.Time
}

func (s *stream) read(p []byte) (int, error) {
	s.Lock()
	defer s.Unlock()
	err := s.await(&s.readDeadline, func() bool {
		return s.readClosed || s.writeClosed || s.buf.Len() > 0 || len(p) == 0
	})
	switch {
	case s.readClosed:
		return 0, net.ErrClosed
	case err != nil:
		return 0, err
	}
	s.wake()
	return s.buf.Read(p)
}

func (s *stream) write(p []byte) (int, error) {
	s.Lock()
	defer s.Unlock()
	written := 0
	for {
		err := s.await(&s.writeDeadline, func() bool {
			return s.readClosed || s.writeClosed || s.buf.Len() < streamWindow
		})
		switch {
		case s.writeClosed:
			return written, net.ErrClosed
		case s.readClosed:
			return written, ErrReset
		case err != nil:
			return written, err
		}
		n := min(len(p)-written, streamWindow-s.buf.Len())
		s.buf.Write(p[written : written+n])
		s.wake()
		if written += n; written == len(p) {
			return written, nil
		}
	}
}

// conn is one end of a TCP connection.
type conn struct {
	in, out       *stream
	local, remote net.Addr
}

func newConnPair(a, b net.Addr) (atA, atB *conn) {
	toA, toB := &stream{}, &stream{}
	return &conn{in: toA, out: toB, local: a, remote: b}, &conn{in: toB, out: toA, local: b, remote: a}
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.in.read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // io.Reader's contract compares EOF by identity.
		err = opError("read", c.remote, err)
	}
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	n, err := c.out.write(p)
	if err != nil {
		err = opError("write", c.remote, err)
	}
	return n, err
}

// CloseWrite lets the other end read what is buffered and then EOF.
func (c *conn) CloseWrite() error {
	c.out.update(func() { c.out.writeClosed = true })
	return nil
}

func (c *conn) Close() error {
	c.in.update(func() { c.in.readClosed, c.in.buf = true, bytes.Buffer{} })
	return c.CloseWrite()
}

func (c *conn) LocalAddr() net.Addr  { return c.local }
func (c *conn) RemoteAddr() net.Addr { return c.remote }

func (c *conn) SetDeadline(t time.Time) error {
	_ = c.SetReadDeadline(t)
	return c.SetWriteDeadline(t)
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.in.update(func() { c.in.readDeadline = t })
	return nil
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.out.update(func() { c.out.writeDeadline = t })
	return nil
}
