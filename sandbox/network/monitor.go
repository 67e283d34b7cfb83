package network

import (
	"os"
	"sync"
	"time"
)

// monitor is a lock with a condition whose waits end at a deadline.
type monitor struct {
	sync.Mutex
	changed chan struct{}
}

// wake ends every wait. The lock must be held.
func (m *monitor) wake() {
	if m.changed != nil {
		close(m.changed)
		m.changed = nil
	}
}

// update makes a change under the lock and lets the waiters see it.
func (m *monitor) update(change func()) {
	m.Lock()
	defer m.Unlock()
	change()
	m.wake()
}

// await blocks until ready holds or the deadline passes. The lock must be
// held. The deadline is a pointer because it may move during the wait.
func (m *monitor) await(deadline *time.Time, ready func() bool) error {
	for {
		if !deadline.IsZero() && !time.Now().Before(*deadline) {
			return os.ErrDeadlineExceeded
		}
		if ready() {
			return nil
		}
		m.sleep(*deadline)
	}
}

func (m *monitor) sleep(deadline time.Time) {
	if m.changed == nil {
		m.changed = make(chan struct{})
	}
	changed := m.changed
	var expired <-chan time.Time
	if !deadline.IsZero() {
		timer := time.NewTimer(time.Until(deadline))
		defer timer.Stop()
		expired = timer.C
	}
	m.Unlock()
	defer m.Lock()
	select {
	case <-changed:
	case <-expired:
	}
}
