package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/denopool/denopool/internal/bundle"
	"github.com/denopool/denopool/internal/sql"
	"github.com/denopool/denopool/internal/sql/poolcall"
	"github.com/denopool/denopool/pool"
)

type queryFlags struct {
	pool              poolFlags
	files, aggregates []string
	stream, timestamp string
	options           sql.Options
}

func newQueryCommand() *cobra.Command {
	var f queryFlags
	cmd := &cobra.Command{
		Use:   "query SQL",
		Short: "Run a rule's SQL over JSON lines on standard input",
		Long: `Runs a SELECT statement as a rule would, with no broker. Each line of standard
input is one message, and each output row is printed as one line of JSON. Open
windows close at the end of the input.

The statement may call the functions of each --script file by name. A built-in of
the same name wins. A function named by --aggregate gets each argument as an
array, with an element for each row of the group.

Time windows go by the clock, unless --timestamp names a field that holds each
row's time. A line that fails is named on standard error, the rest go on, and the
exit code is 1.`,
		Example: `  denopool query 'SELECT area(length, width) FROM demo' --script area.js < rows.jsonl
  denopool query 'SELECT id, spread(v) FROM demo GROUP BY id, TUMBLINGWINDOW(mi, 1)' \
    --script stats.js --aggregate spread --timestamp ts < readings.jsonl`,
		Args: namedArgs("SQL"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withSourceLine(f.run(cmd, args[0]), f.files...)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.files, "script", nil, "offer the functions of this script `file`; may be repeated")
	flags.StringSliceVar(&f.aggregates, "aggregate", nil, "treat these script `functions` as aggregates")
	flags.StringVar(&f.stream, "stream", "", "CREATE STREAM `statement` that gives the input's schema and options (default: schemaless JSON)")
	flags.StringVar(&f.timestamp, "timestamp", "", "use event time, from this `field` (milliseconds since 1970, or RFC 3339)")
	flags.BoolVar(&f.options.EventTime, "event-time", false, "use event time, from the TIMESTAMP field of --stream")
	flags.DurationVar(&f.options.LateTolerance, "late-tolerance", sql.DefaultLateTolerance, "in event time, how far behind the newest a row may be")
	flags.BoolVar(&f.options.SendNilField, "send-nil-field", false, "keep columns that are null")
	ignoreEnvironment(flags)
	f.pool.register(flags, hclog.Info)
	return cmd
}

func (f *queryFlags) run(cmd *cobra.Command, statement string) error {
	ctx, screen := cmd.Context(), newScreen(cmd.OutOrStdout(), cmd.ErrOrStderr())
	defer screen.stderr.Close()
	config, err := f.pool.config(screen.stderr)
	if err != nil {
		return err
	}
	streams, err := f.streams()
	if err != nil {
		return err
	}
	library, err := openLibrary(ctx, config, f.files)
	if err != nil {
		return err
	}
	defer library.close()
	for _, name := range f.aggregates {
		if library.functions[name] == nil {
			return usageErrorf("--aggregate names %q, which no --script file has", name)
		}
	}
	plan, err := sql.NewPlan(statement, f.options, sql.Catalog{
		Stream: streams,
		Script: func(name string) (aggregate, found bool) {
			return slices.Contains(f.aggregates, name), library.functions[name] != nil
		},
	})
	if err != nil {
		return withStatementLine(err, statement)
	}
	caller, err := library.open(ctx, plan.CallSites(), screen.printConsole)
	if err != nil {
		return err
	}
	defer caller.Close()
	return runQuery(ctx, plan, caller, cmd.InOrStdin(), screen)
}

// streams gives the look-up of the input's stream. Without --stream any name will do.
func (f *queryFlags) streams() (func(name string) (*sql.Stream, bool), error) {
	stream := &sql.Stream{Options: map[string]string{}}
	if f.stream != "" {
		var err error
		if stream, err = sql.ParseStream(f.stream); err != nil {
			return nil, usageErrorf("--stream: %w", withStatementLine(err, f.stream))
		}
	}
	switch {
	case f.timestamp != "":
		stream.Options["TIMESTAMP"], f.options.EventTime = f.timestamp, true
	case f.options.EventTime && stream.Options["TIMESTAMP"] == "":
		return nil, usageErrorf("--event-time needs --timestamp, or a --stream with the option TIMESTAMP")
	}
	if f.options.LateTolerance < 0 {
		return nil, usageErrorf("--late-tolerance is %s: it cannot be negative", f.options.LateTolerance)
	}
	return func(name string) (*sql.Stream, bool) {
		if f.stream == "" {
			stream.Name = name
		}
		return stream, stream.Name == name
	}, nil
}

// withStatementLine adds to a fault in SQL the line that it is on, with a mark.
func withStatementLine(err error, statement string) error {
	fault, ok := errors.AsType[*sql.Error](err)
	if !ok {
		return err
	}
	line := []rune(strings.Split(statement, "\n")[fault.Line-1])
	column := len(utf16.Encode(line[:min(fault.Column-1, len(line))])) + 1
	return fmt.Errorf("%w%s", err, quoteLine(statement, fault.Line, column))
}

// scriptLibrary holds the functions of the --script files.
type scriptLibrary struct {
	pool *pool.Pool // nil without files, so that plain SQL needs no Deno
	// functions gives the modules that have each name.
	functions map[string][]pool.Module
}

func openLibrary(ctx context.Context, config pool.Config, files []string) (*scriptLibrary, error) {
	library := &scriptLibrary{functions: map[string][]pool.Module{}}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(files))) {
		module, err := bundle.Load(path)
		if err != nil {
			return nil, err
		}
		module.Name = path
		config.Modules = append(config.Modules, module)
	}
	if len(files) == 0 {
		return library, nil
	}
	var err error
	if library.pool, err = pool.New(ctx, config); err != nil {
		return nil, err
	}
	for _, module := range config.Modules {
		for _, name := range library.pool.Functions(module.Name) {
			library.functions[name] = append(library.functions[name], module)
		}
	}
	return library, nil
}

func (l *scriptLibrary) open(ctx context.Context, sites []string, console func(pool.ConsoleLine)) (*poolcall.Caller, error) {
	var scripts []poolcall.Script
	for _, name := range sites {
		modules := l.functions[name]
		if len(modules) > 1 {
			return nil, fmt.Errorf("both %s and %s have a function %q: rename one", modules[0].Name, modules[1].Name, name)
		}
		scripts = append(scripts, poolcall.Script{Module: modules[0], Func: name})
	}
	return poolcall.Open(ctx, l.pool, scripts, pool.WithConsole(console))
}

func (l *scriptLibrary) close() {
	if l.pool != nil {
		l.pool.Close()
	}
}
