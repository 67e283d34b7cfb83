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
	// PeakMemory is the largest resident size, in bytes.
	PeakMemory int64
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

func parseUsage(stat, status string) (Usage, error) {
	// The program's name, in parentheses, may hold spaces. See proc_pid_stat(5) for the fields after it.
	const userField, systemField = 11, 12
	fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
	_, peak, _ := strings.Cut(status, "VmHWM:")
	peak, _, _ = strings.Cut(peak, "kB")
	if len(fields) <= systemField {
		return Usage{}, fmt.Errorf("the process's stat is too short: %q", stat)
	}
	user, userErr := strconv.ParseInt(fields[userField], 10, 64)
	system, systemErr := strconv.ParseInt(fields[systemField], 10, 64)
	kibibytes, peakErr := strconv.ParseInt(strings.TrimSpace(peak), 10, 64)
	if err := errors.Join(userErr, systemErr, peakErr); err != nil {
		return Usage{}, fmt.Errorf("parse the process's usage: %w", err)
	}
	return Usage{CPU: time.Duration(user+system) * tick, PeakMemory: kibibytes << 10}, nil
}
