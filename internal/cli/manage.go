package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

// resource is a kind of definition that the server keeps. The messages about
// them are worded as eKuiper's CLI words them, for scripts that read them.
type resource struct {
	noun, path    string
	none, dropped string
}

var (
	scriptResource = resource{"script", "/udf/javascript", "No JavaScript functions are found.", "JavaScript function %s is dropped"}
	streamResource = resource{"stream", "/streams", "No stream definitions are found.", "Stream %s is dropped."}
	ruleResource   = resource{"rule", "/rules", "No rule definitions are found.", "Rule %s is dropped."}
)

func (r resource) item(name string) string {
	return r.path + "/" + url.PathEscape(name)
}

// newManageCommands returns eKuiper's commands, which are a verb and a noun.
func newManageCommands() []*cobra.Command {
	c := new(client)
	verb := func(name, short string, nouns ...*cobra.Command) *cobra.Command {
		cmd := &cobra.Command{Use: name, Short: short}
		c.register(cmd.PersistentFlags())
		for _, noun := range nouns {
			ignoreEnvironment(noun.Flags())
			cmd.AddCommand(noun)
		}
		return cmd
	}
	return []*cobra.Command{
		verb("create", "Create a script, stream or rule", c.saveScript(creating), c.saveStream(creating), c.saveRule(creating)),
		verb("update", "Replace a script, stream or rule, or create it", c.saveScript(updating), c.saveStream(updating), c.saveRule(updating)),
		verb("show", "List scripts, streams or rules", c.show(scriptResource), c.show(streamResource), c.show(ruleResource)),
		verb("describe", "Print a script, stream or rule", c.describe(scriptResource), c.describeStream(), c.describe(ruleResource)),
		verb("drop", "Delete a script, stream or rule", c.drop(scriptResource), c.drop(streamResource), c.drop(ruleResource)),
		verb("start", "Start a rule", c.steerRule("start", "Start a stopped rule", "Rule %s was started")),
		verb("stop", "Stop a rule", c.steerRule("stop", "Stop a rule until it is started again", "Rule %s was stopped.")),
		verb("restart", "Restart a rule", c.steerRule("restart", "Restart a rule, which also reloads its scripts", "Rule %s was restarted.")),
		verb("getstatus", "Print the status of a rule or of the last import", c.ruleStatus(), c.importStatus()),
		verb("validate", "Check a rule without creating it", c.validateRule()),
		verb("export", "Save the server's definitions to a file", c.exportData(), c.exportRuleset()),
		verb("import", "Load definitions from a file", c.importData(), c.importRuleset()),
	}
}

// saving is the difference between create and update.
type saving struct{ verb, short, done string }

var (
	creating = saving{"create", "Create a", "created"}
	updating = saving{"update", "Replace or create a", "updated"}
)

func (c *client) save(cmd *cobra.Command, how saving, r resource, name string, definition any) error {
	method, path := http.MethodPost, r.path
	if how == updating {
		method, path = http.MethodPut, r.item(name)
	}
	if _, err := c.send(cmd.Context(), method, path, definition); err != nil {
		return fmt.Errorf("cannot %s %s %s: %w", how.verb, r.noun, name, err)
	}
	return nil
}

func (c *client) show(r resource) *cobra.Command {
	return c.command(&cobra.Command{
		Use: r.noun + "s", Short: "List the " + r.noun + "s", Args: namedArgs(),
	}, func(cmd *cobra.Command, _ []string) error {
		var items []any
		if err := c.get(cmd.Context(), r.path, &items); err != nil {
			return err
		}
		if len(items) == 0 {
			return printLine(cmd, "%s", r.none)
		}
		if r != streamResource {
			return printJSON(cmd, items)
		}
		names := make([]string, len(items))
		for i, name := range items {
			names[i] = printable(fmt.Sprint(name))
		}
		return printLine(cmd, "%s", strings.Join(names, "\n"))
	})
}

