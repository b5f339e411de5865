package bundle

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/evanw/esbuild/pkg/api"
)

var (
	npmSpecifier = regexp.MustCompile(`^npm:(@?[^@]+?)(?:@[^/]+)?(/.*)?$`)
	urlSpecifier = regexp.MustCompile(`^(?:https?|jsr|file):`)
)

// resolveFunc decides about one import, given what esbuild found for it. An empty result accepts that.
type resolveFunc func(api.OnResolveArgs, api.ResolveResult) (api.OnResolveResult, error)

// ownQuery marks our questions to esbuild, which come back to our plugin.
type ownQuery struct{}

// onImport passes resolve every import but those that are left to the worker: Node's built-ins, and URLs and absolute
// paths that are asked for at run time, which the sandbox then refuses.
func onImport(build api.PluginBuild, resolve resolveFunc) {
	build.OnResolve(api.OnResolveOptions{Filter: ".*"}, func(args api.OnResolveArgs) (api.OnResolveResult, error) {
		switch {
		case args.Kind == api.ResolveEntryPoint:
			return api.OnResolveResult{Path: args.Path}, nil
		case args.PluginData == ownQuery{}:
			return api.OnResolveResult{}, nil
		case isAbsolute(args.Path) && args.Kind != api.ResolveJSImportStatement:
			return api.OnResolveResult{External: true}, nil
		}
		found := build.Resolve(npmSpecifier.ReplaceAllString(args.Path, "$1$2"), api.ResolveOptions{
			Importer: args.Importer, ResolveDir: args.ResolveDir, Kind: args.Kind, With: args.With, PluginData: ownQuery{},
		})
		if found.External && !isAbsolute(args.Path) {
			return api.OnResolveResult{}, nil
		}
		return resolve(args, found)
	})
}

func isAbsolute(specifier string) bool {
	return urlSpecifier.MatchString(specifier) || filepath.IsAbs(specifier)
}

// resolver refuses the imports that cannot be bundled, and notes those that may stay missing.
type resolver struct {
	mu      sync.Mutex
	missing []string
}

func (r *resolver) resolve(args api.OnResolveArgs, found api.ResolveResult) (result api.OnResolveResult, err error) {
	switch {
	case isAbsolute(args.Path):
		err = fmt.Errorf("cannot import %q: use a relative path, or a package in node_modules", args.Path)
	case len(found.Errors) > 0 && args.Kind == api.ResolveJSImportStatement:
		err = fmt.Errorf("cannot find %q to bundle it: check the path, or install the package with npm", args.Path)
	case len(found.Errors) > 0:
		r.mu.Lock()
		defer r.mu.Unlock()
		r.missing = append(r.missing, args.Path)
		result.External = true
	case strings.HasPrefix(args.Path, "npm:"):
		result.Path = found.Path
	}
	return result, err
}

// checkFile keeps a script from reading the user's other files, such as credentials, by importing them as data.
// It judges files rather than imports, because a computed import such as "../" + name brings in many.
func (s *script) checkFile(file api.OnLoadArgs) error {
	if IsCode(file.Path) && len(file.With) == 0 || s.inProject(file.Path) {
		return nil
	}
	return fmt.Errorf("cannot import %s: a data file must be in the script's project, "+
		"which is the nearest folder with a package.json, or else the script's own", file.Path)
}

func (s *script) inProject(path string) bool {
	if slices.Contains(strings.Split(filepath.ToSlash(path), "/"), "node_modules") {
		return true
	}
	relative, err := filepath.Rel(projectRoot(filepath.Dir(s.real)), path)
	return err == nil && filepath.IsLocal(relative)
}

// projectRoot stops short of the home folder, where a stray package.json is common.
func projectRoot(scriptDir string) string {
	home, _ := os.UserHomeDir()
	for dir := scriptDir; dir != home && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "package.json")); err == nil {
			return dir
		}
	}
	return scriptDir
}
