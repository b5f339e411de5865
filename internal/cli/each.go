package cli

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/denopool/denopool/internal/jsonl"
)

const (
	progressDelay    = time.Second
	progressInterval = 200 * time.Millisecond
)

// tally counts answered lines.
type tally struct {
	lines, failed atomic.Int64
	firstFailure  error
}

func (t *tally) add(line int, err error) {
	t.lines.Add(1)
	if err != nil && t.failed.Add(1) == 1 {
		t.firstFailure = fmt.Errorf("line %d: %w", line, err)
	}
}

func runEach(ctx context.Context, job jsonl.Job, in io.Reader, screen *screen) error {
	var counts tally
	job.OnAnswer = counts.add
	if screen.hasStatus && !isTerminal(in) {
		defer showProgress(screen, &counts)()
	}
	if err := job.Run(ctx, in, screen.stdout); err != nil {
		return err
	}
	if counts.firstFailure != nil {
		return fmt.Errorf("%s of %s lines failed, first %w",
			humanize.Comma(counts.failed.Load()), humanize.Comma(counts.lines.Load()), counts.firstFailure)
	}
	return nil
}

// showProgress keeps a status line up to date once the job has proved long.
func showProgress(screen *screen, counts *tally) (stop func()) {
	began := time.Now()
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for wait := progressDelay; ; wait = progressInterval {
			select {
			case <-stopping:
				screen.setStatus("")
				return
			case <-time.After(wait):
			}
			lines, elapsed := counts.lines.Load(), time.Since(began)
			screen.setStatus(fmt.Sprintf("%s lines, %s failed, %s/s, %s", humanize.Comma(lines),
				humanize.Comma(counts.failed.Load()), humanize.Comma(int64(float64(lines)/elapsed.Seconds())),
				elapsed.Truncate(time.Second)))
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}
