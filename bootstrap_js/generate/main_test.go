package main

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCommittedBundleIsFresh(t *testing.T) {
	files, err := bundle("..")
	require.NoError(t, err)
	require.Len(t, files, 3)
	for _, file := range files {
		committed, err := os.ReadFile(file.Path)
		require.NoError(t, err)
		require.True(t, bytes.Equal(committed, file.Contents), "%s is stale: run go generate ./bootstrap_js", file.Path)
	}
}
