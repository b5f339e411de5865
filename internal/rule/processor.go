package rule

import (
	"errors"
	"time"

	"github.com/denopool/denopool/internal/rule/pace"
	"github.com/denopool/denopool/internal/rule/spool"
	"github.com/denopool/denopool/internal/sql"
	"github.com/denopool/denopool/internal/sql/poolcall"
)

const (
	maxBatch = 512
	// batchTime is how long a batch should take at most, since its results leave together.
	batchTime = 25 * time.Millisecond
	// The results of a smaller batch are written in less time than handing them over takes.
	minOverlapBytes = 64 << 10
)

var errWindowFillsSpool = errors.New("closed the open windows early, because their rows alone fill the spool: raise --spool-size, or free some disk")

// processor runs the statement over the input spool, and writes the results to the outboxes.
type processor struct {
	*attempt
	engine *sql.Engine
	caller *poolcall.Caller
	outlet *outlet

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
	p := &processor{attempt: a, caller: caller, outlet: &outlet{attempt: a}, page: spool.Page{Next: from.next}, batchSize: 1, timer: time.NewTimer(0)}
	defer p.timer.Stop()
	defer p.outlet.wait()
	for i, planned := range a.plan.actions {
		p.outlet.writers = append(p.outlet.writers, planned.NewWriter(from.batches[i], a.actions[i].Stage))
	}
	p.engine = a.plan.statement.NewEngine(from.checkpoint, caller, p.outlet.emit)
	a.worker.Up()
	for done := false; !done && p.outlet.waitForRoom(a.working); {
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

func (p *processor) push() error {
	start, size := time.Now(), 0
	for _, record := range p.page.Records {
		size += len(record.Payload)
		p.messages = append(p.messages, sql.Message{
			Seq: record.Seq, Payload: record.Payload, Topic: record.Topic, QoS: record.QoS, ID: record.ID, Arrived: record.Time,
		})
	}
	if err := p.engine.Push(p.alive, p.messages); err != nil {
		return err
	}
	commit := p.outlet.commit
	if size >= minOverlapBytes && p.page.Next <= p.store.input.Last() {
		commit = p.outlet.commitMeanwhile
	}
	if err := commit(p.takeStock()); err != nil {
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
		return p.idleDraining()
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
	for _, writer := range p.outlet.writers {
		consider(writer.Deadline())
	}
	if p.store.input.Full() {
		consider(p.page.Now.Add(saveInterval), true)
	}
	return earliest, found
}

// idleDraining waits for what old sessions may still bring.
func (p *processor) idleDraining() (done bool, err error) {
	if p.store.input.Full() {
		// Open windows would keep the source waiting for room.
		if err := p.commit(p.engine.Flush(p.alive)); err != nil {
			return false, err
		}
	}
	select {
	case <-p.page.More:
	case <-p.sourceDone:
		if p.page.Next > p.store.input.Last() {
			return true, p.finishDraining()
		}
	}
	return false, nil
}

// finishDraining sends what is still open: the rest of those rows went to another node.
func (p *processor) finishDraining() error {
	if err := p.engine.Flush(p.alive); err != nil {
		return err
	}
	p.outlet.write()
	for _, writer := range p.outlet.writers {
		writer.CloseBatch()
	}
	if err := p.commit(nil); err != nil {
		return err
	}
	// The windows from here on are the other node's, so a later run must start afresh.
	p.store.mark(p.page.Next, sql.Checkpoint{}, p.outlet.writers)
	return nil
}

// commit takes the error of an engine's step. Without one, it spools that step's results and marks the spot.
func (p *processor) commit(err error) error {
	if err != nil {
		return err
	}
	return p.outlet.commit(p.takeStock())
}

func (p *processor) takeStock() reached {
	late, restarts := p.engine.Late(), uint64(p.caller.Restarts())
	p.lateRows.Add(late - p.late)
	p.workerRestarts.Add(restarts - p.restarts)
	p.late, p.restarts = late, restarts
	return reached{p.engine.Checkpoint(), p.page.Next - 1}
}
