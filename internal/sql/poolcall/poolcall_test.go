package poolcall_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/internal/sql/poolcall"
	"github.com/denopool/denopool/pool"
)

var counter = pool.Module{Name: "counter", Source: `var n = 0; function next(spin) { while (spin); return ++n }`}

func open(t *testing.T, scripts ...poolcall.Script) (*pool.Pool, *poolcall.Caller) {
	p, err := pool.New(t.Context(), pool.Config{MaxSize: 1})
	require.NoError(t, err)
	t.Cleanup(func() { p.Close() })
	caller, err := poolcall.Open(t.Context(), p, scripts)
	require.NoError(t, err)
	t.Cleanup(caller.Close)
	return p, caller
}

func TestSitesShareAWorkerOnlyWithinATenantAndNetwork(t *testing.T) {
	tenants, networked := counter, counter
	tenants.Tenant, networked.Network = "other", new(pool.Allow("127.0.0.1:1"))
	var scripts []poolcall.Script
	for _, module := range []pool.Module{counter, counter, tenants, networked} {
		scripts = append(scripts, poolcall.Script{Module: module, Func: "next"})
	}
	p, caller := open(t, scripts...)
	for site := range scripts {
		results, err := caller.Call(t.Context(), site, [][]any{{}, {}})
		require.NoError(t, err)
		assert.Equal(t, []any{1.0, 2.0}, []any{results[0].Value, results[1].Value})
	}
	reserved := 0
	for _, worker := range p.Workers() {
		if worker.Executions > 0 {
			reserved++
		}
	}
	assert.Equal(t, 3, reserved)
}

func TestEndlessLoopCostsOneCall(t *testing.T) {
	_, caller := open(t, poolcall.Script{Module: counter, Func: "next", Timeout: time.Second})
	results, err := caller.Call(t.Context(), 0, [][]any{{false}, {true}, {false}})
	require.NoError(t, err)
	assert.Equal(t, 1.0, results[0].Value)
	assert.ErrorIs(t, results[1].Err, pool.ErrTimeout)
	assert.Equal(t, 1.0, results[2].Value, "the new worker has new globals")
	assert.Equal(t, 1, caller.Restarts())
}

func TestCallsThatCouldNotBeMadeAreNotTheRowsFault(t *testing.T) {
	p, caller := open(t, poolcall.Script{Module: counter, Func: "next"})
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := caller.Call(ended, 0, [][]any{{}})
	assert.ErrorIs(t, err, pool.ErrCanceled)
	p.Close()
	_, err = caller.Call(t.Context(), 0, [][]any{{}})
	assert.ErrorIs(t, err, pool.ErrClosed)
}
