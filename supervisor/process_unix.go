//go:build unix

package supervisor

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// kill ends a process and, where it leads a group, what a wrapper script started.
func kill(process *os.Process) {
	if process.Signal(syscall.Signal(0)) == nil {
		_ = syscall.Kill(-process.Pid, syscall.SIGKILL)
		_ = process.Kill()
	}
}

func exitOf(state *os.ProcessState) Exit {
	if state == nil {
		return Exit{Description: "ended"}
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return Exit{
			Description: fmt.Sprintf("was ended by signal %s (%s)", unix.SignalName(status.Signal()), status.Signal()),
			Killed:      status.Signal() == syscall.SIGKILL,
			Aborted:     status.Signal() == syscall.SIGABRT,
		}
	}
	return Exit{Description: fmt.Sprintf("exited with code %d", state.ExitCode())}
}
