package integration_test

import (
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
)

type neighbourAnswer struct {
	Value []string `json:"value"`
	Ticks int      `json:"ticks"`
}

// afterNeighbour runs a function with two innocent calls waiting behind it on
// one worker. It checks those, and returns the function's own error.
func afterNeighbour(t *testing.T, p *pool.Pool, name string) error {
	t.Helper()
	want := neighbourAnswer{Value: []string{name, "né"}}
	first := pool.Start[any](t.Context(), p.Func("m", name))
	for _, call := range []*pool.Pending[neighbourAnswer]{
		pool.Start[neighbourAnswer](t.Context(), p.Func("m", "quick"), want.Value),
		pool.Start[neighbourAnswer](t.Context(), p.Func("m", "innocent"), want.Value),
	} {
		got, err := call.Wait()
		assert.NoError(t, err, "after %s", name)
		assert.Equal(t, want, got, "after %s", name)
	}
	_, err := first.Wait()
	return err
}

func neighbourPool(t *testing.T, config pool.Config) *pool.Pool {
	config.MaxSize = 1
	return guardedPool(t, config, guardScript(t, "neighbours.js"))
}

func TestTimersEndWithTheirCall(t *testing.T) {
	p := neighbourPool(t, pool.Config{})
	for _, name := range strings.Fields("timeout interval spinningTimer nodeTimer abortTimer lateExit") {
		assert.NoError(t, afterNeighbour(t, p, "leftovers."+name), name)
	}
}

func TestLateErrorsAreLoggedAgainstTheirOwnCall(t *testing.T) {
	var log lockedBuffer
	p := neighbourPool(t, pool.Config{Logger: hclog.New(&hclog.LoggerOptions{Output: &log, JSONFormat: true})})
	for _, name := range []string{"rejection", "microtask"} {
		require.NoError(t, afterNeighbour(t, p, "late."+name))
		require.Contains(t, log.String(), "stray "+name)
		for line := range strings.Lines(log.String()) {
			if strings.Contains(line, "stray "+name) {
				assert.Contains(t, line, `"late.`+name+`"`)
			}
		}
	}
}

func TestExitCallsFailOnlyTheirOwnCall(t *testing.T) {
	p := neighbourPool(t, pool.Config{})
	for _, name := range strings.Fields("deno process abort signal") {
		assert.ErrorIs(t, afterNeighbour(t, p, "exits."+name), pool.ErrCrashed, name)
	}
}

func TestWritesToStandardOutputHarmNoCall(t *testing.T) {
	p := neighbourPool(t, pool.Config{})
	for _, name := range strings.Fields("sync unawaited binary stderr process descriptor") {
		assert.NoError(t, afterNeighbour(t, p, "writes."+name), name)
	}
}

func TestPatchedBuiltInsHarmNoOtherCall(t *testing.T) {
	site := startGuardSite(t, "127.0.0.1", nil)
	p := neighbourPool(t, pool.Config{Network: pool.AllowAll()})
	require.NoError(t, afterNeighbour(t, p, "patchTheRest"))
	assert.Equal(t, []string{"ok", "2", site.URL + "/"}, guardResult[[]string](t, p, "post", site.URL))
	require.NoError(t, afterNeighbour(t, p, "patchThen"))

	require.NoError(t, p.Register(t.Context(), pool.Module{Name: "other", Source: `export const f = async (list) => JSON.stringify(list.map(String))`}))
	text, err := pool.Call[string](t.Context(), p.Func("other", "f"), []int{1, 2})
	require.NoError(t, err)
	assert.Equal(t, `["1","2"]`, text)
}
