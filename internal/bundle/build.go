package bundle

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf16"

	"github.com/evanw/esbuild/pkg/api"

	"github.com/denopool/denopool/pool"
)

var notInV8 = map[string]bool{"decorators": false}

// findings is what a script's own text says about its form.
type findings struct {
	imports      []string // all but Node's built-ins
	onlyRequires bool     // it is classic or CommonJS JavaScript, and gets every import by require
	hasExports   bool
}

// metafile is the part of esbuild's report that we read.
type metafile struct {
	Inputs  map[string]struct{ Format string }
	Outputs map[string]struct{ Exports []string }
}

func metafileOf(result api.BuildResult) (meta metafile) {
	_ = json.Unmarshal([]byte(result.Metafile), &meta) // empty when the build failed
	return meta
}

// scan parses the script without following its imports.
func (s *script) scan() (findings, error) {
	if !s.mayImport() {
		return findings{}, nil
	}
	var mu sync.Mutex
	imports := map[string]bool{}
	found := findings{onlyRequires: s.loader() == api.LoaderJS}
	options := s.options(s.source, func(args api.OnResolveArgs, _ api.ResolveResult) (api.OnResolveResult, error) {
		mu.Lock()
		defer mu.Unlock()
		imports[args.Path] = true
		found.onlyRequires = found.onlyRequires && args.Kind == api.ResolveJSRequireCall
		return api.OnResolveResult{External: true}, nil
	})
	result := api.Build(options)
	if len(result.Errors) > 0 {
		// Sloppy code, such as a with statement, is refused in a module.
		options.Format = api.FormatIIFE
		if len(api.Build(options).Errors) > 0 {
			return findings{}, s.fault(result.Errors[0])
		}
	}
	meta := metafileOf(result)
	for _, input := range meta.Inputs {
		found.onlyRequires = found.onlyRequires && input.Format != "esm"
	}
	for _, output := range meta.Outputs {
		found.hasExports = len(output.Exports) > 0
	}
	found.imports = slices.Sorted(maps.Keys(imports))
	return found, nil
}

func (s *script) bundle(found findings) (Result, error) {
	resolver := new(resolver)
	var result api.BuildResult
	if found.onlyRequires {
		result = s.buildClassic(found.imports, resolver)
	} else {
		result = s.buildModule(found.hasExports, resolver)
	}
	if len(result.Errors) > 0 {
		return Result{}, s.fault(result.Errors[0])
	}
	slices.Sort(resolver.missing)
	return Result{Source: string(result.OutputFiles[0].Contents), Missing: slices.Compact(resolver.missing)}, nil
}

// buildClassic leaves the script's text as it is, since a bundler would hide or rename its top-level functions.
// Below it goes a require function, which is hoisted, that holds the imports.
func (s *script) buildClassic(imports []string, resolver *resolver) api.BuildResult {
	var table strings.Builder
	for _, specifier := range imports {
		quoted, _ := json.Marshal(specifier)
		fmt.Fprintf(&table, "%s: () => require(%[1]s),\n", quoted)
	}
	options := s.options(s.source, resolver.resolve)
	options.EntryPoints = nil
	options.Stdin = &api.StdinOptions{
		Contents:   "module.exports = { __proto__: null,\n" + table.String() + "}",
		Sourcefile: "(imports)", ResolveDir: filepath.Dir(s.real),
	}
	options.Format, options.GlobalName = api.FormatIIFE, "$imports"
	options.Banner = map[string]string{"js": s.source + "\n;function require(id) {\nrequire.imports ??= (require => {"}
	options.Footer = map[string]string{"js": "return $imports; })(module.require);\n" +
		"return id in require.imports ? require.imports[id]() : module.require(id); }"}
	return api.Build(options)
}

var topLevelName = regexp.MustCompile(
	`(?m)(?:\bfunction\b[\s*]*|(?:^|[;}][ \t]*)(?:const|let|var|class)\s+)([A-Za-z_$][\w$]*)(?:\s*[(={]|\s*<\w|:)`)

