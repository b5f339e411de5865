// Package cli is the denopool command line. Results go to standard output;
// console output, logs, progress and errors go to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2
)

// errReported ends a command with exit code 1 when it has already said why.
var errReported = errors.New("failure already reported")

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "denopool",
		Short: "Run JavaScript functions in a pool of sandboxed Deno processes",
		Long: `denopool runs JavaScript and TypeScript functions in a pool of sandboxed Deno
processes: from the command line, over HTTP, or in SQL rules over MQTT.

A setting can also be given as a variable: --max-executions is
DENOPOOL_MAX_EXECUTIONS. Exit codes: 0 done, 1 failed, 2 wrong usage.`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			return applyEnvironment(cmd.Flags())
		},
	}
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("Run a script:", newRunCommand(), newQueryCommand(), newBenchCommand(), newBundleCommand())
	group("Operate:", newServeCommand(), newWorkersCommand(), newDoctorCommand())
	group("Manage a server's scripts, streams and rules:", newManageCommands()...)
	root.AddCommand(newVersionCommand())
	return root
}

// Main runs the command that os.Args names and returns the exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal asks for an orderly stop; a second one ends the process.
	context.AfterFunc(ctx, stop)

	cobra.EnableCommandSorting = false
	root := newRootCommand()
	root.InitDefaultCompletionCmd()
	root.SetHelpCommand(newHelpCommand())
	root.SetArgs(shieldNegativeNumbers(root, os.Args[1:]))
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return explainFlagError(err) })
	started := false
	prepare(root, func() { started = true })

	cmd, err := root.ExecuteContextC(ctx)
	stderr := root.ErrOrStderr()
	_, misused := errors.AsType[usageError](err)
	switch {
	case err == nil:
		return exitOK
	case misused || !started:
		fmt.Fprintf(stderr, "denopool: %s\nUsage: %s\nRun '%s --help' for more.\n",
			printableLines(err.Error()), usageLine(cmd), cmd.CommandPath())
		return exitUsage
	case errors.Is(err, errReported):
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		fmt.Fprintln(stderr, "denopool: interrupted")
	default:
		fmt.Fprintf(stderr, "denopool: %s\n", printableLines(err.Error()))
	}
	return exitFailure
}
