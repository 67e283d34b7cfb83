// Package process runs the sandbox's child processes: each logs to a file,
// explains its failures with the end of that log, and ends with its parent.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const (
	tailLines    = 15
	tailBytes    = 8 << 10
	pollInterval = 50 * time.Millisecond
)

// Command describes a process.
type Command struct {
	Path string
	Args []string
	// Env is the whole environment. Nothing is inherited.
	Env []string
	Dir string
	// LogFile is where both output streams are appended.
	LogFile string
}

// Process is a started command.
type Process struct {
	cmd      *exec.Cmd
	logFile  string
	logStart int64
	done     chan struct{}
}

// Start starts the command in a process group of its own, so that Ctrl-C
// reaches only the parent, which then stops its children in order.
func Start(c Command) (*Process, error) {
	log, err := os.OpenFile(c.LogFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &Process{cmd: exec.Command(c.Path, c.Args...), logFile: c.LogFile, done: make(chan struct{})}
	if p.logStart, err = log.Seek(0, io.SeekEnd); err != nil {
		return nil, err
	}
	p.cmd.Env = append([]string{}, c.Env...)
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = c.Dir, log, log
	p.cmd.SysProcAttr = childAttributes()

	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the starting thread ends,
		// so that thread is held for as long as the child lives.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", filepath.Base(c.Path), err)
	}
	return p, nil
}

// Run runs the command to its end, or kills it when ctx ends.
func Run(ctx context.Context, c Command) error {
	p, err := Start(c)
	if err != nil {
		return err
	}
	code, err := p.Wait(ctx)
	if err != nil {
		p.Kill()
		return err
	}
	if code != 0 {
		return p.Err()
	}
	return nil
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns the exit code, which is -1 after a fatal signal.
func (p *Process) Wait(ctx context.Context) (int, error) {
	select {
	case <-p.done:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return -1, context.Cause(ctx)
	}
}

// Stop sends SIGTERM and returns the exit code. If ctx ends first, it kills
// the process and returns an error.
func (p *Process) Stop(ctx context.Context) (int, error) {
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	code, err := p.Wait(ctx)
	if err != nil {
		p.Kill()
		return code, p.explain(fmt.Errorf("did not stop on SIGTERM: %w", err))
	}
	return code, nil
}

// Kill sends SIGKILL to the process and its group, and waits for its end.
func (p *Process) Kill() {
	if p.running() {
		_ = syscall.Kill(-p.PID(), syscall.SIGKILL)
	}
	<-p.done
}

func (p *Process) running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Err is nil while the process runs, and then tells how it ended.
func (p *Process) Err() error {
	if p.running() {
		return nil
	}
	return p.explain(fmt.Errorf("ended (%s)", p.cmd.ProcessState))
}

// Await polls until ready returns nil. It fails if the process or ctx ends first.
func (p *Process) Await(ctx context.Context, ready func(context.Context) error) error {
	// If another process took the port first, it may never answer. So the probe is cancelled when this process ends.
	probe, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-p.done:
			cancel()
		case <-probe.Done():
		}
	}()
	for {
		err := ready(probe)
		if err == nil {
			return nil
		}
		select {
		case <-p.done:
			return p.Err()
		case <-ctx.Done():
			return p.explain(fmt.Errorf("did not become ready: %w", errors.Join(context.Cause(ctx), err)))
		case <-time.After(pollInterval):
		}
	}
}

func (p *Process) explain(err error) error {
	return fmt.Errorf("%s %w; its log ends:\n%s", filepath.Base(p.cmd.Path), err, p.tail())
}

// tail returns the last lines that this run wrote.
func (p *Process) tail() string {
	log, err := os.Open(p.logFile)
	if err != nil {
		return err.Error()
	}
	defer log.Close()
	size, _ := log.Seek(0, io.SeekEnd)
	text, _ := io.ReadAll(io.NewSectionReader(log, max(p.logStart, size-tailBytes), tailBytes))
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return "    " + strings.Join(lines[max(0, len(lines)-tailLines):], "\n    ")
}

// Signal sends a signal to this process alone. It fails once the process has ended.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }
