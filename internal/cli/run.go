package cli

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/denopool/denopool/internal/jsonl"
	"github.com/denopool/denopool/pool"
)

type runFlags struct {
	pool         poolFlags
	each, spread bool
}

func newRunCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run FILE FUNC [JSON-ARG...]",
		Short: "Call a function of a script file, once or for each line of input",
		Long: `Calls FUNC of the script FILE and prints its result as one line of JSON, or one
line per item if it is a generator. FUNC may be a path: driver.decodeUplink.
The script's relative imports and packages in node_modules are followed.

With --each, every line of standard input is the JSON argument of one call, and
gets one line of output, in order: {"result":...} or {"error":{...}}. Blank lines
are skipped. The exit code is 1 if any line failed. Calls run side by side; with
--workers 1 they run in input order and share the script's state.`,
		Example: `  denopool run calc.js add 1 2
  denopool run greet.ts greet '"Ada"' '{"formal": true}'
  denopool run codec.js decodeUplink --each < messages.jsonl
  echo '[1, 2]' | denopool run calc.js add --each --spread`,
		Args: namedArgs("FILE", "FUNC", "[JSON-ARG...]"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withSourceLine(flags.run(cmd, args[0], args[1], args[2:]), args[0])
		},
	}
	cmd.Flags().BoolVar(&flags.each, "each", false, "call once for each line of JSON on standard input")
	cmd.Flags().BoolVar(&flags.spread, "spread", false, "with --each: a line is an array that holds the arguments")
	ignoreEnvironment(cmd.Flags())
	flags.pool.register(cmd.Flags(), hclog.Info)
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, path, name string, texts []string) error {
	switch {
	case f.spread && !f.each:
		return usageErrorf("--spread needs --each")
	case f.each && len(texts) > 0:
		return usageErrorf("--each takes its arguments from standard input, not from the command line")
	}
	args, err := jsonArguments(texts)
	if err != nil {
		return err
	}
	screen := newScreen(cmd.OutOrStdout(), cmd.ErrOrStderr())
	defer screen.stderr.Close()
	p, module, err := f.pool.openScript(cmd.Context(), path, screen.stderr)
	if err != nil {
		return err
	}
	defer p.Close()
	fn := p.Func(module, name, pool.WithConsole(screen.printConsole))
	if f.each {
		return runEach(cmd.Context(), jsonl.Job{Func: fn, Spread: f.spread}, cmd.InOrStdin(), screen)
	}
	return runOnce(cmd.Context(), fn, args, screen.stdout)
}

// jsonArguments checks a call's arguments as they were given on the command line.
func jsonArguments(texts []string) ([]any, error) {
	args := make([]any, len(texts))
	for i, text := range texts {
		if !json.Valid([]byte(text)) || !utf8.ValidString(text) {
			return nil, usageErrorf(`argument %d is not JSON: %s (a string needs its quotes: '"text"')`,
				i+1, strings.TrimSpace(text))
		}
		args[i] = json.RawMessage(text)
	}
	return args, nil
}

func runOnce(ctx context.Context, fn pool.Func, args []any, out io.Writer) error {
	printLine := func(value json.RawMessage, err error) error {
		if err == nil {
			_, err = out.Write(append(jsonl.AppendValue(nil, value), '\n'))
		}
		return err
	}
	value, items, err := pool.Invoke[json.RawMessage](ctx, fn, args...)
	if items == nil {
		return printLine(value, err)
	}
	for item, err := range items {
		if err := printLine(item, err); err != nil {
			return err
		}
	}
	return nil
}
