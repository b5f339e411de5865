package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/denopool/denopool/internal/rule"
	"github.com/denopool/denopool/internal/server/function"
	"github.com/denopool/denopool/internal/store"
)

// ImportResult says what an import did.
type ImportResult struct {
	// Refused has the reason for each item that was left out.
	Refused *Export
	// Backup is the file that holds what a full import replaced.
	Backup string
}

// Err reports the refused items, as JSON, if there are any.
func (r ImportResult) Err() error {
	for _, section := range r.Refused.sections() {
		if len(*section) > 0 {
			return errors.New(marshal(r.Refused))
		}
	}
	return nil
}

// ParseExport reads the content of an import.
func ParseExport(content string) (*Export, error) {
	data := []byte(strings.TrimPrefix(content, "\uFEFF"))
	var export Export
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &export); err != nil {
		return nil, fmt.Errorf("the content is not an export, and nothing was changed: %w", err)
	}
	for _, section := range export.sections() {
		if *section != nil {
			return &export, nil
		}
	}
	// Some other JSON, given by mistake, would otherwise empty the server.
	if json.Unmarshal(data, &fields) != nil || fields == nil || len(fields) > 0 {
		return nil, errors.New(`the content is not an export, and nothing was changed: it has no "scripts", "streams" or "rules"`)
	}
	return &export, nil
}

// LastImport returns the items that this node's latest import refused.
func (c *Catalog) LastImport() *Export { return c.lastImport.Load() }

// Import stores the valid items of an export, in one transaction. If full is
// set they replace everything else, which is first saved to a file.
func (c *Catalog) Import(ctx context.Context, content *Export, full bool) (ImportResult, error) {
	var result ImportResult
	functions, err := c.checkFunctions(ctx, content.Scripts)
	if err != nil {
		return result, err
	}
	if full {
		result.Backup = filepath.Join(c.backups, time.Now().UTC().Format("20060102T150405.000000000Z")+".json")
	}
	err = c.store.Update(ctx, func(d store.Definitions) error {
		if full {
			if err := backUp(d, result.Backup); err != nil {
				return fmt.Errorf("%w: what the import would replace cannot be saved: %w", store.ErrUnavailable, err)
			}
			for definitions := range maps.Values(d) {
				clear(definitions)
			}
		}
		result.Refused = c.writeAll(d, content, functions)
		return nil
	})
	if err == nil {
		c.lastImport.Store(result.Refused)
	}
	return result, err
}

type checkedFunction struct {
	id, text string
	err      error
}

// checkFunctions tries each script. It fails if the pool cannot give a verdict on one.
func (c *Catalog) checkFunctions(ctx context.Context, scripts map[string]string) (map[string]checkedFunction, error) {
	var mu sync.Mutex
	checked := make(map[string]checkedFunction, len(scripts))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for name, data := range scripts {
		group.Go(func() error {
			id, text, err := c.checkFunction(ctx, []byte(data))
			if function.Unavailable(err) {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			checked[name] = checkedFunction{id, text, err}
			return nil
		})
	}
	return checked, group.Wait()
}

// writeAll writes the items of content, rules last, and returns the errors of those it refused.
func (c *Catalog) writeAll(d store.Definitions, content *Export, functions map[string]checkedFunction) *Export {
	refused := newExport()
	each := func(items, reasons map[string]string, write func(name, text string) error) {
		for name, text := range items {
			if err := write(name, text); err != nil {
				reasons[name] = err.Error()
			}
		}
	}
	for what, section := range content.unsupportedSections() {
		each(*section, *refused.sections()[what], func(string, string) error { return fmt.Errorf("%s are not supported", what) })
	}
	for name, section := range content.settingsSections() {
		each(*section, *refused.sections()[name], func(kind, text string) error { return importSettings(d, name, kind, text) })
	}
	each(content.Scripts, refused.Scripts, func(name, _ string) error {
		checked := functions[name]
		if checked.err != nil {
			return checked.err
		}
		return write(d, store.Function, name, checked.id, checked.text)
	})
	each(content.Streams, refused.Streams, func(name, statement string) error {
		_, err := writeStream(d, name, statement)
		return err
	})
	each(content.Rules, refused.Rules, func(id, text string) error {
		_, err := c.writeRule(d, id, []byte(text))
		return err
	})
	return refused
}

func importSettings(d store.Definitions, section, kind, text string) error {
	var byKey map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text), &byKey); err != nil {
		return err
	}
	var refusals []error
	for key, settings := range byKey {
		if err := writeSettings(d, rule.SettingsRef{Section: section, Kind: kind, Key: key}, settings); err != nil {
			refusals = append(refusals, fmt.Errorf("%s: %w", key, err))
		}
	}
	return errors.Join(refusals...)
}

// backUp writes an export of d to disk. It holds passwords, so only its owner may read it.
func backUp(d store.Definitions, path string) error {
	content, err := export(d)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(marshal(content))
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}
