//go:build !linux

package process

import "syscall"

// Without Linux's parent-death signal, children outlive a parent that is killed outright.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}
