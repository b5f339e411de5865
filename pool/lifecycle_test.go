//go:build unix

package pool_test

import (
	"context"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
	"github.com/denopool/denopool/supervisor"
)

func TestPoolGrowsWhenCallsWaitAndShrinksWhenIdle(t *testing.T) {
	g := newGate()
	p := start(t, pool.Config{MinSize: 2, MaxSize: 4, IdleTimeout: 50 * time.Millisecond, HostFuncs: g.funcs()}, toolbox)
	assert.Len(t, p.Workers(), 2)

	calls := holdAtGate(t, p, g, "m", 4)
	calls = append(calls, pool.Start[int](t.Context(), p.Func("m", "act"), "", 0))
	stats := p.Stats()
	assert.Equal(t, []int{4, 0, 1}, []int{stats.Busy, stats.Starting, stats.Queued})
	worker := p.Workers()[0]
	assert.Equal(t, []string{"busy", "m", "act"}, []string{worker.State, worker.Module, worker.Func})

	g.open()
	assert.Empty(t, failures(calls))
	eventually(t, func() bool { return p.Stats().Workers == 2 })
	assert.Empty(t, p.Stats().Restarts)
}

func TestWorkerKilledWhileIdleFailsNoCall(t *testing.T) {
	p := start(t, pool.Config{MinSize: 4, MaxSize: 4}, toolbox)
	for range 10 {
		eventually(t, func() bool { return p.Stats().Idle == 4 })
		idleSince := time.Now()
		eventually(t, func() bool { return time.Since(idleSince) > time.Millisecond })
		for _, worker := range p.Workers() {
			require.NoError(t, syscall.Kill(worker.PID, syscall.SIGKILL))
		}
		require.Equal(t, 1, must[int](t, p.Func("m", "next")))
	}
}

func TestWorkerStoppedWhileIdleFailsNoCall(t *testing.T) {
	p := start(t, pool.Config{MaxSize: 1, ExecutionTimeout: time.Second}, toolbox)
	idleSince := time.Now()
	require.NoError(t, syscall.Kill(p.Workers()[0].PID, syscall.SIGSTOP))
	eventually(t, func() bool { return time.Since(idleSince) > 20*time.Millisecond })
	assert.Equal(t, 1, must[int](t, p.Func("m", "next")))
}

func TestWorkerKilledInACallFailsThatCallAlone(t *testing.T) {
	g := newGate()
	p := start(t, pool.Config{MaxSize: 4, HostFuncs: g.funcs()}, toolbox)
	calls := holdAtGate(t, p, g, "m", 4)
	require.NoError(t, syscall.Kill(p.Workers()[2].PID, syscall.SIGKILL))
	eventually(t, func() bool { stats := p.Stats(); return stats.Workers == 4 && stats.Idle == 1 })
	g.open()
	errs := failures(calls)
	require.Len(t, errs, 1)
	assert.Contains(t, asRuntimeError(t, pool.ErrCrashed, errs[0]).Message, "SIGKILL")
}

func TestRecycleFailsNoCall(t *testing.T) {
	g := newGate()
	p := start(t, pool.Config{MinSize: 2, MaxSize: 2, HostFuncs: g.funcs()}, toolbox)
	calls := holdAtGate(t, p, g, "m", 1)
	assert.ErrorIs(t, p.Recycle(99), pool.ErrValue)
	require.NoError(t, p.Recycle())
	g.open()
	assert.Empty(t, failures(calls))
	eventually(t, func() bool { return p.Stats().Idle == 2 })
	assert.Equal(t, 3, p.Workers()[0].ID)
}

