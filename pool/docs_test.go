package pool_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGoInTheManualIsFromTheExamples(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		return strings.ReplaceAll(string(text), "\t", "")
	}
	examples := read("example_test.go")
	for _, page := range []string{"../README.md", "../docs/library.md"} {
		blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read(page), -1)
		require.NotEmpty(t, blocks)
		for _, block := range blocks {
			assert.Contains(t, examples, block[1], page)
		}
	}
}
