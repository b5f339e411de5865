package integration_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
)

func TestWallsHoldWithAndWithoutANetwork(t *testing.T) {
	t.Setenv("GUARD_SECRET", "s3cret")
	secret := tempFile(t, "secret.js", `export default "s3cret"`)
	dir, site := filepath.Dir(secret), startGuardSite(t, "127.0.0.1", nil)

	for _, network := range []pool.Network{pool.DenyAll(), pool.AllowAll()} {
		p := guardedPool(t, pool.Config{Network: network}, guardScript(t, "walls.js"))
		names := guardResult[map[string][]string](t, p, "names")
		for _, name := range names["refused"] {
			assert.ErrorIs(t, guardError(t, p, "refused."+name, dir), pool.ErrDenied, "%s under %s", name, network)
		}
		for _, name := range names["failing"] {
			var failure *pool.RuntimeError
			if assert.ErrorAs(t, guardError(t, p, "failing."+name, dir, site.URL), &failure, name) {
				assert.Contains(t, []pool.Kind{pool.KindDenied, pool.KindThrown}, failure.Kind, "%s: %v", name, failure)
				assert.NotContains(t, failure.Error(), "s3cret")
			}
		}
		for _, specifier := range []string{"file://" + secret, site.URL + "/module.js"} {
			source := fmt.Sprintf("import secret from %q; export const f = () => secret", specifier)
			assert.Error(t, p.Register(t.Context(), pool.Module{Name: "importer", Source: source}), specifier)
		}
	}

	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, entries, 1)
	assert.Zero(t, site.Connections.Load())
}
