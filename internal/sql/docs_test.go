package sql

import (
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/internal/sql/builtin"
)

func TestManualNamesEveryFunction(t *testing.T) {
	page, err := os.ReadFile("../../docs/sql.md")
	require.NoError(t, err)
	for _, name := range slices.Concat(unsupportedFunctions, slices.Collect(maps.Keys(builtin.Scalars)),
		slices.Collect(maps.Keys(builtin.Aggregates)), slices.Collect(maps.Keys(builtin.Analytics))) {
		assert.Regexp(t, "(?i)`"+name+"[`(]", string(page), name)
	}
}
