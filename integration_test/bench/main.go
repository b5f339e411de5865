// Command bench measures denopool beside its peers, checks every result, and prints tables of ratios.
// scripts/bench builds it and runs it from the repository's root.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime/pprof"
	"slices"
	"syscall"
	"time"
)

var suites = []suite{headline, crossover, features, server, scaling, rules, matrix, floors, load}

type options struct {
	rows        *regexp.Regexp
	duration    time.Duration
	rounds      int
	alone       bool
	list, write bool
	cpuProfile  string
	denopool    string
	ekuiper     string
	ekuiperPID  int
	broker      string
}

func usage() {
	out := flag.CommandLine.Output()
	fmt.Fprint(out, "Usage: scripts/bench [flags] [SUITE...]\n\n",
		"Measures denopool beside its peers, and checks every result. Exits 1 if a result is wrong;\n",
		"a missed target is only reported. Paths are relative to the repository's root.\n\n",
		"Suites (\"all\" runs each; the default is headline), with their own -rounds and -duration:\n")
	for _, s := range suites {
		fmt.Fprintf(out, "  %-10s %d x %-6v %s\n", s.name, s.rounds, s.duration, s.about)
	}
	fmt.Fprint(out, "\nFlags:\n")
	flag.PrintDefaults()
	fmt.Fprint(out, `
Examples:
  scripts/bench -rows 'transform.*Batch' -duration 200ms -rounds 1
  scripts/bench -rows 'wide x10, Call, 8' -alone -duration 5s -cpuprofile cpu.prof matrix
  scripts/bench -write all
`)
}

func parseFlags() (options, []suite, error) {
	o := options{rows: regexp.MustCompile("")}
	flag.Usage = usage
	flag.Func("rows", "run only the rows whose name matches this `regexp`", func(pattern string) (err error) {
		o.rows, err = regexp.Compile(pattern)
		return err
	})
	flag.DurationVar(&o.duration, "duration", 0, "how long to time each figure, after its warm-up")
	flag.IntVar(&o.rounds, "rounds", 0, "how many times to measure each figure; the median counts")
	flag.BoolVar(&o.alone, "alone", false, "measure denopool alone, with no peers and no floors")
	flag.BoolVar(&o.list, "list", false, "list the rows, and measure nothing")
	flag.BoolVar(&o.write, "write", false, "rewrite the suites' tables in the docs (see "+docPath+"), and "+chartPath)
	flag.StringVar(&o.cpuProfile, "cpuprofile", "", "write this process's CPU profile to `file` (the library's Go side; use with -alone)")
	flag.StringVar(&o.denopool, "denopool", "dist/bench/denopool", "the denopool `binary` to measure")
	flag.StringVar(&o.ekuiper, "ekuiper", "", "REST `URL` of an eKuiper that you started, with script functions; without it, MQTT rows have no peer")
	flag.IntVar(&o.ekuiperPID, "ekuiper-pid", 0, "that eKuiper's process `id`, for its CPU time and memory")
	flag.StringVar(&o.broker, "broker", "", "`host:port` of that eKuiper's default MQTT broker (default: start a Mosquitto)")
	flag.Parse()

	switch {
	case o.ekuiper != "" && (o.broker == "" || o.ekuiperPID == 0):
		return o, nil, errors.New("-ekuiper needs -ekuiper-pid and -broker")
	case o.write && (o.alone || o.rows.String() != ""):
		return o, nil, errors.New("-write needs whole suites: leave out -rows and -alone")
	case flag.NArg() == 0:
		return o, []suite{headline}, nil
	case flag.NArg() == 1 && flag.Arg(0) == "all":
		return o, suites, nil
	}
	var chosen []suite
	for _, name := range flag.Args() {
		i := slices.IndexFunc(suites, func(s suite) bool { return s.name == name })
		if i < 0 {
			return o, nil, fmt.Errorf("%q is not a suite (flags go before suites; see -h)", name)
		}
		chosen = append(chosen, suites[i])
	}
	return o, chosen, nil
}

func run(ctx context.Context, o options, chosen []suite) error {
	if o.cpuProfile != "" {
		file, err := os.Create(o.cpuProfile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}

	var all []outcome
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	l := &lab{ctx: ctx, abort: abort, options: o, figures: map[string]figure{}}
	for _, s := range chosen {
		outcomes := l.runSuite(s)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if o.write && len(outcomes) > 0 && !anyFailed(outcomes) {
			if err := l.publish(s, outcomes); err != nil {
				return err
			}
		}
		all = append(all, outcomes...)
	}
	if o.list {
		return nil
	}
	if len(all) == 0 {
		return errors.New("no row matches -rows (see -list)")
	}
	fmt.Printf("\n%s\n", tally(all))
	if anyFailed(all) {
		return errors.New("some rows failed")
	}
	return nil
}

func main() {
	if role := os.Getenv(roleVariable); role != "" {
		exit(1, playRole(role, os.Args[1:]))
		return
	}
	o, chosen, err := parseFlags()
	exit(2, err)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	exit(1, run(ctx, o, chosen))
}

// exit ends the program if there is an error.
func exit(code int, err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(code)
	}
}

// must is for what cannot fail unless this program or its embedded data is wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
