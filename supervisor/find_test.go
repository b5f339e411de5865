//go:build unix

package supervisor

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFindLooksBehindNpmsWrappers(t *testing.T) {
	for wrapper, binary := range map[string]string{
		"lib/node_modules/deno/bin.cjs": "lib/node_modules/deno/node_modules/@deno/linux-x64-glibc/deno",
		"node_modules/deno/bin.cjs":     "node_modules/@deno/linux-x64-glibc/deno",
		"npm/deno.cmd":                  "npm/node_modules/deno/node_modules/@deno/win32-x64/deno.exe",
		"node_modules/.bin/deno.cmd":    "node_modules/@deno/win32-x64/deno.exe",
	} {
		root, err := filepath.EvalSymlinks(t.TempDir())
		require.NoError(t, err)
		wrapper, binary = filepath.Join(root, wrapper), filepath.Join(root, binary)
		for _, path := range []string{wrapper, binary} {
			require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
			require.NoError(t, os.WriteFile(path, nil, 0o700))
		}
		found, err := Find(wrapper)
		require.NoError(t, err)
		assert.Equal(t, binary, found)
	}
}
