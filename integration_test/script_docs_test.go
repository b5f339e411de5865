package integration_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	pageFile    = regexp.MustCompile("(?s)```[jt]s\n(// (\\S+)\n.*?)```")
	pageConsole = regexp.MustCompile("(?s)```console\n\\$ (.*?)```")
)

// followPage saves a page's scripts in dir under the names in their first lines, then runs each command of its console
// blocks there and compares the output.
func followPage(t *testing.T, page, dir string) {
	t.Helper()
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	for _, file := range pageFile.FindAllSubmatch(text, -1) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, string(file[2])), file[1], 0o600))
	}
	blocks := pageConsole.FindAllStringSubmatch(string(text), -1)
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		for step := range strings.SplitSeq(block[1], "\n$ ") {
			line, want, _ := strings.Cut(step, "\n")
			cmd := exec.CommandContext(t.Context(), "sh", "-c", line)
			cmd.Dir = dir
			cmd.Env = append(cmd.Environ(), "PATH="+filepath.Dir(binary(t))+string(os.PathListSeparator)+os.Getenv("PATH"))
			got, err := cmd.CombinedOutput()
			assert.Equal(t, strings.TrimSpace(want), strings.TrimSpace(string(got)), line)
			require.Equal(t, strings.HasPrefix(want, "denopool: "), err != nil, "%s: %v", line, err)
		}
	}
}

func TestScriptsPage(t *testing.T) {
	followPage(t, "../docs/scripts.md", t.TempDir())
}

// The examples run where they are, since one is a Go program of this module. Git ignores what they leave.
func TestExamplesWithPackages(t *testing.T) {
	for _, name := range []string{"zod", "openai"} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join("../examples", name)
			t.Cleanup(func() { assert.NoError(t, os.RemoveAll(filepath.Join(dir, "node_modules"))) })
			followPage(t, filepath.Join(dir, "README.md"), dir)
		})
	}
}
