package cli

import (
	"net/http"

	"github.com/spf13/cobra"
)

const ruleExample = `'{"sql":"SELECT area(length, width) FROM plates","actions":[{"log":{}}]}'`

// onRule makes a command that is given a whole rule, inline or in a file.
func (c *client) onRule(verb, short string, run func(cmd *cobra.Command, id string, rule jsonObject) error) *cobra.Command {
	var file string
	cmd := c.command(&cobra.Command{
		Use:     "rule [NAME] (JSON | -f FILE)",
		Short:   short,
		Long:    short + `. NAME may be left out if the JSON has an "id".`,
		Example: "  denopool " + verb + " rule r1 " + ruleExample + "\n  denopool " + verb + " rule r2 -f rule.json",
	}, func(cmd *cobra.Command, args []string) error {
		name, definition, err := nameAndDefinition(args, file, "the rule's JSON or -f FILE")
		if err != nil {
			return err
		}
		var rule jsonObject
		switch {
		case isInlineJSON(definition):
			rule, err = parseObject("the rule", []byte(definition))
		case file != "" || isJSONFile(definition):
			rule, err = readObject(definition)
		default:
			return usageErrorf("missing the rule's JSON or -f FILE: %q is not a JSON object", definition)
		}
		if err != nil {
			return err
		}
		id, err := rule.identify(name)
		if err != nil {
			return err
		}
		return run(cmd, id, rule)
	})
	cmd.Flags().StringVarP(&file, "file", "f", "", "read the rule from this `file`")
	return cmd
}

func (c *client) saveRule(how saving) *cobra.Command {
	return c.onRule(how.verb, how.short+" rule, and start it", func(cmd *cobra.Command, id string, rule jsonObject) error {
		if err := c.save(cmd, how, ruleResource, id, rule); err != nil {
			return err
		}
		return printLine(cmd, "Rule %s was %s successfully, please use 'denopool getstatus rule %[1]s' command to get rule status.", id, how.done)
	})
}

func (c *client) validateRule() *cobra.Command {
	return c.onRule("validate", "Check a rule against the server's streams and scripts", func(cmd *cobra.Command, _ string, rule jsonObject) error {
		if _, err := c.send(cmd.Context(), http.MethodPost, ruleResource.path+"/validate", rule); err != nil {
			return err
		}
		return printLine(cmd, "The rule has been successfully validated and is confirmed to be correct.")
	})
}

func (c *client) steerRule(action, short, done string) *cobra.Command {
	return c.onNamed(ruleResource, short, func(cmd *cobra.Command, name string) error {
		if _, err := c.send(cmd.Context(), http.MethodPost, ruleResource.item(name)+"/"+action, nil); err != nil {
			return err
		}
		return printLine(cmd, done, name)
	})
}

func (c *client) ruleStatus() *cobra.Command {
	return c.onNamed(ruleResource, "Print a rule's state, counters and last error as JSON", func(cmd *cobra.Command, name string) error {
		return c.printPath(cmd, ruleResource.item(name)+"/status")
	})
}