// bundledMark tells the worker that the top-level names are no longer the script's own.
const bundledMark = "// Bundled by denopool."

func (s *script) buildModule(hasExports bool, resolver *resolver) api.BuildResult {
	source := s.source
	if !hasExports {
		// Otherwise esbuild would drop every function as unused. Getters make a wrong guess harmless.
		source += "\n;export default {"
		for _, match := range topLevelName.FindAllStringSubmatch(s.source, -1) {
			source += fmt.Sprintf("get %s() { return %[1]s },", match[1])
		}
		source += "}"
	}
	options := s.options(source, resolver.resolve)
	options.Footer = map[string]string{"js": bundledMark}
	result := api.Build(options)
	if len(result.Errors) > 0 || s.hasSloppyInput(result) {
		// A module would force strict mode on CommonJS files. Top-level await rules this form out.
		options.Format, options.GlobalName = api.FormatIIFE, "module.exports"
		if sloppy := api.Build(options); len(sloppy.Errors) == 0 {
			return sloppy
		}
	}
	return result
}

func (s *script) hasSloppyInput(result api.BuildResult) bool {
	for path, input := range metafileOf(result).Inputs {
		if input.Format != "esm" && IsCode(path) {
			if text, err := os.ReadFile(filepath.Join(filepath.Dir(s.real), path)); err == nil &&
				!strings.Contains(string(text), "use strict") {
				return true
			}
		}
	}
	return false
}

// options builds an ES module from source, in the script's place. Paths in the result are relative to its folder.
func (s *script) options(source string, resolve resolveFunc) api.BuildOptions {
	dir := filepath.Dir(s.real)
	plugin := api.Plugin{Name: "denopool", Setup: func(build api.PluginBuild) {
		onImport(build, resolve)
		build.OnLoad(api.OnLoadOptions{Filter: ".*", Namespace: "file"}, func(file api.OnLoadArgs) (api.OnLoadResult, error) {
			if file.Path != s.real {
				return api.OnLoadResult{}, s.checkFile(file)
			}
			return api.OnLoadResult{Contents: &source, Loader: s.loader(), ResolveDir: dir}, nil
		})
	}}
	return api.BuildOptions{
		EntryPoints: []string{s.real}, AbsWorkingDir: dir, Outfile: filepath.Join(dir, "(bundle).js"),
		Bundle: true, Format: api.FormatESModule, Platform: api.PlatformNode, Supported: notInV8,
		Define:    map[string]string{"__dirname": `"."`, "__filename": `"bundle.js"`, "import.meta.url": `"file:///bundle.js"`},
		Sourcemap: api.SourceMapInline, SourcesContent: api.SourcesContentExclude, SourceRoot: s.sourceRoot(),
		Metafile: true, Plugins: []api.Plugin{plugin},
	}
}

// sourceRoot makes stacks name files from where the user stands.
func (s *script) sourceRoot() string {
	dir, _ := filepath.Split(s.path)
	return filepath.ToSlash(dir)
}

// fault restates one of esbuild's errors as the pool would give it.
func (s *script) fault(message api.Message) *pool.RuntimeError {
	fault := &pool.RuntimeError{Kind: pool.KindCompile, Name: "SyntaxError", Message: message.Text, File: s.path}
	if message.PluginName != "" {
		fault.Kind, fault.Name = pool.KindLoad, ""
	}
	if at := message.Location; at != nil && at.File != "(imports)" {
		fault.File, fault.Line = filepath.Join(filepath.Dir(s.path), at.File), at.Line
		// esbuild counts bytes from 0, and V8 counts UTF-16 units from 1.
		fault.Column = 1 + len(utf16.Encode([]rune(at.LineText[:min(at.Column, len(at.LineText))])))
	}
	return fault
}
