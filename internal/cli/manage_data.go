package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/google/renameio/v2/maybe"
	"github.com/spf13/cobra"
)

// exportMode keeps an export to its owner, because it holds brokers' passwords.
const exportMode = 0o600

// sections is the shape of an export, and of an import's errors: a text for each name in each section.
type sections map[string]map[string]string

func (c *client) exportData() *cobra.Command {
	var rules string
	cmd := c.command(&cobra.Command{
		Use:   "data FILE",
		Short: "Save all scripts, streams, rules and broker settings",
		Long: `Save all scripts, streams, rules and broker settings, passwords included, to a
file on this machine. FILE is replaced; "-" is standard output.`,
		Example: "  denopool export data all.json\n  denopool export data one.json -r '[\"r1\"]'",
		Args:    namedArgs("FILE"),
	}, func(cmd *cobra.Command, args []string) error {
		method, body := http.MethodGet, any(nil)
		if cmd.Flags().Changed("rules") {
			var ids []string
			if json.Unmarshal([]byte(rules), &ids) != nil || len(ids) == 0 {
				return usageErrorf(`--rules must be a JSON array of rule names, such as '["r1"]'`)
			}
			method, body = http.MethodPost, ids
		}
		answer, err := c.send(cmd.Context(), method, "/data/export", body)
		if err != nil {
			return err
		}
		return c.saveExport(cmd, args[0], answer, func(sections) string { return "export configuration success" })
	})
	cmd.Flags().StringVarP(&rules, "rules", "r", "", "only the rules in this JSON `array`, with the streams and scripts that they use")
	return cmd
}

func (c *client) exportRuleset() *cobra.Command {
	return c.command(&cobra.Command{
		Use:   "ruleset FILE",
		Short: `Save streams and rules, without scripts; "-" is standard output`,
		Args:  namedArgs("FILE"),
	}, func(cmd *cobra.Command, args []string) error {
		answer, err := c.send(cmd.Context(), http.MethodPost, "/ruleset/export", nil)
		if err != nil {
			return err
		}
		return c.saveExport(cmd, args[0], answer, func(s sections) string {
			return fmt.Sprintf("exported %d streams, %d tables and %d rules", len(s["streams"]), len(s["tables"]), len(s["rules"]))
		})
	})
}

// saveExport leaves an earlier export in place unless a whole new one can take its place.
func (c *client) saveExport(cmd *cobra.Command, path string, answer reply, done func(sections) string) error {
	var export sections
	if err := c.decode(answer, &export); err != nil {
		return err
	}
	if path == "-" {
		return printJSON(cmd, json.RawMessage(answer.body))
	}
	write := maybe.WriteFile
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		write = os.WriteFile // A link, pipe or device is to be written through, not replaced.
	}
	if err := write(path, answer.body, exportMode); err != nil {
		if pathErr, ok := errors.AsType[*os.PathError](err); ok {
			err = pathErr.Err // Its path is that of the temporary file.
		}
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return printLine(cmd, "%s", done(export))
}

// spelledBool is a flag that needs its value, as in eKuiper's "-p false".
type spelledBool bool

func (b *spelledBool) String() string { return strconv.FormatBool(bool(*b)) }
func (b *spelledBool) Type() string   { return "true|false" }

func (b *spelledBool) Set(text string) error {
	value, err := strconv.ParseBool(text)
	*b = spelledBool(value)
	return err
}

// onImport makes a command that is given an export, with or without -f before its name.
func (c *client) onImport(cmd *cobra.Command, run func(cmd *cobra.Command, body jsonObject) error) *cobra.Command {
	var file string
	cmd.Flags().StringVarP(&file, "file", "f", "", "the export to load, a `file` on this machine")
	return c.command(cmd, func(cmd *cobra.Command, args []string) error {
		if file != "" {
			args = slices.Insert(args, 0, file)
		}
		if err := namedArgs("-f FILE")(cmd, args); err != nil {
			return usageError{err}
		}
		content, err := readDefinition(args[0])
		if err != nil {
			return err
		}
		if _, err := parseObject(args[0], content); err != nil {
			return err
		}
		return run(cmd, jsonObject{"content": string(content)})
	})
}

func (c *client) importData() *cobra.Command {
	var partial, stop spelledBool
	cmd := c.onImport(&cobra.Command{
		Use:   "data -f FILE",
		Short: "Replace all scripts, streams and rules with those of an export",
		Long: `Replace all scripts, streams and rules with those of an export. The server first
saves what it replaces, and this command names that file. With "--partial true"
the export is added to what is there.`,
		Example: "  denopool import data -f all.json\n  denopool import data -f one.json --partial true",
	}, func(cmd *cobra.Command, body jsonObject) error {
		path := "/data/import"
		if partial {
			path += "?partial=1"
		}
		answer, err := c.send(cmd.Context(), http.MethodPost, path, body)
		if backup := answer.header.Get("Denopool-Backup"); backup != "" {
			cmd.PrintErrf("The server saved what it had to %s\n", printable(backup))
		}
		if err != nil {
			return itemizeImportError(err)
		}
		if stop {
			cmd.PrintErrln("The server was not stopped: an import takes effect without a restart.")
		}
		return printJSON(cmd, json.RawMessage(answer.body))
	})
	cmd.Flags().VarP(&partial, "partial", "p", "add and overwrite, but delete nothing")
	cmd.Flags().VarP(&stop, "stop", "s", "accepted as in eKuiper; the server never needs to stop")
	return cmd
}

func (c *client) importRuleset() *cobra.Command {
	return c.onImport(&cobra.Command{
		Use:   "ruleset -f FILE",
		Short: "Add or overwrite the streams and rules of an export",
	}, func(cmd *cobra.Command, body jsonObject) error {
		answer, err := c.send(cmd.Context(), http.MethodPost, "/ruleset/import", body)
		if err != nil {
			return itemizeImportError(err)
		}
		return printLine(cmd, "%s", strings.TrimSpace(string(answer.body)))
	})
}

// itemizeImportError turns the JSON in an import's refusal into a line for each item.
func itemizeImportError(err error) error {
	var failed sections
	if json.Unmarshal([]byte(err.Error()), &failed) != nil {
		return err
	}
	lines := []string{"these items were not imported:"}
	for _, section := range slices.Sorted(maps.Keys(failed)) {
		for _, name := range slices.Sorted(maps.Keys(failed[section])) {
			lines = append(lines, "  "+printable(fmt.Sprintf("%s/%s: %s", section, name, failed[section][name])))
		}
	}
	return errors.New(strings.Join(lines, "\n"))
}

func (c *client) importStatus() *cobra.Command {
	return c.command(&cobra.Command{
		Use: "import", Short: "Print the errors of the last import as JSON", Args: namedArgs(),
	}, func(cmd *cobra.Command, _ []string) error {
		return c.printPath(cmd, "/data/import/status")
	})
}
