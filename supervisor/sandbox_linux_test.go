package supervisor

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
)

// Deno gets every permission here, so only Landlock can refuse. A kernel
// without it must still start the process, and Landlock must report which it is.
func TestLandlockRefusesWhatDenoWouldAllow(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	secret := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(secret, []byte("x"), 0o600))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	script := fmt.Sprintf(`data:text/javascript,for (const attempt of [
			() => Deno.readFile(%[1]q),
			() => Deno.writeTextFile(%[1]q + "2", ""),
			() => Deno.listen({ hostname: "127.0.0.1", port: 0 }),
			() => Deno.connect({ hostname: Deno.args[0], port: %[2]d }),
		]) try { await attempt(); console.log("true") } catch (e) { console.log(e.name === "PermissionDenied" ? "false" : e) }`,
		secret, listener.Addr().(*net.TCPAddr).Port)

	for network, host := range map[bool]string{true: "localhost", false: "127.0.0.1"} {
		var output bytes.Buffer
		cmd := exec.Command("deno", "run", "--no-config", "--allow-all", script, host)
		cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = []string{"DENO_DIR=/dev/null/d", "DENO_NO_PACKAGE_JSON=1"}, "/", &output, &output
		require.True(t, runSandboxed(t, cmd, network), output.String())

		abi, _ := landlockFor(cmd.Path)
		files, sockets := abi < 1, abi < 4 || network
		assert.Equal(t, fmt.Sprintf("%t\n%t\n%t\n%t\n", files, files, sockets, sockets), output.String())
		assert.Equal(t, abi > 0, Landlock(cmd.Path) == nil)
	}
	assert.NoError(t, os.WriteFile(secret, nil, 0o600), "the host keeps its own access")
}

func runSandboxed(t *testing.T, cmd *exec.Cmd, network bool) (succeeded bool) {
	t.Helper()
	exited := make(chan struct{})
	require.NoError(t, startSandboxed(cmd, network, exited))
	<-exited
	return cmd.ProcessState.Success()
}

func TestWrapperScriptRunsWithoutLandlockAndSaysSo(t *testing.T) {
	wrapper := filepath.Join(t.TempDir(), "deno")
	require.NoError(t, os.WriteFile(wrapper, []byte("#!/bin/sh\nexit 0\n"), 0o700))
	cmd := exec.Command(wrapper)
	assert.True(t, runSandboxed(t, cmd, false))
	assert.Error(t, Landlock(wrapper))
}

func TestDisposableThreadIsNeverTheMainThread(t *testing.T) {
	for range 200 {
		thread := make(chan int)
		go onDisposableThread(func() { thread <- unix.Gettid() })
		require.NotEqual(t, os.Getpid(), <-thread)
	}
}
