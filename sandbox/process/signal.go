package process

import "os"

// Signal sends a signal to this process alone. It fails once the process has ended.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }
