package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/denopool/denopool/internal/server/cluster"
	"github.com/denopool/denopool/pool/admin"
)

const (
	reportTimeout = 10 * time.Second
	watchInterval = time.Second

	enterScreen = "\x1b[?1049h\x1b[?25l"
	cursorHome  = "\x1b[H"
	leaveScreen = "\x1b[?25h\x1b[?1049l"
)

// reports are pools' reports, by server address or node name.
type reports map[string]admin.Report

type workersCommand struct {
	client
	watch, asJSON bool
	nats          natsFlags
	// nodes is set when every node of a cluster is asked, in place of one server.
	nodes *nats.Conn
}

func newWorkersCommand() *cobra.Command {
	w := new(workersCommand)
	cmd := w.command(&cobra.Command{
		Use:   "workers",
		Short: "Show a running pool's health, workers and functions",
		Long: `Show a running pool's health, its workers, and each function's calls, errors
and latency. It reads 'denopool serve', or any Go program that mounts pool/admin.
With --nats it shows every node of a cluster.

The exit code is 1 if the pool is unhealthy: unreachable, closed, not ready,
unable to start workers, refusing calls, or stuck with calls waiting.`,
		Example: "  denopool workers --watch\n  denopool workers --json | jq '.functions[] | select(.errors > 0)'",
		Args:    namedArgs(),
	}, w.run)
	w.register(cmd.PersistentFlags())
	cmd.Flags().BoolVarP(&w.watch, "watch", "w", false, "redraw every second, with graphs of the last minute, until Ctrl-C")
	cmd.Flags().BoolVar(&w.asJSON, "json", false, "print one line of JSON (with --watch, one a second)")
	w.nats.register(cmd.Flags())
	cmd.AddCommand(w.recycleCommand())
	return cmd
}

func (w *workersCommand) run(cmd *cobra.Command, _ []string) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	if w.nats.URL != "" {
		var err error
		if w.nodes, err = w.nats.Connect(nats.MaxReconnects(-1)); err != nil {
			return err
		}
		defer w.nodes.Close()
	}
	found, err := w.fetch(ctx)
	if err != nil {
		return err
	}
	if w.watch {
		return w.follow(cmd, found)
	}
	v := newView(out)
	v.height = unlimited
	if err := w.print(out, v, found); err != nil {
		return err
	}
	for _, report := range found {
		if !report.Healthy {
			return errReported
		}
	}
	return nil
}

func (w *workersCommand) fetch(ctx context.Context) (reports, error) {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	if w.nodes != nil {
		return cluster.Reports(ctx, w.nodes)
	}
	var report admin.Report
	if err := w.get(ctx, "/stats", &report); err != nil {
		return nil, err
	}
	return reports{w.base.Redacted(): report}, nil
}

// follow shows a report every second. It outlasts a restart of the server.
func (w *workersCommand) follow(cmd *cobra.Command, found reports) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	fullScreen := newView(out).terminal && !w.asJSON
	if fullScreen {
		fmt.Fprint(out, enterScreen)
		defer fmt.Fprint(out, leaveScreen)
	}
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	var fetchErr error
	for ctx.Err() == nil {
		v := newView(out) // The terminal may have been resized.
		v.trends = true
		switch {
		case fullScreen && fetchErr != nil:
			redraw(out, v, v.wrapped(red, "UNHEALTHY", " ", strings.Fields(fetchErr.Error())))
		case fullScreen:
			redraw(out, v, v.reports(found))
		case fetchErr != nil:
			cmd.PrintErrln("denopool:", printable(fetchErr.Error()))
		default:
			if err := w.print(out, v, found); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
			found, fetchErr = w.fetch(ctx)
		}
	}
	return nil
}

// redraw writes over the last frame, since clearing it first would flicker.
func redraw(out io.Writer, v view, lines []string) {
	frame := make([]string, v.height)
	copy(frame, lines)
	fmt.Fprint(out, cursorHome+eraseLine+strings.Join(frame, "\n"+eraseLine))
}

func (w *workersCommand) print(out io.Writer, v view, found reports) error {
	text := strings.Join(v.reports(found), "\n")
	if w.watch {
		text += "\n"
	}
	if w.asJSON {
		var value any = found
		if w.nodes == nil {
			value = found[w.base.Redacted()]
		}
		line, err := json.Marshal(value)
		if err != nil {
			return err
		}
		text = printable(string(line))
	}
	_, err := fmt.Fprintln(out, text)
	return err
}

func (w *workersCommand) recycleCommand() *cobra.Command {
	return w.command(&cobra.Command{
		Use:   "recycle [ID]",
		Short: "Replace one worker, or all, without failing a call",
		Long: `Replace the worker with this ID, or all workers. A busy worker first finishes its
call. What scripts keep in global variables starts afresh.`,
		Args: namedArgs("[ID]"),
	}, func(cmd *cobra.Command, args []string) error {
		path := "/workers/recycle"
		if len(args) == 1 {
			id, err := strconv.ParseUint(args[0], 10, 64)
			if err != nil {
				return usageErrorf("ID is %q: it must be a number from the ID column of 'denopool workers'", args[0])
			}
			path = fmt.Sprintf("/workers/%d/recycle", id)
		}
		answer, err := w.send(cmd.Context(), http.MethodPost, path, nil)
		if err != nil {
			return err
		}
		var result struct{ Recycled []int }
		if err := w.decode(answer, &result); err != nil {
			return err
		}
		for _, id := range result.Recycled {
			if err := printLine(cmd, "Worker %d is being replaced.", id); err != nil {
				return err
			}
		}
		return nil
	})
}
