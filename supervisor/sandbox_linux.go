package supervisor

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// startSandboxed starts cmd in its own process group, behind Landlock, deaf to
// SIGUSR1 and bound to die with this process. It closes exited once cmd is reaped.
//
// A child inherits the first two restrictions from the thread that forks it,
// and the parent-death signal fires when that thread ends. So each child gets
// a thread of its own, which runs nothing else and ends just after the child.
func startSandboxed(cmd *exec.Cmd, network bool, exited chan<- struct{}) error {
	pidfd := -1
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL, PidFD: &pidfd}
	started := make(chan error)
	go onDisposableThread(func() {
		if err := startFromThisThread(cmd, network); err != nil {
			started <- err
			return
		}
		started <- nil
		awaitExit(pidfd)
		reap(cmd, exited)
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

// awaitExit waits in Go's poller, if the kernel gave a pidfd. Blocking in cmd.Wait instead would
// keep one of the scheduler's processors from running calls for up to 20 ms.
func awaitExit(pidfd int) {
	if pidfd < 0 {
		return
	}
	_ = unix.SetNonblock(pidfd, true)
	file := os.NewFile(uintptr(pidfd), "pidfd")
	defer func() { _ = file.Close() }()
	raw, _ := file.SyscallConn() // It fails only for a nil file.
	_ = raw.Read(func(fd uintptr) bool {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return ready > 0
	})
	_ = unix.SetNonblock(pidfd, false) // cmd shares the flag.
}
