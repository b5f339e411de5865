package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	variablePrefix  = "DENOPOOL_"
	commandLineOnly = "command-line-only"
)

// ignoreEnvironment is for flags that say what to create or replace. A
// variable meant for the server, such as DENOPOOL_TIMEOUT, must not change that.
func ignoreEnvironment(flags *pflag.FlagSet) {
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Annotations = map[string][]string{commandLineOnly: nil}
	})
}

// eachVariable visits the flags that have a variable, with its name.
func eachVariable(flags *pflag.FlagSet, visit func(flag *pflag.Flag, name string)) {
	flags.VisitAll(func(flag *pflag.Flag) {
		_, cobrasOwn := flag.Annotations[cobra.FlagSetByCobraAnnotation]
		if _, excluded := flag.Annotations[commandLineOnly]; !cobrasOwn && !excluded {
			visit(flag, variablePrefix+strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_")))
		}
	})
}

// applyEnvironment gives each flag that is not on the command line the value of its variable.
func applyEnvironment(flags *pflag.FlagSet) (err error) {
	eachVariable(flags, func(flag *pflag.Flag, name string) {
		value := os.Getenv(name)
		if err != nil || flag.Changed || value == "" {
			return
		}
		if setErr := flags.Set(flag.Name, value); setErr != nil {
			err = fmt.Errorf("%s: %w", name, explainFlagError(setErr))
		}
	})
	return err
}

// strayVariables names the variables that look like settings, but are none of these flags'.
func strayVariables(flags *pflag.FlagSet) (names []string) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(strings.ToUpper(name), variablePrefix) {
			names = append(names, name)
		}
	}
	eachVariable(flags, func(_ *pflag.Flag, known string) {
		names = slices.DeleteFunc(names, func(name string) bool { return name == known })
	})
	return names
}
