package datapath

import (
	"net"
	"sync"
	"time"
)

// connSet holds the open connections of a socket or member. It has its own lock, as they close from any goroutine.
type connSet struct {
	mu   sync.Mutex
	open map[*trackedConn]bool
}

// track keeps conn in the set until it is closed, which it is after idle without traffic unless idle is zero.
func (s *connSet) track(conn net.Conn, idle time.Duration) *trackedConn {
	tracked := &trackedConn{Conn: conn, set: s, idle: idle}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		s.open = map[*trackedConn]bool{}
	}
	s.open[tracked] = true
	if idle > 0 {
		tracked.timer = time.AfterFunc(idle, func() { _ = tracked.Close() })
	}
	return tracked
}

func (s *connSet) size() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.open)
}

func (s *connSet) cut() {
	s.mu.Lock()
	open := s.open
	s.open = nil
	s.mu.Unlock()
	for conn := range open {
		_ = conn.Close()
	}
}

type trackedConn struct {
	net.Conn
	set   *connSet
	idle  time.Duration
	timer *time.Timer
}

func (c *trackedConn) Read(b []byte) (int, error) { return c.used(c.Conn.Read(b)) }

func (c *trackedConn) Write(b []byte) (int, error) { return c.used(c.Conn.Write(b)) }

func (c *trackedConn) used(n int, err error) (int, error) {
	if n > 0 && c.timer != nil {
		c.timer.Reset(c.idle)
	}
	return n, err
}

func (c *trackedConn) CloseWrite() error {
	if conn, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return c.Close()
}

func (c *trackedConn) Close() error {
	c.set.mu.Lock()
	delete(c.set.open, c)
	if c.timer != nil {
		c.timer.Stop()
	}
	c.set.mu.Unlock()
	return c.Conn.Close()
}
