package sandbox

import "syscall"

// Freeze stops the controller's process with SIGSTOP, as a paused machine would. Its connections stay open.
func (c *Controller) Freeze() error { return c.signal(syscall.SIGSTOP) }

// Thaw lets a frozen controller go on.
func (c *Controller) Thaw() error { return c.signal(syscall.SIGCONT) }

func (c *Controller) signal(signal syscall.Signal) error {
	p := c.current()
	if p == nil {
		return errNotStarted
	}
	return p.Signal(signal)
}