func TestShutdownDrainsAndCloseDoesNot(t *testing.T) {
	for _, drain := range []bool{true, false} {
		g := newGate()
		p := start(t, pool.Config{MaxSize: 1, HostFuncs: g.funcs()}, toolbox)
		calls := append(holdAtGate(t, p, g, "m", 1), pool.Start[int](t.Context(), p.Func("m", "next")))
		pid := p.Workers()[0].PID

		if drain {
			done := make(chan error)
			go func() { done <- p.Shutdown(t.Context()) }()
			eventually(t, func() bool { return p.Stats().Closed })
			failure(t, pool.ErrClosed, p.Func("m", "next"))
			g.open()
			require.NoError(t, <-done)
			assert.Empty(t, failures(calls))
		} else {
			p.Close()
			errs := failures(calls)
			require.Len(t, errs, 2)
			assert.ErrorIs(t, errs[0], pool.ErrClosed)
			assert.ErrorIs(t, errs[1], pool.ErrClosed)
		}
		assert.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH)
		assert.ErrorIs(t, p.Register(t.Context(), pool.Module{Name: "late"}), pool.ErrClosed)
	}
}

func TestShutdownGivesUpWithItsContext(t *testing.T) {
	p := start(t, pool.Config{}, toolbox)
	spinning := pool.Start[any](t.Context(), p.Func("m", "spin"))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	assert.ErrorIs(t, p.Shutdown(ctx), context.DeadlineExceeded)
	_, err := spinning.Wait()
	assert.ErrorIs(t, err, pool.ErrClosed)
}

func shellScript(t *testing.T, body string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "deno")
	require.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\n"+body), 0o755))
	return path
}

func TestNewSaysWhyDenoWillNotStart(t *testing.T) {
	for deno, says := range map[string]string{
		filepath.Join(t.TempDir(), "absent"):                  "not found",
		shellScript(t, `echo "deno 1.46.3 (stable)"`):         "version 1.46.3 is too old",
		shellScript(t, `echo "error: bad flag" >&2; exit 64`): "exited with code 64: error: bad flag",
	} {
		for _, modules := range [][]pool.Module{nil, {{Name: "m"}}} {
			_, err := pool.New(t.Context(), pool.Config{Deno: deno, Modules: modules})
			assert.Contains(t, asRuntimeError(t, pool.ErrRuntime, err).Message, says)
		}
	}
}

func TestPoolBacksOffAndRecoversWhenDenoStopsStarting(t *testing.T) {
	deno, err := supervisor.Find("")
	require.NoError(t, err)
	broken := filepath.Join(t.TempDir(), "broken")
	p := start(t, pool.Config{Deno: shellScript(t, `[ -e `+broken+` ] && exit 1; exec `+deno+` "$@"`)}, toolbox)

	require.NoError(t, os.WriteFile(broken, nil, 0o600))
	require.NoError(t, p.Recycle())
	for range 200 {
		failure(t, pool.ErrRuntime, p.Func("m", "next"))
	}
	assert.Less(t, p.Stats().Restarts["start_failed"], uint64(10))
	assert.Contains(t, p.Stats().StartError, "code 1")

	require.NoError(t, os.Remove(broken))
	eventually(t, func() bool { return p.Stats().Idle == 1 })
	assert.Equal(t, 1, must[int](t, p.Func("m", "next")))
	assert.Empty(t, p.Stats().StartError)
}

func TestNewRefusesUnfitSettings(t *testing.T) {
	for says, config := range map[string]pool.Config{
		"MaxSize is 1":      {MinSize: 2, MaxSize: 1},
		"ExecutionTimeout":  {ExecutionTimeout: -1},
		"MemoryLimit":       {MemoryLimit: 256},
		"RootCAs":           {RootCAs: []byte("no")},
		"a,b":               {Network: pool.Allow("a,b")},
		"context.Context":   {HostFuncs: map[string]pool.HostFunc{"f": func(int) {}}},
		"identifier":        {HostFuncs: map[string]pool.HostFunc{"a.b": func(context.Context) {}}},
		"two modules":       {Modules: []pool.Module{{Name: "m"}, {Name: "m"}}},
		"the limit is 3":    {MaxSourceBytes: 3, Modules: []pool.Module{{Name: "m", Source: "1 + 1"}}},
		"module needs a na": {Modules: []pool.Module{{}}},
	} {
		_, err := pool.New(t.Context(), config)
		assert.Contains(t, asRuntimeError(t, pool.ErrValue, err).Message, says)
	}
}
