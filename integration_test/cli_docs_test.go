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

// A console block shows commands with their output; a sh block shows commands whose output varies.
func TestCommandLinePageRunsAsWritten(t *testing.T) {
	page, err := os.ReadFile("../docs/cli.md")
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```(console|sh)\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	require.NotEmpty(t, blocks)
	prompt := regexp.MustCompile(`(?m)^\$ (.*\n)`)
	server, dir := newManager(t), t.TempDir()

	for _, block := range blocks {
		script, showsOutput := block[2], block[1] == "console"
		if showsOutput {
			script = ""
			for _, line := range prompt.FindAllStringSubmatch(block[2], -1) {
				script += line[1]
			}
		}
		shell := exec.CommandContext(t.Context(), "sh", "-ec", script)
		shell.Dir = dir
		shell.Env = append(os.Environ(), "DENOPOOL_SERVER="+server.URL,
			"PATH="+strings.Join([]string{filepath.Dir(binary(t)), os.Getenv("PATH")}, string(os.PathListSeparator)))
		out := finish(t, shell)
		require.Zero(t, out.Code, "%s\n%s", script, out.Stderr)
		if showsOutput {
			assert.Equal(t, prompt.ReplaceAllString(block[2], ""), out.Stdout)
		}
	}
}
