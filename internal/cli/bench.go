package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/denopool/denopool/internal/latency"
	"github.com/denopool/denopool/pool"
)

const (
	// maxCallers is the length of a pool's queue: more would only be refused.
	maxCallers = 10_000
	maxWarmUp  = time.Second
	barWidth   = 40
)

type benchFlags struct {
	pool     poolFlags
	duration time.Duration
	callers  int
	asJSON   bool
}

func newBenchCommand() *cobra.Command {
	var flags benchFlags
	cmd := &cobra.Command{
		Use:   "bench FILE FUNC [JSON-ARG...]",
		Short: "Measure the rate and latency of a function",
		Long: `Call FUNC of the script FILE over and over, and print the rate and a histogram
of latency. Latency is as a caller sees it, time in the queue included: use
--callers 1 to time a call on its own. A warm-up is not counted, and console
output is dropped. The exit code is 1 if any call failed.`,
		Example: "  denopool bench calc.js add 1 2\n  denopool bench codec.js decode '{\"bytes\": [1, 2]}' --callers 1 --duration 10s",
		Args:    namedArgs("FILE", "FUNC", "[JSON-ARG...]"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withSourceLine(flags.run(cmd, args[0], args[1], args[2:]), args[0])
		},
	}
	cmd.Flags().DurationVar(&flags.duration, "duration", 3*time.Second, "how long to measure")
	cmd.Flags().IntVar(&flags.callers, "callers", 64, "keep `N` calls under way")
	cmd.Flags().BoolVar(&flags.asJSON, "json", false, "print the figures as JSON")
	flags.pool.register(cmd.Flags(), hclog.Error)
	return cmd
}

func (f *benchFlags) run(cmd *cobra.Command, path, name string, texts []string) error {
	switch {
	case f.callers < 1 || f.callers > maxCallers:
		return usageErrorf("--callers is %d: it must be from 1 to %d", f.callers, maxCallers)
	case f.duration <= 0:
		return usageErrorf("--duration is %s: it must be positive, such as 3s", f.duration)
	}
	args, err := jsonArguments(texts)
	if err != nil {
		return err
	}
	p, module, err := f.pool.openScript(cmd.Context(), path, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	defer p.Close()
	fn := p.Func(module, name, pool.WithConsole(func(pool.ConsoleLine) {}))
	call := func(ctx context.Context) error {
		_, err := pool.Call[json.RawMessage](ctx, fn, args...)
		return err
	}
	if err := call(cmd.Context()); err != nil {
		return err
	}

	measured := f.measure(cmd.Context(), call)
	switch {
	case cmd.Context().Err() != nil:
		return cmd.Context().Err()
	case measured.latency.Count == 0:
		return fmt.Errorf("no call finished within %s: give a longer --duration", f.duration)
	}
	if err := f.print(cmd, measured, p.Stats().Workers); err != nil {
		return err
	}
	if measured.errors > 0 {
		return fmt.Errorf("%s calls failed, among them: %w", formatCount(measured.errors), measured.failure)
	}
	return nil
}

type measurement struct {
	latency latency.Histogram
	errors  uint64
	failure error
}

// measure counts the calls that end within the duration. The warm-up runs
// straight into it, so the pool has grown and V8 has compiled by then.
func (f *benchFlags) measure(ctx context.Context, call func(context.Context) error) *measurement {
	epoch, warmUp := time.Now(), min(f.duration/3, maxWarmUp)
	ctx, cancel := context.WithDeadline(ctx, epoch.Add(warmUp+f.duration))
	defer cancel()
	shares := make([]measurement, f.callers)
	var callers sync.WaitGroup
	for i := range shares {
		callers.Go(func() {
			for share, began := &shares[i], time.Since(epoch); ; {
				err := call(ctx)
				ended := time.Since(epoch)
				if ctx.Err() != nil || ended >= warmUp+f.duration {
					return
				}
				if ended >= warmUp {
					share.latency.Add(ended - began)
					if err != nil {
						share.errors, share.failure = share.errors+1, err
					}
				}
				began = ended
			}
		})
	}
	callers.Wait()

	total := new(measurement)
	for i := range shares {
		total.latency.Merge(&shares[i].latency)
		if shares[i].errors > 0 {
			total.errors, total.failure = total.errors+shares[i].errors, shares[i].failure
		}
	}
	return total
}

func (f *benchFlags) print(cmd *cobra.Command, m *measurement, workers int) error {
	rate := float64(m.latency.Count) / f.duration.Seconds()
	quantile := func(q float64) float64 { return m.latency.Quantile(q).Seconds() }
	if f.asJSON {
		return printJSON(cmd, map[string]any{
			"calls": m.latency.Count, "errors": m.errors, "callsPerSecond": rate, "callers": f.callers, "workers": workers,
			"p50Seconds": quantile(0.5), "p90Seconds": quantile(0.9), "p99Seconds": quantile(0.99),
		})
	}
	v := newView(cmd.OutOrStdout())
	lines := slices.Concat(
		v.labelled(bold, "rate", formatRate(rate)+" calls/s", fmt.Sprintf("callers %d", f.callers), fmt.Sprintf("workers %d", workers)),
		v.labelled(bold, "calls", formatCount(m.latency.Count)+" in "+f.duration.String(), formatCount(m.errors)+" failed"),
		v.labelled(bold, "latency", "p50 "+formatSeconds(quantile(0.5)), "p90 "+formatSeconds(quantile(0.9)), "p99 "+formatSeconds(quantile(0.99))),
		v.histogram(&m.latency))
	_, err := fmt.Fprintln(cmd.OutOrStdout(), strings.Join(lines, "\n"))
	return err
}

// histogram draws the buckets from the first to the last that hold a call.
func (v view) histogram(h *latency.Histogram) []string {
	t := table{columns: []column{{title: "UNDER", number: true}, {title: "CALLS", number: true}, {title: "SHARE", number: true}, {}}}
	width := float64(min(barWidth, max(v.width-barWidth, tightName)))
	var seen uint64
	for end, n := range h.Doublings() {
		if seen == h.Count {
			break
		}
		if seen += n; seen > 0 {
			share := float64(n) / float64(h.Count)
			t.add("", formatSeconds(end.Seconds()), formatCount(n), fmt.Sprintf("%.1f%%", 100*share), strings.Repeat("█", int(math.Round(share*width))))
		}
	}
	return v.table(&t, unlimited, unlimited)
}
