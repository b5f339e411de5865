//go:build !linux

package supervisor

import (
	"errors"
	"os/exec"
)

// startSandboxed starts cmd. Outside Linux, Deno's permissions are the only wall.
func startSandboxed(cmd *exec.Cmd, _ bool) error { return cmd.Start() }

// Landlock returns nil if workers started from the Deno binary at path run
// behind Landlock, and otherwise the reason why they do not.
func Landlock(string) error { return errors.New("only Linux has Landlock") }
