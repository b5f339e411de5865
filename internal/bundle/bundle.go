// Package bundle turns a script file and the files that it imports into one
// source text, which is what a worker can load.
package bundle

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/evanw/esbuild/pkg/api"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/denopool/denopool/pool"
)

const maxScriptBytes = 64 << 20

// Load reads a script file as a module named after it. A script that imports files or packages is bundled with them,
// and TypeScript is compiled, which spares each worker that work. A fault in the code is a *pool.RuntimeError with its place.
func Load(path string) (pool.Module, error) {
	s, err := read(path)
	if err != nil {
		return pool.Module{}, err
	}
	name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	module := pool.Module{Name: name, Filename: path, Source: s.source}
	found, err := s.scan()
	var built Result
	switch {
	case err != nil, len(found.imports) == 0 && s.loader() == api.LoaderJS:
		// The worker has the last word on syntax.
		return module, nil
	case len(found.imports) == 0:
		built, err = s.alone()
	default:
		built, err = s.bundle(found)
	}
	module.Source = built.Source
	if !found.onlyRequires {
		module.Filename += ".js"
	}
	return module, err
}

// Result is a script as one JavaScript text.
type Result struct {
	Source string
	// Missing lists what require asks for but is not installed. As in Node, such a call fails only if it is reached.
	Missing []string
}

// Build is Load for a text that will be saved under another name: it is always JavaScript, and always parsed.
func Build(path string) (Result, error) {
	s, err := read(path)
	if err != nil {
		return Result{}, err
	}
	found, err := s.scan()
	if err != nil {
		return Result{}, err
	}
	if len(found.imports) == 0 {
		return s.alone()
	}
	return s.bundle(found)
}

type script struct {
	path   string // as the user gave it
	real   string // absolute, with links followed, as esbuild names it
	source string
}

func read(path string) (*script, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxScriptBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxScriptBytes {
		return nil, fmt.Errorf("%s is larger than %s", path, humanize.IBytes(maxScriptBytes))
	}
	s := &script{path: path, source: string(bytes.ToValidUTF8(text, []byte(string(utf8.RuneError))))}
	if s.real, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	// A pipe has no real path, and no neighbours to import.
	if real, err := filepath.EvalSymlinks(s.real); err == nil {
		s.real = real
	}
	if !utf8.Valid(text) && !s.damagedOnlyInComments() {
		return nil, fmt.Errorf("%s is not UTF-8 text: save it as UTF-8", path)
	}
	return s, nil
}

// Old scripts often have a comment in a legacy encoding. That does no harm, but a "°C" in a string would.
func (s *script) damagedOnlyInComments() bool {
	code := api.Transform(s.source, api.TransformOptions{
		Loader: s.loader(), MinifyWhitespace: true, LegalComments: api.LegalCommentsNone, Charset: api.CharsetUTF8,
	})
	return len(code.Errors) == 0 && !bytes.ContainsRune(code.Code, utf8.RuneError)
}

var (
	typeScriptName = regexp.MustCompile(`(?i)\.[cm]?ts$`)
	codeName       = regexp.MustCompile(`(?i)\.[cm]?[jt]s$`)
)

// IsCode reports whether path is named as a JavaScript or TypeScript file is.
func IsCode(path string) bool { return codeName.MatchString(path) }

func (s *script) loader() api.Loader {
	if typeScriptName.MatchString(s.path) {
		return api.LoaderTS
	}
	return api.LoaderJS
}

// mayImport spares most scripts the time that esbuild takes to start.
func (s *script) mayImport() bool {
	return strings.Contains(s.source, "import") || strings.Contains(s.source, "require") ||
		strings.Contains(s.source, "export") && strings.Contains(s.source, "from")
}

// alone keeps the script's form, and its text too if that is JavaScript.
func (s *script) alone() (Result, error) {
	code := api.Transform(s.source, api.TransformOptions{
		Loader: s.loader(), Sourcefile: filepath.Base(s.path), SourceRoot: s.sourceRoot(),
		Sourcemap: api.SourceMapInline, SourcesContent: api.SourcesContentExclude, Supported: notInV8,
	})
	switch {
	case len(code.Errors) > 0:
		return Result{}, s.fault(code.Errors[0])
	case s.loader() == api.LoaderTS:
		return Result{Source: string(code.Code)}, nil
	}
	return Result{Source: s.source}, nil
}
