//go:build !linux

package supervisor

import (
	"errors"
	"os/exec"
)

// startSandboxed starts cmd, and closes exited once it is reaped. Outside Linux, Deno's permissions are the only wall.
func startSandboxed(cmd *exec.Cmd, _ bool, exited chan<- struct{}) error {
	err := cmd.Start()
	if err == nil {
		go reap(cmd, exited)
	}
	return err
}

// Landlock returns nil if workers started from the Deno binary at path run
// behind Landlock, and otherwise the reason why they do not.
func Landlock(string) error { return errors.New("only Linux has Landlock") }
