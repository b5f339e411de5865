package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// usageError is a wrong call, as opposed to a failure of what was asked for.
type usageError struct{ error }

// usageErrorf makes an error that ends the command with exit code 2.
func usageErrorf(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

const onlyGroups = "only-groups"

// prepare makes every command report when it starts, since any error that
// cobra returns before then is wrong usage. It also makes a command that only
// groups others fail when none is named: cobra would print help and succeed.
func prepare(cmd *cobra.Command, onStart func()) {
	for _, sub := range cmd.Commands() {
		prepare(sub, onStart)
	}
	run := cmd.RunE
	if run == nil {
		cmd.Args = cobra.ArbitraryArgs
		cmd.Annotations = map[string]string{onlyGroups: "yes"}
		run = requireSubcommand
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		onStart()
		return run(cmd, args)
	}
}

func requireSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 && !cmd.HasParent() {
		return cmd.Help()
	}
	var names []string
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	if len(args) == 0 {
		return usageErrorf("%s needs one of: %s", cmd.Name(), strings.Join(names, ", "))
	}
	cmd.SuggestionsMinimumDistance = 2
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return usageErrorf("unknown command %q: did you mean %s?", args[0], strings.Join(near, " or "))
	}
	return usageErrorf("unknown command %q: the commands are %s", args[0], strings.Join(names, ", "))
}

// newHelpCommand replaces cobra's own, which succeeds for a command that does not exist.
func newHelpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "help [COMMAND...]",
		Short: "Print a command's help",
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, rest, _ := cmd.Root().Find(args)
			if len(rest) > 0 && topic.HasSubCommands() {
				return requireSubcommand(topic, rest)
			}
			topic.InitDefaultHelpFlag()
			return topic.Help()
		},
	}
}

func usageLine(cmd *cobra.Command) string {
	if cmd.Annotations[onlyGroups] != "" {
		return cmd.CommandPath() + " COMMAND"
	}
	return cmd.UseLine()
}

// namedArgs checks a command's arguments against their names, so that an
// error says which one is missing. "[NAME]" is optional and "[NAME...]" repeats.
func namedArgs(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
			return fmt.Errorf("missing %s", names[len(args)])
		}
		repeats := len(names) > 0 && strings.HasSuffix(names[len(names)-1], "...]")
		if len(args) > len(names) && !repeats {
			return fmt.Errorf("unexpected argument %q", args[len(names)])
		}
		return nil
	}
}

// shieldNegativeNumbers puts a space before each argument such as -1, which
// JSON ignores, so that it is not taken for a flag.
func shieldNegativeNumbers(root *cobra.Command, args []string) []string {
	cmd, _, _ := root.Find(args)
	shielded, isValue := slices.Clone(args), false
	for i, arg := range args {
		if !isValue && strings.HasPrefix(arg, "-") && json.Valid([]byte(arg)) {
			shielded[i] = " " + arg
		}
		name, isFlag := strings.CutPrefix(arg, "--")
		flag := cmd.Flag(name)
		isValue = isFlag && flag != nil && flag.NoOptDefVal == ""
	}
	return shielded
}

// explainFlagError says what a flag takes, in place of the words of Go's parsers.
func explainFlagError(err error) error {
	invalid, ok := errors.AsType[*pflag.InvalidValueError](err)
	if !ok {
		return err
	}
	wanted, known := map[string]string{
		"int": "a whole number", "duration": "a duration with its unit, such as 500ms or 2s",
		"bool": "true or false", "true|false": "true or false",
	}[invalid.GetFlag().Value.Type()]
	if !known {
		return err
	}
	return fmt.Errorf("--%s is %q: it must be %s", invalid.GetFlag().Name, invalid.GetValue(), wanted)
}
