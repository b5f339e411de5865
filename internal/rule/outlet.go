package rule

import (
	"context"
	"time"

	"github.com/denopool/denopool/internal/rule/action"
	"github.com/denopool/denopool/internal/sql"
)

// outlet turns a statement's results into messages in the outboxes, and marks how far that has come.
// It can do so for one batch while the worker runs the next.
type outlet struct {
	*attempt
	// writers may be used only after write or commit, and before the next commitMeanwhile.
	writers []*action.Writer

	held []sql.Output
	rows int // in held
	// busy gives the outcome of commitMeanwhile, and is nil once that has been taken.
	busy chan error
	err  error
}

// reached is how far the engine had come when it gave its latest result.
type reached struct {
	checkpoint sql.Checkpoint
	processed  uint64
}

func (o *outlet) emit(output sql.Output) {
	o.held = append(o.held, output)
	// A window's result has no Seq. One message can fire many, which must not pile up in memory.
	if o.rows += 1 + len(output.Rows); output.Seq == 0 || o.rows > 2*maxBatch {
		o.write()
	}
}

// write gives the writers all the results so far.
func (o *outlet) write() {
	o.wait()
	o.writeAll(o.held)
	clear(o.held)
	o.held, o.rows = o.held[:0], 0
}

// commit spools all the results so far, and marks the spot.
func (o *outlet) commit(spot reached) error {
	if o.write(); o.err == nil {
		o.err = o.spool(spot)
	}
	return o.err
}

// commitMeanwhile is commit on another goroutine. It reports the failure of an earlier one.
func (o *outlet) commitMeanwhile(spot reached) error {
	if o.wait(); o.err != nil {
		return o.err
	}
	outputs, busy := o.held, make(chan error, 1)
	o.held, o.rows, o.busy = make([]sql.Output, 0, len(outputs)), 0, busy
	go func() {
		o.writeAll(outputs)
		busy <- o.spool(spot)
	}()
	return nil
}

func (o *outlet) wait() {
	if o.busy != nil {
		o.err, o.busy = <-o.busy, nil
	}
}

func (o *outlet) writeAll(outputs []sql.Output) {
	for _, output := range outputs {
		if output.Err != nil {
			o.statement.Fail(output.Err)
		} else {
			o.statement.Out.Add(1)
		}
		for i, writer := range o.writers {
			if output.Err == nil {
				writer.Write(output.Rows)
			} else if o.plan.sendError {
				writer.WriteError(output.Err)
			}
			if writer.Crowded() && o.waitForRoom(o.alive) {
				if err := writer.Flush(o.store.outboxes[i].Spool); err != nil {
					o.fail(err)
				}
			}
		}
	}
}

func (o *outlet) spool(spot reached) error {
	for i, writer := range o.writers {
		if deadline, ok := writer.Deadline(); ok && !time.Now().Before(deadline) {
			writer.CloseBatch()
		}
		if err := writer.Flush(o.store.outboxes[i].Spool); err != nil {
			o.fail(err)
			return err
		}
	}
	o.store.mark(spot.checkpoint.From, spot.checkpoint, o.writers)
	o.processed.Store(spot.processed)
	return nil
}

func (o *outlet) waitForRoom(ctx context.Context) bool {
	for _, box := range o.store.outboxes {
		if box.WaitForRoom(ctx) != nil {
			break
		}
	}
	return ctx.Err() == nil
}
