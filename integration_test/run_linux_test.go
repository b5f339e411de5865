package integration_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// endlessLines is an input that never ends.
type endlessLines struct{}

func (endlessLines) Read(p []byte) (int, error) { return copy(p, "1\n1\n1\n1\n"), nil }

func TestRunEachLeavesNoWorkerBehind(t *testing.T) {
	script := tempFile(t, "s.js", `function pid() { return Deno.pid }`)
	for name, stop := range map[string]func(*os.Process, io.Closer) error{
		"interrupt":   func(process *os.Process, _ io.Closer) error { return process.Signal(os.Interrupt) },
		"closed pipe": func(_ *os.Process, stdout io.Closer) error { return stdout.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			cmd := command(t, "run", script, "pid", "--each")
			cmd.Stdin = endlessLines{}
			stdout, err := cmd.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, cmd.Start())
			var pid int
			_, err = fmt.Fscanf(bufio.NewReader(stdout), `{"result":%d}`, &pid)
			require.NoError(t, err)

			require.NoError(t, stop(cmd.Process, stdout))
			_, _ = io.Copy(io.Discard, stdout)
			assert.Error(t, cmd.Wait())
			assert.Eventually(t, func() bool {
				stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
				return err != nil || bytes.Contains(stat, []byte(") Z "))
			}, patience, pollInterval)
		})
	}
}

func TestRunEachShowsProgressOnATerminal(t *testing.T) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	defer screen.Close()
	require.NoError(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err := os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)

	var stdout, shown lockedBuffer
	go func() { _, _ = io.Copy(&shown, screen) }()
	cmd := command(t, "run", tempFile(t, "s.js", runScript), "echo", "--each")
	cmd.Stdout, cmd.Stderr = &stdout, terminal
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	require.NoError(t, terminal.Close())
	_, err = io.WriteString(stdin, "1\n2\n")
	require.NoError(t, err)

	assert.Eventually(t, func() bool { return strings.Contains(shown.String(), "2 lines, 0 failed") }, patience, pollInterval)
	require.NoError(t, stdin.Close())
	require.NoError(t, cmd.Wait())
	assert.Equal(t, "{\"result\":1}\n{\"result\":2}\n", stdout.String())
	assert.Eventually(t, func() bool { return strings.HasSuffix(shown.String(), "\r\x1b[K") }, patience, pollInterval)
}
