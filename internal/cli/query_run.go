package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/denopool/denopool/internal/jsonl"
	"github.com/denopool/denopool/internal/sql"
)

// Reading, evaluating and printing run side by side, and hand over in batches.
const (
	queryBatchLines = 1024
	queryBatchBytes = 4 << 20
)

const heapFloorBytes = 24 << 20

// lineBatch is the lines that were at hand, and what followed them.
type lineBatch struct {
	messages []sql.Message
	bad      *jsonl.Line
	end      error
}

func runQuery(ctx context.Context, plan *sql.Plan, caller sql.Caller, in io.Reader, screen *screen) error {
	// With only a few batches alive the collector would run for every other one.
	// A floor under the heap, unlike a higher GOGC, does not multiply a large window.
	defer runtime.KeepAlive(make([]byte, heapFloorBytes))
	var counts tally
	if screen.hasStatus && !isTerminal(in) {
		defer showProgress(screen, &counts)()
	}
	group, ctx := errgroup.WithContext(ctx)
	lines, outputs := make(chan lineBatch, 1), make(chan []sql.Output, 1)
	q := &runningQuery{outputs: outputs, done: ctx.Done()}
	q.engine = plan.NewEngine(sql.Checkpoint{}, caller, q.emit)

	// Not in the group: a read of standard input cannot be interrupted.
	go readBatches(ctx, in, plan.Stream().Options["DATASOURCE"], lines, &counts)
	group.Go(func() error {
		defer close(outputs)
		return q.evaluate(ctx, lines)
	})
	group.Go(func() error { return printOutputs(outputs, screen, &counts) })
	if err := group.Wait(); err != nil {
		return err
	}
	if late := q.engine.Late(); late > 0 {
		fmt.Fprintf(screen.stderr, "dropped %s row(s) that came too late: sort the input by time, or raise --late-tolerance\n", humanize.Comma(int64(late)))
	}
	if failed := counts.failed.Load(); failed > 0 {
		return fmt.Errorf("%s error(s) in %s line(s)", humanize.Comma(failed), humanize.Comma(counts.lines.Load()))
	}
	return nil
}

// readBatches never waits for a batch to fill.
func readBatches(ctx context.Context, in io.Reader, topic string, batches chan<- lineBatch, counts *tally) {
	reader := jsonl.NewReader(in)
	var batch lineBatch
	for bytes := 0; ; {
		line, err := reader.Next()
		switch {
		case err != nil:
			batch.end = err
		case line.Err != nil:
			batch.bad = new(line)
			counts.lines.Add(1)
		default:
			batch.messages = append(batch.messages, sql.Message{Seq: uint64(line.Number), Payload: line.Text, Topic: topic})
			if bytes += len(line.Text); reader.Buffered() && len(batch.messages) < queryBatchLines && bytes < queryBatchBytes {
				continue
			}
		}
		counts.lines.Add(int64(len(batch.messages)))
		select {
		case batches <- batch:
		case <-ctx.Done():
			return
		}
		if err != nil {
			return
		}
		batch, bytes = lineBatch{messages: make([]sql.Message, 0, len(batch.messages))}, 0
	}
}

type runningQuery struct {
	engine  *sql.Engine
	outputs chan<- []sql.Output
	done    <-chan struct{}
	unsent  []sql.Output
	rows    int // in unsent
}

func (q *runningQuery) emit(output sql.Output) {
	q.unsent = append(q.unsent, output)
	// A window's result has no Seq, and may be large.
	if q.rows += 1 + len(output.Rows); q.rows >= 2*queryBatchLines || (output.Seq == 0 && len(q.unsent) >= 64) {
		q.send()
	}
}

func (q *runningQuery) send() {
	if len(q.unsent) == 0 {
		return
	}
	select {
	case q.outputs <- q.unsent:
	case <-q.done:
	}
	q.unsent, q.rows = make([]sql.Output, 0, len(q.unsent)), 0
}

func (q *runningQuery) evaluate(ctx context.Context, batches <-chan lineBatch) error {
	for ended := false; !ended; q.send() {
		var due <-chan time.Time
		if deadline, needed := q.engine.Deadline(); needed {
			due = time.After(time.Until(deadline))
		}
		var err error
		select {
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-due:
			err = q.engine.Advance(ctx, time.Now())
		case batch := <-batches:
			ended, err = batch.end != nil, q.push(ctx, batch)
		}
		if err != nil {
			q.send()
			return err
		}
	}
	return nil
}

func (q *runningQuery) push(ctx context.Context, batch lineBatch) error {
	now := time.Now()
	for i := range batch.messages {
		batch.messages[i].Arrived = now
	}
	switch err := q.engine.Push(ctx, batch.messages); {
	case err != nil:
		return err
	case batch.bad != nil:
		q.emit(sql.Output{Err: batch.bad.Err, Seq: uint64(batch.bad.Number)})
	case errors.Is(batch.end, io.EOF):
		return q.engine.Flush(ctx)
	case batch.end != nil:
		return fmt.Errorf("reading standard input: %w", batch.end)
	}
	return nil
}

func printOutputs(batches <-chan []sql.Output, screen *screen, counts *tally) error {
	var text []byte
	flush := func() (err error) {
		if len(text) > 0 {
			_, err = screen.stdout.Write(text)
		}
		text = text[:0]
		return err
	}
	for batch := range batches {
		for _, output := range batch {
			for _, row := range output.Rows {
				text = append(sql.AppendJSON(text, row), '\n')
			}
			if output.Err == nil && len(text) < queryBatchBytes {
				continue
			}
			if err := flush(); err != nil {
				return err
			}
			if output.Err != nil {
				counts.failed.Add(1)
				fmt.Fprintln(screen.stderr, printable(describeFailure(output)))
			}
		}
		if err := flush(); err != nil {
			return err
		}
	}
	return nil
}

func describeFailure(output sql.Output) string {
	if output.Seq == 0 {
		return output.Err.Error()
	}
	return fmt.Sprintf("line %d: %v", output.Seq, output.Err)
}
