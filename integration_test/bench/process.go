package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"
)

// patience is how long a process may take to start, answer or stop.
const patience = 20 * time.Second

// A child is a process with pipes to its standard input and output. It is stopped when its lab is cleaned up.
type child struct {
	*exec.Cmd
	in     io.WriteCloser
	out    *bufio.Reader
	stderr string // a file
}

// A stderrUse is what becomes of a child's standard error.
type stderrUse int

const (
	keepStderr stderrUse = iota // for explain
	dropStderr
	mergeStderr // with standard output
)

func (l *lab) start(cmd *exec.Cmd) (*child, error) { return l.startWith(cmd, keepStderr) }

func (l *lab) startWith(cmd *exec.Cmd, use stderrUse) (*child, error) {
	dir, err := l.tempDir()
	if err != nil {
		return nil, err
	}
	c := &child{Cmd: cmd, stderr: filepath.Join(dir, "stderr")}
	stderr, err := os.Create(c.stderr)
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	if c.in, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	c.out = bufio.NewReaderSize(out, 1<<20)
	cmd.Stderr = map[stderrUse]io.Writer{keepStderr: stderr, mergeStderr: cmd.Stdout}[use]
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	interrupt := func() {
		c.in.Close()
		out.Close()
		_ = cmd.Process.Signal(os.Interrupt) // it may have ended already
	}
	unwatch := context.AfterFunc(l.ctx, interrupt)
	l.onClose(func() {
		unwatch()
		interrupt()
		defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
		_ = cmd.Wait() // its results were checked; how it takes the signal does not matter
	})
	return c, nil
}

// explain adds what the child last wrote to standard error.
func (c *child) explain(err error) error {
	if err == nil {
		return nil
	}
	text, _ := os.ReadFile(c.stderr)
	return fmt.Errorf("%w; %s wrote %q", err, filepath.Base(c.Path), text[max(0, len(text)-400):])
}

func (l *lab) tempDir() (string, error) {
	dir, err := os.MkdirTemp("", "denopool-bench-")
	l.onClose(func() { os.RemoveAll(dir) })
	return dir, err
}

func (l *lab) tempFile(name, text string) (string, error) {
	dir, err := l.tempDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	return path, os.WriteFile(path, []byte(text), 0o644)
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// await repeats the attempt until it succeeds.
func (l *lab) await(attempt func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		if err := attempt(); err == nil || time.Now().After(deadline) || l.ctx.Err() != nil {
			return err
		}
	}
}

// awaitListener waits until the child accepts connections at the address.
func (l *lab) awaitListener(c *child, address string) error {
	return c.explain(l.await(func() error {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
		}
		return err
	}))
}

// footprint is what a process and its children have used. It needs Linux's /proc.
type footprint struct {
	cpuSeconds   float64
	proportional float64 // bytes, with shared pages divided among their users
	private      float64 // bytes that no file backs
	peak         float64 // resident bytes
}

func footprintOf(pid int) (footprint, error) {
	var sum footprint
	processes, err := procfs.AllProcs()
	for _, process := range processes {
		stat, statErr := process.Stat()
		if statErr != nil || stat.PID != pid && stat.PPID != pid {
			continue
		}
		memory, memoryErr := process.ProcSMapsRollup()
		status, statusErr := process.NewStatus()
		if stat.PID != pid && errors.Join(memoryErr, statusErr) != nil {
			continue // the worker of a deleted rule, which has just gone
		}
		err = errors.Join(err, memoryErr, statusErr)
		sum.cpuSeconds += stat.CPUTime()
		sum.proportional += float64(memory.Pss)
		sum.private += float64(memory.Anonymous)
		sum.peak += float64(status.VmHWM)
	}
	return sum, err
}
