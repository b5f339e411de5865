package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/denopool/denopool/internal/bundle"
)

// scriptFields are the flags that set a field of a script's definition, and those fields.
var scriptFields = map[string]string{
	"description": "description", "agg": "isAgg", "func": "func", "timeout": "timeout",
	"tenant": "tenant", "allow-net": "allowNet", "deny-net": "denyNet",
}

func (c *client) saveScript(how saving) *cobra.Command {
	var file string
	cmd := c.command(&cobra.Command{
		Use:   "script [NAME] (FILE | JSON)",
		Short: how.short + " script function",
		Long: how.short + ` script function from a .js or .ts file, or from its JSON definition,
inline or in a file. A script file is bundled with what it imports, and NAME
defaults to the file's name. The function that is called is NAME, or --func.`,
		Example: "  denopool " + how.verb + " script area.js\n" +
			"  denopool " + how.verb + " script meter codec.ts --func driver.decodeUplink --timeout 200ms\n" +
			"  denopool " + how.verb + ` script '{"id":"area","script":"function area(x, y) { return x * y; }"}'`,
	}, func(cmd *cobra.Command, args []string) error {
		name, definition, err := nameAndDefinition(args, file, "the script's FILE or JSON")
		if err != nil {
			return err
		}
		script, chosenName, err := readScript(name, definition)
		if err != nil {
			return withSourceLine(err, definition)
		}
		id, err := script.identify(chosenName)
		if err != nil {
			return err
		}
		setScriptFields(script, cmd.Flags())
		err = c.save(cmd, how, scriptResource, id, script)
		refusal, refused := errors.AsType[refusalError](err)
		if refused && name == "" && bundle.IsCode(definition) && strings.Contains(refusal.message, strconv.Quote(id)) {
			return fmt.Errorf("%w\nThe name is that of the file: give NAME before FILE for another, or choose the function with --func", err)
		}
		if err != nil {
			return err
		}
		return printLine(cmd, "JavaScript function %s is %s.", id, how.done)
	})
	flags := cmd.Flags()
	flags.StringVarP(&file, "file", "f", "", "another way to give the `FILE`")
	flags.String("description", "", "a `text` kept with the script")
	flags.Bool("agg", false, "an aggregate: in SQL, each argument is an array with one element per row")
	flags.String("func", "", "`name` or path of the function to call (default: NAME)")
	flags.Duration("timeout", 0, "how long one call may run (default: the server's)")
	flags.String("tenant", "", "`name` of its trust domain; different tenants never share a worker")
	flags.StringSlice("allow-net", nil, "narrow the server's network policy to these `patterns`")
	flags.StringSlice("deny-net", nil, "take these `patterns` out of the server's network policy")
	return cmd
}

// readScript returns a definition, and the name to give it if it may have none of its own.
func readScript(name, definition string) (jsonObject, string, error) {
	switch {
	case isInlineJSON(definition):
		script, err := parseObject("the definition", []byte(definition))
		return script, name, err
	case !bundle.IsCode(definition):
		script, err := readObject(definition)
		if err != nil && !isJSONFile(definition) {
			err = fmt.Errorf("%w\nGive a file named .js or .ts, or a JSON definition", err)
		}
		return script, name, err
	}
	module, err := bundle.Load(definition)
	script := jsonObject{"script": module.Source, "filename": filepath.Base(module.Filename)}
	return script, cmp.Or(name, module.Name), err
}

func setScriptFields(script jsonObject, flags *pflag.FlagSet) {
	flags.Visit(func(flag *pflag.Flag) {
		field, sets := scriptFields[flag.Name]
		switch {
		case !sets:
		case flag.Value.Type() == "bool":
			script[field], _ = flags.GetBool(flag.Name)
		case strings.HasSuffix(flag.Value.Type(), "Slice"):
			patterns, _ := flags.GetStringSlice(flag.Name)
			script[field] = trimEach(patterns)
		default:
			script[field] = flag.Value.String()
		}
	})
}
