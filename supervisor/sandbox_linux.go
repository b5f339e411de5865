package supervisor

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// startSandboxed starts cmd in its own process group, behind Landlock, deaf to
// SIGUSR1 and bound to die with this process.
//
// A child inherits the first two restrictions from the thread that forks it,
// and the parent-death signal fires when that thread ends. So each child gets
// a thread of its own, which runs nothing else and ends just after the child.
func startSandboxed(cmd *exec.Cmd, network bool) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	go onDisposableThread(func() {
		if err := startFromThisThread(cmd, network); err != nil {
			started <- err
			return
		}
		pid := cmd.Process.Pid
		started <- nil
		awaitExit(pid)
	})
	return <-started
}

// onDisposableThread runs f on a thread that is destroyed when the calling goroutine ends.
func onDisposableThread(f func()) {
	runtime.LockOSThread()
	if unix.Gettid() != unix.Getpid() {
		f()
		return
	}
	// The main thread cannot be destroyed. Holding it makes the next goroutine take another.
	defer runtime.UnlockOSThread()
	moved := make(chan struct{})
	go onDisposableThread(func() {
		close(moved)
		f()
	})
	<-moved
}

func startFromThisThread(cmd *exec.Cmd, network bool) error {
	// A script may signal its own process, and on SIGUSR1 Deno opens its inspector.
	var blocked unix.Sigset_t
	blocked.Val[0] = 1 << (unix.SIGUSR1 - 1)
	if err := unix.PthreadSigmask(unix.SIG_BLOCK, &blocked, nil); err != nil {
		return fmt.Errorf("block SIGUSR1: %w", err)
	}
	if abi, err := landlockFor(cmd.Path); err == nil {
		if err := restrictThread(abi, cmd.Path, network); err != nil {
			return fmt.Errorf("apply Landlock: %w", err)
		}
	}
	return cmd.Start()
}

// awaitExit returns once the child has ended, and leaves it for cmd.Wait to reap.
func awaitExit(pid int) {
	for {
		err := unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil)
		if !errors.Is(err, unix.EINTR) {
			return
		}
	}
}
