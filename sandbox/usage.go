package sandbox

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// tick is the unit of the times in /proc, which Linux fixes whatever its own clock rate.
const tick = 10 * time.Millisecond

// Usage is what a process has consumed since it started.
type Usage struct {
	// CPU is user and system time.
	CPU time.Duration
	// Memory is the resident size in bytes, and PeakMemory the largest since the start or [Controller.ResetPeakMemory].
	Memory, PeakMemory int64
}

// Usage reports on the running controller. It needs Linux.
func (c *Controller) Usage() (Usage, error) {
	if err := c.Err(); err != nil {
		return Usage{}, err
	}
	dir := fmt.Sprint("/proc/", c.current().PID())
	stat, statErr := os.ReadFile(dir + "/stat")
	status, statusErr := os.ReadFile(dir + "/status")
	if err := errors.Join(statErr, statusErr); err != nil {
		return Usage{}, fmt.Errorf("read the controller's usage, which only Linux offers: %w", err)
	}
	return parseUsage(string(stat), string(status))
}

// ResetPeakMemory lowers the running controller's peak to its resident size. It needs Linux.
func (c *Controller) ResetPeakMemory() error {
	if err := c.Err(); err != nil {
		return err
	}
	// proc_pid_clear_refs(5) gives the value.
	return os.WriteFile(fmt.Sprint("/proc/", c.current().PID(), "/clear_refs"), []byte("5"), 0)
}

func parseUsage(stat, status string) (Usage, error) {
	// The program's name, in parentheses, may hold spaces. See proc_pid_stat(5) for the fields after it.
	const userField, systemField = 11, 12
	fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
	if len(fields) <= systemField {
		return Usage{}, fmt.Errorf("the process's stat is too short: %q", stat)
	}
	user, userErr := strconv.ParseInt(fields[userField], 10, 64)
	system, systemErr := strconv.ParseInt(fields[systemField], 10, 64)
	memory, memoryErr := parseSize(status, "VmRSS:")
	peak, peakErr := parseSize(status, "VmHWM:")
	if err := errors.Join(userErr, systemErr, memoryErr, peakErr); err != nil {
		return Usage{}, fmt.Errorf("parse the process's usage: %w", err)
	}
	return Usage{CPU: time.Duration(user+system) * tick, Memory: memory, PeakMemory: peak}, nil
}

// parseSize returns a size of the process's status in bytes.
func parseSize(status, label string) (int64, error) {
	_, size, _ := strings.Cut(status, label)
	size, _, _ = strings.Cut(size, "kB")
	kibibytes, err := strconv.ParseInt(strings.TrimSpace(size), 10, 64)
	return kibibytes << 10, err
}
