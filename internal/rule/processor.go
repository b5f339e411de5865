package rule

import (
	"context"
	"errors"
	"time"

	"github.com/denopool/denopool/internal/rule/action"
	"github.com/denopool/denopool/internal/rule/pace"
	"github.com/denopool/denopool/internal/rule/spool"
	"github.com/denopool/denopool/internal/sql"
	"github.com/denopool/denopool/internal/sql/poolcall"
)

const (
	maxBatch = 512
	// batchTime is how long a batch should take at most, since its results leave together.
	batchTime = 25 * time.Millisecond
)

var errWindowFillsSpool = errors.New("closed the open windows early, because their rows alone fill the spool: raise --spool-size, or free some disk")

// processor runs the statement over the input spool, and writes the results to the outboxes.
type processor struct {
	*attempt
	engine  *sql.Engine
	caller  *poolcall.Caller
	writers []*action.Writer

	page      spool.Page
	messages  []sql.Message
	batchSize int
	timer     *time.Timer
	pacer     pace.Pacer
	// unpaced counts the messages since the processor last caught up.
	unpaced int
	// What has been counted of the engine's and the caller's own totals.
	late, restarts uint64
}

// process starts from the last mark, and returns nil when the attempt is winding down.
// A failure of the spool ends the whole attempt; after any other it can be called again.
func (a *attempt) process() error {
	caller, err := poolcall.Open(a.working, a.runner.config.Pool, a.plan.callSites)
	if err != nil {
		return err
	}
	defer caller.Close()
	from := a.store.progress()
	p := &processor{attempt: a, caller: caller, page: spool.Page{Next: from.next}, batchSize: 1, timer: time.NewTimer(0)}
	defer p.timer.Stop()
	for i, planned := range a.plan.actions {
		p.writers = append(p.writers, planned.NewWriter(from.batches[i], a.actions[i].Stage))
	}
	p.engine = a.plan.statement.NewEngine(from.checkpoint, caller, p.emit)
	a.worker.Up()
	for done := false; !done && p.waitForOutboxes(a.working); {
		if err := a.store.input.Read(&p.page, p.batchSize); err != nil {
			a.fail(err)
			return err
		}
		if p.page.More == nil {
			err = p.push()
		} else if !p.pause() {
			done, err = p.idle()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *processor) waitForOutboxes(ctx context.Context) bool {
	for _, box := range p.store.outboxes {
		if box.WaitForRoom(ctx) != nil {
			break
		}
	}
	return ctx.Err() == nil
}

func (p *processor) push() error {
	start := time.Now()
	for _, record := range p.page.Records {
		p.messages = append(p.messages, sql.Message{
			Seq: record.Seq, Payload: record.Payload, Topic: record.Topic, QoS: record.QoS, ID: record.ID, Arrived: record.Time,
		})
	}
	if err := p.commit(p.engine.Push(p.alive, p.messages)); err != nil {
		return err
	}
	count := len(p.messages)
	clear(p.messages)
	p.messages = p.messages[:0]
	p.statement.In.Add(uint64(count))
	p.statement.Took(start, count)
	p.unpaced += count
	fitting := int(batchTime * time.Duration(count) / max(time.Since(start), 1))
	p.batchSize = max(1, min(fitting, 2*p.batchSize, maxBatch))
	return nil
}

// pause lets a fast trickle of messages gather, and reports whether it did.
func (p *processor) pause() bool {
	pausing := p.pacer.CaughtUp(p.unpaced, p.page.Now)
	if p.unpaced = 0; pausing {
		time.Sleep(pace.Pause)
	}
	return pausing
}

// idle does what is due when the input is worked off, and waits for more.
func (p *processor) idle() (done bool, err error) {
	if p.draining {
		return true, p.finishDraining()
	}
	if err := p.commit(p.engine.Advance(p.alive, p.page.Now)); err != nil {
		return false, err
	}
	// Nothing more can arrive, so nothing else would ever close these windows.
	if input := p.store.input; input.Full() && p.store.progress().next <= input.First() && p.page.Next > input.Last() {
		p.statement.Fail(errWindowFillsSpool)
		if err := p.commit(p.engine.Flush(p.alive)); err != nil {
			return false, err
		}
	}
	p.timer.Stop()
	if deadline, ok := p.deadline(); ok {
		p.timer.Reset(time.Until(deadline))
	}
	select {
	case <-p.page.More:
	case <-p.timer.C:
	case <-p.sourceDone:
		return p.page.Next > p.store.input.Last(), nil
	}
	return false, nil
}

// deadline is when idle must run again without a new message.
func (p *processor) deadline() (time.Time, bool) {
	earliest, found := p.engine.Deadline()
	consider := func(deadline time.Time, ok bool) {
		if ok && (!found || deadline.Before(earliest)) {
			earliest, found = deadline, true
		}
	}
	for _, writer := range p.writers {
		consider(writer.Deadline())
	}
	if p.store.input.Full() {
		consider(p.page.Now.Add(saveInterval), true)
	}
	return earliest, found
}

// finishDraining sends what is still open: the rest of those rows went to another node.
func (p *processor) finishDraining() error {
	if err := p.engine.Flush(p.alive); err != nil {
		return err
	}
	for _, writer := range p.writers {
		writer.CloseBatch()
	}
	if err := p.commit(nil); err != nil {
		return err
	}
	// The windows from here on are the other node's, so a later run must start afresh.
	p.store.mark(p.page.Next, sql.Checkpoint{}, p.writers)
	return nil
}

func (p *processor) emit(output sql.Output) {
	if output.Err != nil {
		p.statement.Fail(output.Err)
	} else {
		p.statement.Out.Add(1)
	}
	for i, writer := range p.writers {
		if output.Err == nil {
			writer.Write(output.Rows)
		} else if p.plan.sendError {
			writer.WriteError(output.Err)
		}
		// One message can fire many windows, whose results must not pile up in memory.
		if writer.Crowded() && p.waitForOutboxes(p.alive) {
			if err := writer.Flush(p.store.outboxes[i].Spool); err != nil {
				p.fail(err)
			}
		}
	}
}

// commit takes the error of an engine's step. Without one, it spools that step's results and marks the spot.
func (p *processor) commit(err error) error {
	if err != nil {
		return err
	}
	for i, writer := range p.writers {
		if deadline, ok := writer.Deadline(); ok && !time.Now().Before(deadline) {
			writer.CloseBatch()
		}
		if err := writer.Flush(p.store.outboxes[i].Spool); err != nil {
			p.fail(err)
			return err
		}
	}
	checkpoint := p.engine.Checkpoint()
	p.store.mark(checkpoint.From, checkpoint, p.writers)
	p.processed.Store(p.page.Next - 1)
	late, restarts := p.engine.Late(), uint64(p.caller.Restarts())
	p.lateRows.Add(late - p.late)
	p.workerRestarts.Add(restarts - p.restarts)
	p.late, p.restarts = late, restarts
	return nil
}