// onNamed makes a command whose one argument is the name of a definition.
func (c *client) onNamed(r resource, short string, run func(cmd *cobra.Command, name string) error) *cobra.Command {
	return c.command(&cobra.Command{
		Use: r.noun + " NAME", Short: short, Args: namedArgs("NAME"),
	}, func(cmd *cobra.Command, args []string) error {
		if args[0] == "" {
			return usageErrorf("NAME is empty")
		}
		return run(cmd, args[0])
	})
}

func (c *client) describe(r resource) *cobra.Command {
	return c.onNamed(r, "Print a "+r.noun+"'s definition as JSON", func(cmd *cobra.Command, name string) error {
		return c.printPath(cmd, r.item(name))
	})
}

func (c *client) drop(r resource) *cobra.Command {
	return c.onNamed(r, "Delete a "+r.noun, func(cmd *cobra.Command, name string) error {
		if _, err := c.send(cmd.Context(), http.MethodDelete, r.item(name), nil); err != nil {
			return err
		}
		return printLine(cmd, r.dropped, name)
	})
}

func (c *client) printPath(cmd *cobra.Command, path string) error {
	var value json.RawMessage
	if err := c.get(cmd.Context(), path, &value); err != nil {
		return err
	}
	return printJSON(cmd, value)
}

// jsonObject is a definition whose fields we pass on without knowing them all.
type jsonObject map[string]any

// parseObject reads a definition, naming its origin and the line in an error.
func parseObject(origin string, text []byte) (jsonObject, error) {
	var fields map[string]json.RawMessage
	err := json.Unmarshal(text, &fields)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n"))
		return nil, fmt.Errorf("%s is not valid JSON: line %d: %w", origin, line, err)
	}
	if err != nil || fields == nil {
		return nil, fmt.Errorf("%s must be a JSON object", origin)
	}
	object := jsonObject{}
	for key, value := range fields {
		object[key] = value
	}
	return object, nil
}

// readDefinition refuses a legacy encoding, whose letters JSON would replace without a word.
func readDefinition(path string) ([]byte, error) {
	text, err := readText(path)
	if err == nil && !utf8.Valid(text) {
		return nil, fmt.Errorf("%s is not UTF-8 text: save it as UTF-8", path)
	}
	return text, err
}

func readObject(path string) (jsonObject, error) {
	text, err := readDefinition(path)
	if err != nil {
		return nil, err
	}
	return parseObject(path, text)
}

// identify settles a definition's id, from the command line or from the definition itself.
func (o jsonObject) identify(given string) (string, error) {
	var own string
	for key, value := range o {
		if raw, isRaw := value.(json.RawMessage); isRaw && strings.EqualFold(key, "id") {
			if json.Unmarshal(raw, &own) != nil {
				return "", fmt.Errorf(`the "id" of the definition must be a string, not %s`, raw)
			}
			delete(o, key)
		}
	}
	switch {
	case given == "" && own == "":
		return "", errors.New(`the definition has no "id": add one, or give NAME before it`)
	case given == "":
		given = own
	case own != "" && own != given:
		return "", fmt.Errorf(`NAME is %q, but the "id" in the definition is %q`, given, own)
	}
	o["id"] = given
	return given, nil
}

// nameAndDefinition splits "[NAME] DEFINITION", where -f may stand for the definition.
func nameAndDefinition(args []string, file, what string) (name, definition string, err error) {
	if file != "" {
		args = append(args, file)
	}
	switch len(args) {
	case 0:
		return "", "", usageErrorf("missing %s", what)
	case 1:
		return "", args[0], nil
	case 2:
		return args[0], args[1], nil
	}
	return "", "", usageErrorf("too many arguments: give %s once, and put JSON in single quotes", what)
}

func isJSONFile(argument string) bool {
	return strings.EqualFold(filepath.Ext(argument), ".json")
}

func isInlineJSON(argument string) bool {
	return strings.HasPrefix(strings.TrimSpace(argument), "{")
}
