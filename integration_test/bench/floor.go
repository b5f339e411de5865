package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"time"
)

func deno(args ...string) *exec.Cmd {
	return exec.Command("deno", append([]string{"run", "--quiet", "--no-config", "--no-prompt"}, args...)...)
}

// plainDeno calls the function in a loop on one core, with no value crossing anywhere.
func plainDeno(l *lab, w *workload, flags ...string) (float64, error) {
	l = l.scoped()
	defer l.cleanUp()
	c, err := l.start(deno(append(flags, peersDir+"plain.js")...))
	if err != nil {
		return 0, err
	}
	if err := l.submit(c, w, nil); err != nil {
		return 0, c.explain(err)
	}
	c.in.Close()
	return answerOf(c)
}

func plainV8(w *workload) meter {
	return meter{"plain V8", w.name, perSecond, func(l *lab) (float64, error) { return plainDeno(l, w) }}
}

var emptyDenoRun = meter{"deno run", "an empty file", seconds, func(l *lab) (float64, error) {
	path, err := l.tempFile("empty.js", "")
	if err != nil {
		return 0, err
	}
	return l.medianTime(func() (time.Duration, error) {
		start := time.Now()
		err := deno(path).Run()
		return time.Since(start), err
	})
}}

// A feed is how calls reach a bare worker.
type feed struct {
	calls    int  // in each write; the next write waits for their answers
	argsOnce bool // only the first of them carries arguments
}

var (
	oneByOne     = feed{calls: 1}
	writtenAhead = feed{calls: 200}
	resultsOnly  = feed{calls: 200, argsOnce: true}
)

// pipeSize is how much can be written without a reader.
const pipeSize = 64 << 10

// bareWorker measures peers/bare_worker.js: the pipe, V8's own JSON and the function, and no decoding in Go.
func bareWorker(w *workload, workers int, f feed) meter {
	return meter{"bare worker", fmt.Sprint(w.name, workers, f), perSecond, func(l *lab) (float64, error) {
		return l.rate(workers, func(i int) (step, error) {
			c, err := shared(l, fmt.Sprint("bare ", w.name, " ", i), func() (*child, error) {
				return l.start(deno(peersDir+"bare_worker.js", w.script.source, w.fn, fmt.Sprint(w.binary)))
			})
			return bareStep(c, w, f), err
		})
	}}
}

func bareStep(c *child, w *workload, f feed) step {
	args := w.list
	checker := jsonChecker{workload: w}
	check := func(result []byte) error { return checker.check(result, nil) }
	if w.binary {
		args = w.values[0].([]byte)
		check = func(result []byte) error {
			if !bytes.Equal(result, w.structs.want.(*frame).Data) {
				return fmt.Errorf("wrong result: %.100x", result)
			}
			return nil
		}
	}

	first := append(binary.BigEndian.AppendUint32(nil, uint32(len(args))), args...)
	later := first
	if f.argsOnce {
		later = make([]byte, 4)
	}
	request := slices.Concat(first, slices.Repeat(later, f.calls-1))

	buffer := make([]byte, 1<<20)
	// A failed write shows as a failed read.
	write := func() { _, _ = c.in.Write(request) }
	return func() (int, error) {
		if len(request) <= pipeSize {
			write()
		} else {
			go write()
		}
		for answered := 0; answered < f.calls; {
			if _, err := io.ReadFull(c.out, buffer[:4]); err != nil {
				return 0, c.explain(err)
			}
			result := buffer[:binary.BigEndian.Uint32(buffer)]
			if _, err := io.ReadFull(c.out, result); err != nil {
				return 0, c.explain(err)
			}
			if !w.binary && bytes.HasPrefix(result, []byte("#")) {
				continue // a console line
			}
			if err := check(result); err != nil {
				return 0, err
			}
			answered++
		}
		return f.calls, nil
	}
}

// processStarts is the rate of calls if every core only starts processes, and that share of calls needs one.
func processStarts(share float64) meter {
	return meter{"process starts", fmt.Sprint(share), perSecond, func(l *lab) (float64, error) {
		path, err := l.tempFile("empty.js", "")
		if err != nil {
			return 0, err
		}
		rate, err := l.rate(cores, func(int) (step, error) { return func() (int, error) { return 1, deno(path).Run() }, nil })
		return rate / share, err
	}}
}
