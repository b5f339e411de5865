package cli

import (
	"io"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/pflag"
)

// logFlags are --log-level and --log-format.
type logFlags struct {
	level  string
	format string
}

func (f *logFlags) register(flags *pflag.FlagSet, defaultLevel hclog.Level) {
	flags.StringVar(&f.level, "log-level", defaultLevel.String(), "least `level` to log: trace, debug, info, warn, error or off")
	flags.StringVar(&f.format, "log-format", "text", "log `format`: text or json")
}

func (f *logFlags) logger(output io.Writer) (hclog.Logger, error) {
	level := hclog.LevelFromString(f.level)
	if level == hclog.NoLevel {
		return nil, usageErrorf("--log-level is %q: it must be trace, debug, info, warn, error or off", f.level)
	}
	format := strings.ToLower(f.format)
	if format != "text" && format != "json" {
		return nil, usageErrorf("--log-format is %q: it must be text or json", f.format)
	}
	return hclog.New(&hclog.LoggerOptions{Name: "denopool", Level: level, Output: output, JSONFormat: format == "json"}), nil
}
