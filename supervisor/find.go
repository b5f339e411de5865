package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/mod/semver"
)

// MinVersion is the oldest Deno whose permission checks we rely on.
const MinVersion = "2.9.6"

const howToInstall = "install Deno " + MinVersion + " or later (`npm install -g deno`, or see https://deno.com), or set DENOPOOL_DENO to its path"

// Find returns the absolute path of the Deno binary: path if it is given, else
// $DENOPOOL_DENO, deno on PATH, or the copy that scripts/install-deno made.
func Find(path string) (string, error) {
	if path == "" {
		path = os.Getenv("DENOPOOL_DENO")
	}
	if path != "" {
		found, err := locate(path)
		if err != nil {
			return "", fmt.Errorf("deno was not found (%w): %s", err, howToInstall)
		}
		return found, nil
	}
	if found, err := locate("deno"); err == nil {
		return found, nil
	}
	if cache, err := os.UserCacheDir(); err == nil {
		if found, err := locate(filepath.Join(cache, "denopool", "deno")); err == nil {
			return found, nil
		}
	}
	return "", errors.New("deno was not found: " + howToInstall)
}

func locate(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", err
	}
	if path, err = filepath.Abs(path); err != nil {
		return "", err
	}
	// npm's command is a Node wrapper, on which kills and limits would land instead of on Deno.
	target, _ := filepath.EvalSymlinks(path)
	if base := filepath.Base(target); base == "bin.cjs" || strings.EqualFold(base, "deno.cmd") {
		for _, modules := range []string{"node_modules", "..", "node_modules/deno/node_modules"} {
			if binaries, _ := filepath.Glob(filepath.Join(filepath.Dir(target), modules, "@deno/*/deno*")); len(binaries) > 0 {
				return binaries[0], nil
			}
		}
	}
	return path, nil
}

// askVersion returns what deno --version reports, or "".
func askVersion(path string) string {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, "--version")
	cmd.Env, cmd.WaitDelay = environment(), 100*time.Millisecond
	output, _ := cmd.Output()
	if words := strings.Fields(string(output)); len(words) > 1 && words[0] == "deno" {
		return words[1]
	}
	return ""
}

func checkVersion(version string) error {
	if semver.Compare("v"+version, "v"+MinVersion) < 0 {
		return fmt.Errorf("version %s is too old: %s", version, howToInstall)
	}
	return nil
}
