package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/denopool/denopool/internal/bundle"
)

func newBundleCommand() *cobra.Command {
	var outPath string
	cmd := &cobra.Command{
		Use:   "bundle FILE",
		Short: "Write a script and all that it imports as one JavaScript file",
		Long: `Writes the script FILE, with its relative imports and its packages from
node_modules, as one JavaScript file for the library or the server. Stacks still
show the original files and lines. Node's built-in modules stay as imports.`,
		Example: `  denopool bundle order.ts -o order.bundle.js`,
		Args:    namedArgs("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if isSameFile(args[0], outPath) {
				return usageErrorf("--out would overwrite the script %s", args[0])
			}
			built, err := bundle.Build(args[0])
			if err != nil {
				return withSourceLine(err, args[0])
			}
			for _, specifier := range built.Missing {
				fmt.Fprintf(cmd.ErrOrStderr(), "denopool: warning: cannot find %q: the script fails if it needs it\n", specifier)
			}
			if outPath != "" {
				return os.WriteFile(outPath, []byte(built.Source), 0o666)
			}
			_, err = io.WriteString(newScreen(cmd.OutOrStdout(), cmd.ErrOrStderr()).stdout, built.Source)
			return err
		},
	}
	cmd.Flags().StringVarP(&outPath, "out", "o", "", "write to this `file` instead of standard output")
	ignoreEnvironment(cmd.Flags())
	return cmd
}

func isSameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
