package store

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
)

func filledBolt(t *testing.T) (Store, string) {
	path := filepath.Join(t.TempDir(), "store.db")
	s, err := OpenBolt(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	require.NoError(t, put(t, s, Function, "area", "function area() {}"+strings.Repeat(" ", 100_000)))
	return s, path
}

func requireRefusedUntouched(t *testing.T, path, reason string) {
	before, err := os.ReadFile(path)
	require.NoError(t, err)
	_, err = OpenBolt(path)
	require.ErrorContains(t, err, reason)
	require.ErrorContains(t, err, path)
	after, err := os.ReadFile(path)
	require.NoError(t, err)
	require.True(t, bytes.Equal(before, after), "the file was changed")
}

func TestBoltRefusesASecondOpener(t *testing.T) {
	_, path := filledBolt(t)
	requireRefusedUntouched(t, path, "in use by another process")
}

func TestBoltRefusesANewerFormat(t *testing.T) {
	s, path := filledBolt(t)
	require.NoError(t, s.(*boltStore).db.Update(func(tx *bbolt.Tx) error {
		return tx.Bucket(metaBucket).Put(formatKey, []byte("2"))
	}))
	require.NoError(t, s.Close())
	requireRefusedUntouched(t, path, "newer denopool")
}

func TestBoltRefusesADamagedFile(t *testing.T) {
	metaPages := 2 * os.Getpagesize()
	for name, damage := range map[string]func([]byte) []byte{
		"empty":     func([]byte) []byte { return nil },
		"text":      func([]byte) []byte { return bytes.Repeat([]byte("not a store\n"), 5000) },
		"truncated": func(file []byte) []byte { return file[:metaPages+100] },
		"zeroed":    func(file []byte) []byte { clear(file[metaPages:]); return file },
		"one byte":  func(file []byte) []byte { return bytes.ReplaceAll(file, []byte("area()"), []byte("arez()")) },
	} {
		t.Run(name, func(t *testing.T) {
			s, path := filledBolt(t)
			require.NoError(t, s.Close())
			file, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(path, damage(file), 0o600))
			requireRefusedUntouched(t, path, "damaged")
		})
	}
}

func TestBoltKeepsWhatItHasWhenItCannotGrow(t *testing.T) {
	s, path := filledBolt(t)
	s.(*boltStore).db.MaxSize = 1 << 20

	require.ErrorIs(t, put(t, s, Function, "area", strings.Repeat("x", 4<<20)), ErrUnavailable)
	assert.Contains(t, s.Current()[Function]["area"], "function area")

	require.NoError(t, s.Close())
	reopened, err := OpenBolt(path)
	require.NoError(t, err)
	assert.Equal(t, s.Current(), reopened.Current())
	require.NoError(t, reopened.Close())
}
