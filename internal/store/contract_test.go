package store

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/internal/testnats"
)

const (
	patience = 30 * time.Second
	tick     = 5 * time.Millisecond
)

// onEachStore runs a test of the contract. Each call of open opens the same store again.
func onEachStore(t *testing.T, test func(t *testing.T, open func() Store)) {
	t.Run("bbolt", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "store.db")
		test(t, func() Store {
			s, err := OpenBolt(path)
			require.NoError(t, err)
			t.Cleanup(func() { assert.NoError(t, s.Close()) })
			return s
		})
	})
	t.Run("JetStream", func(t *testing.T) {
		server := testnats.Start(t)
		test(t, func() Store { return openNode(t, server) })
	})
}

func put(t *testing.T, s Store, kind Kind, name, text string) error {
	return s.Update(t.Context(), func(d Definitions) error {
		d[kind][name] = text
		return nil
	})
}

func TestChangesOutliveTheStore(t *testing.T) {
	onEachStore(t, func(t *testing.T, open func() Store) {
		s := open()
		const oddName = "größe *.> \n"
		require.NoError(t, put(t, s, Function, "a", "first"))
		require.NoError(t, put(t, s, Function, "a", "second"))
		require.NoError(t, put(t, s, Rule, "a", ""))
		require.NoError(t, put(t, s, Stream, oddName, strings.Repeat("x", 500_000)))
		require.NoError(t, put(t, s, Settings, "gone", "soon"))
		require.NoError(t, s.Update(t.Context(), func(d Definitions) error {
			delete(d[Settings], "gone")
			return nil
		}))

		want := Definitions{Function: {"a": "second"}, Rule: {"a": ""}, Stream: {oddName: strings.Repeat("x", 500_000)}, Settings: {}}
		assert.Equal(t, want, s.Current())
		require.NoError(t, s.Close())
		reopened := open()
		assert.Equal(t, want, reopened.Current())
		assert.NotEmpty(t, s.ID())
		assert.Equal(t, s.ID(), reopened.ID())
	})
}

func TestAFailedEditChangesNothing(t *testing.T) {
	onEachStore(t, func(t *testing.T, open func() Store) {
		s := open()
		require.NoError(t, put(t, s, Function, "a", "kept"))
		refusal := errors.New("no")
		require.ErrorIs(t, s.Update(t.Context(), func(d Definitions) error {
			clear(d[Function])
			return refusal
		}), refusal)

		assert.Equal(t, "kept", s.Current()[Function]["a"])
		require.NoError(t, s.Close())
		assert.Equal(t, "kept", open().Current()[Function]["a"])
	})
}

func TestAChangeIsSignalledAndLeavesEarlierViewsAlone(t *testing.T) {
	onEachStore(t, func(t *testing.T, open func() Store) {
		s := open()
		before := s.Current()
		require.NoError(t, put(t, s, Function, "a", "new"))

		assert.Len(t, s.Changed(), 1)
		assert.Empty(t, before[Function])
	})
}

func TestOneTransactionReplacesThousandsOfDefinitions(t *testing.T) {
	onEachStore(t, func(t *testing.T, open func() Store) {
		s := open()
		require.NoError(t, put(t, s, Function, "old", "x"))
		require.NoError(t, s.Update(t.Context(), func(d Definitions) error {
			clear(d[Function])
			for i := range 2000 {
				d[Function][fmt.Sprint("f", i)] = strconv.Itoa(i)
			}
			return nil
		}))
		require.NoError(t, s.Close())

		functions := open().Current()[Function]
		assert.Len(t, functions, 2000)
		assert.Equal(t, "1999", functions["f1999"])
	})
}

func TestConcurrentUpdatesAreSerial(t *testing.T) {
	onEachStore(t, func(t *testing.T, open func() Store) {
		s := open()
		appendConcurrently(t, s, s, s)
		assert.Len(t, s.Current()[Rule]["count"], 30)
	})
}

// appendConcurrently adds ten characters to one definition through each store.
func appendConcurrently(t *testing.T, stores ...Store) {
	var writers sync.WaitGroup
	for _, s := range stores {
		writers.Go(func() {
			for range 10 {
				assert.NoError(t, s.Update(t.Context(), func(d Definitions) error {
					d[Rule]["count"] += "x"
					return nil
				}))
			}
		})
	}
	writers.Wait()
}
