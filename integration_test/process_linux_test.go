package integration_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
)

// processStatus is /proc/PID/status, or empty if there is no such process.
func processStatus(pid int) map[string]string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	status := map[string]string{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(line, ":")
		status[name] = strings.TrimSpace(value)
	}
	return status
}

// childProcesses lists this process's children, unreaped ones too.
func childProcesses(t *testing.T) (children []int) {
	entries, err := os.ReadDir("/proc")
	require.NoError(t, err)
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && processStatus(pid)["PPid"] == strconv.Itoa(os.Getpid()) {
			children = append(children, pid)
		}
	}
	return children
}

// openDescriptors lists what a process has open, such as "pipe:[1234]".
func openDescriptors(t *testing.T, pid int) (targets []string) {
	links, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	require.NoError(t, err)
	for _, link := range links {
		if target, err := os.Readlink(link); err == nil {
			targets = append(targets, target)
		}
	}
	return targets
}

func TestWorkerInheritsNoVariableOrDescriptor(t *testing.T) {
	t.Setenv("HTTP_PROXY", "http://"+freeAddress(t))
	file, err := os.Open(tempFile(t, "held", ""))
	require.NoError(t, err)
	defer file.Close()
	site := startGuardSite(t, "127.0.0.1", nil)
	p := guardedPool(t, pool.Config{Network: pool.Allow(site.Address)}, fetchTextScript)
	worker := p.Workers()[0]

	environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", worker.PID))
	require.NoError(t, err)
	assert.NotRegexp(t, "PROXY|PATH=|HOME=", string(environment))
	assert.NotContains(t, openDescriptors(t, worker.PID), file.Name())
	arguments, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", worker.PID))
	require.NoError(t, err)
	assert.Contains(t, string(arguments), "\x00--allow-net="+site.Address+"\x00")
	assert.Equal(t, 1, strings.Count(string(arguments), "\x00--allow-"))
	assert.Equal(t, "ok", guardResult[string](t, p, "get", site.URL))
}

func TestInspectorSignalIsNeverDelivered(t *testing.T) {
	for _, network := range []pool.Network{pool.DenyAll(), pool.AllowAll()} {
		p := guardedPool(t, pool.Config{Network: network, MaxSize: 1}, `
			export const listen = () => (Deno.addSignalListener("SIGUSR1", () => {}), Deno.pid);
			export const signal = () => (Deno.kill(Deno.pid, "SIGUSR1"), Deno.pid)`)
		pid := p.Workers()[0].PID
		hasSignal := func(id int, field string) bool {
			mask, err := strconv.ParseUint(processStatus(id)[field], 16, 64)
			return err == nil && mask&(1<<(syscall.SIGUSR1-1)) != 0
		}
		require.True(t, hasSignal(pid, "SigBlk"))
		require.Equal(t, pid, guardResult[int](t, p, "signal"))
		require.Equal(t, pid, guardResult[int](t, p, "listen"))
		assert.True(t, hasSignal(pid, "ShdPnd"), "the signal stays pending")
	}
}

func TestNoWorkerOutlivesAKilledParent(t *testing.T) {
	script := tempFile(t, "spin.js", `export function spin() { console.log("worker", Deno.pid); while (true); }`)
	cmd := command(t, "run", script, "spin", "--timeout", "1h")
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	line, err := bufio.NewReader(stderr).ReadString('\n')
	require.NoError(t, err)
	_, after, _ := strings.Cut(line, "worker ")
	var pid int
	_, err = fmt.Sscanf(after, "%d", &pid)
	require.NoError(t, err, line)
	worker, _ := os.FindProcess(pid)
	defer func() { _, _ = worker.Kill(), worker.Release() }()
	require.Equal(t, strconv.Itoa(cmd.Process.Pid), processStatus(pid)["PPid"])

	require.NoError(t, cmd.Process.Kill())
	require.Error(t, cmd.Wait())
	assert.Eventually(t, func() bool {
		state := processStatus(pid)["State"]
		return state == "" || state[0] == 'Z'
	}, patience, pollInterval)
}

// The binary runs as a user with no home, in a folder that it cannot write.
func TestRunsUnprivilegedWithNothingWritable(t *testing.T) {
	site := startGuardSite(t, "127.0.0.1", nil)
	dir, err := os.MkdirTemp("", "denopool-unprivileged-")
	require.NoError(t, err)
	defer func() { _, _ = os.Chmod(dir, 0o700), os.RemoveAll(dir) }()
	deno, err := exec.LookPath("deno")
	require.NoError(t, err)
	copyProgram(t, deno, filepath.Join(dir, "deno"))
	copyProgram(t, binary(t), filepath.Join(dir, "denopool"))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "get.ts"), []byte(`
		import { createHash } from "node:crypto";
		export const get = async (url: string) => await (await fetch(url)).text() + createHash("md5").digest("hex")[0]`), 0o644))
	require.NoError(t, os.Chmod(dir, 0o555))

	cmd := exec.CommandContext(t.Context(), "./denopool", "run", "get.ts", "get", strconv.Quote(site.at("localhost")), "--allow-net", "localhost")
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir, "TMPDIR=" + dir}
	if os.Geteuid() == 0 {
		const nobody = 65534
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	assert.Equal(t, outcome{Stdout: "\"okd\"\n"}, finish(t, cmd))
}

func copyProgram(t *testing.T, from, to string) {
	source, err := os.Open(from)
	require.NoError(t, err)
	defer source.Close()
	target, err := os.OpenFile(to, os.O_CREATE|os.O_WRONLY, 0o755)
	require.NoError(t, err)
	_, err = io.Copy(target, source)
	require.NoError(t, err)
	require.NoError(t, target.Close())
}
