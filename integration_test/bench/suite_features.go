package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/denopool/denopool/pool"
	"github.com/dustin/go-humanize"
)

var features = suite{
	name: "features", about: "fetch, script forms, structs, streams, calls into Go, and large payloads",
	rounds: 3, duration: 200 * time.Millisecond, rows: featureRows,
}

func featureRows() []row {
	add, transform := named("add"), named("transform")
	oneCaller := poolCalls(onePerCore, add, asValues, 1)
	roundTrip := []meter{oneCaller.perCall().as("add round trip")}
	fastStream := target{"≥ 4x or 200,000/s", func(ours, peer float64) bool { return ours >= min(4*peer, 200_000) }}

	rows := []row{
		{name: "fetch from a local server", ours: fetching("denopool", fetchInPool).perCall(), peers: []meter{fetching("plain Deno", fetchInDeno).perCall()},
			target: timesAtMost(1.5), floors: []floor{{fetching("bare gateway", fetchThroughWorker), bareWorker(add, 1, oneByOne)}}},
		{name: "transform, 64 callers, structs", ours: poolCalls(onePerCore, transform, asStructs, crowd),
			peers: inProcess(transform, asStructs, crowd), target: timesAtLeast(2)},
		{name: "stream items", ours: streamedNumbers, peers: []meter{oneCaller.as("add, 1 caller")}, target: fastStream},
		{name: "host function call", ours: callingGo("callHost").perCall(), peers: roundTrip, target: timesAtMost(1.5)},
		{name: "cache call", ours: callingGo("useCache").perCall(), peers: roundTrip, target: timesAtMost(1.5)},
	}
	for _, w := range []*workload{transform, named("modbus")} {
		module := *w
		module.script = script{"module", w.script.source + "\nexport { transform, modbus };"}
		rows = append(rows, row{name: w.name + ", as a classic script", ours: poolCalls(onePerCore, w, asValues, crowd),
			peers: []meter{poolCalls(onePerCore, &module, asValues, crowd).as("as a module")}, target: timesAtLeast(0.9)})
	}
	return slices.Concat(rows,
		payloadRows("bytes", func(size int) []byte { return bytes.Repeat([]byte{1, 2, 3, 250}, size/4) }, bytes.Equal),
		payloadRows("text", func(size int) string { return strings.Repeat("Grüße, world. ", size/16) }, func(a, b string) bool { return a == b }),
		payloadRows("objects", readings, slices.Equal))
}

func fetching(label string, rate func(l *lab, w *workload, host string) (float64, error)) meter {
	return meter{label, "fetch", perSecond, func(l *lab) (float64, error) {
		const page = `{"status":"ok"}`
		site, _ := shared(l, "site", func() (*httptest.Server, error) {
			site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, page) }))
			l.onClose(site.Close)
			return site, nil
		})
		l = l.scoped()
		defer l.cleanUp()
		l.warmUp *= 5 // fetch is much JavaScript, and is slow to warm up
		return rate(l, feature("download", site.URL, float64(len(page))), site.Listener.Addr().String())
	}}
}

func fetchInPool(l *lab, w *workload, host string) (float64, error) {
	p, err := l.newPool(pool.Config{Network: pool.Allow(host)}, w.script)
	if err != nil {
		return 0, err
	}
	return l.callRate(p, w, asValues, 1)
}

func fetchInDeno(l *lab, w *workload, host string) (float64, error) {
	return plainDeno(l, w, "--allow-net="+host)
}

func fetchThroughWorker(l *lab, w *workload, host string) (float64, error) {
	relayed := *w
	relayed.fn = "downloadThroughWorker"
	return fetchInDeno(l, &relayed, host)
}

var streamedNumbers = poolMeter(onePerCore, feature("countTo", nil, nil), "stream", func(l *lab, p *pool.Pool) (float64, error) {
	const items = 10_000
	return l.rate(1, func(int) (step, error) {
		return streamStep(l, p.Func(featuresScript.name, "countTo"), []any{items}, items, func(i, item int) error {
			if item != i+1 {
				return fmt.Errorf("item %d is %d", i+1, item)
			}
			return nil
		}), nil
	})
})

// callingGo gives the rate of a function's calls into Go.
func callingGo(fn string) meter {
	const calls = 200
	w := feature(fn, calls, float64(calls))
	return meter{"denopool", fn, perSecond, func(l *lab) (float64, error) {
		p, err := shared(l, "pool with host functions", func() (*pool.Pool, error) {
			add := func(_ context.Context, a, b int) int { return a + b }
			return l.newPool(pool.Config{MaxSize: cores, HostFuncs: map[string]pool.HostFunc{"hostAdd": add}}, w.script)
		})
		if err != nil {
			return 0, err
		}
		rate, err := l.callRate(p, w, asValues, 1)
		return calls * rate, err
	}}
}

type reading struct {
	Sensor string  `json:"sensor"`
	Serial int     `json:"serial"`
	Value  float64 `json:"value"`
	Valid  bool    `json:"valid"`
}

// readings gives objects of about that size as JSON.
func readings(size int) []reading {
	return list(size/72, func(i int) reading { return reading{fmt.Sprint("boiler-room-", i%100), i, float64(i%1000) / 8, true} })
}

// payloadRows echoes payloads of three sizes. A cost is linear if the largest takes at most twice as much
// for each MiB as the middle one.
func payloadRows[T any](kind string, build func(size int) T, equal func(a, b T) bool) []row {
	// echo gives the time of a call on a fresh worker, and the memory that its first call took.
	echo := func(l *lab, size int) (elapsed, memory float64, err error) {
		l = l.scoped()
		defer l.cleanUp()
		p, err := l.newPool(pool.Config{MaxSize: 1}, featuresScript)
		if err != nil {
			return 0, 0, err
		}
		payload := build(size)
		call := func() (time.Duration, error) {
			start := time.Now()
			got, err := pool.Call[T](l.ctx, p.Func(featuresScript.name, "echo"), payload)
			elapsed := time.Since(start)
			if err == nil && !equal(got, payload) {
				err = errors.New("the payload came back changed")
			}
			return elapsed, err
		}
		if memory, err = memoryOf(p, call); err == nil {
			elapsed, err = l.medianTime(call)
		}
		return elapsed, memory, err
	}
	timeOf := func(size, per int) meter {
		return meter{"denopool", fmt.Sprint("time ", kind, size, per), seconds, func(l *lab) (float64, error) {
			elapsed, _, err := echo(l, size)
			return elapsed * float64(per) / float64(size), err
		}}
	}
	memoryPerMiB := func(size int) meter {
		return meter{"denopool", fmt.Sprint("memory ", kind, size), byteCount, func(l *lab) (float64, error) {
			l = l.scoped()
			l.span = 0
			_, memory, err := echo(l, size)
			return memory * humanize.MiByte / float64(size), err
		}}
	}
	const kib, mib = humanize.KiByte, humanize.MiByte
	return []row{
		{name: "1 KiB of " + kind + ", there and back", ours: timeOf(kib, kib)},
		{name: "32 MiB of " + kind + ", time per MiB", ours: timeOf(32*mib, mib), peers: []meter{timeOf(mib, mib).as("1 MiB")}, target: timesAtMost(2)},
		{name: "32 MiB of " + kind + ", memory per MiB", ours: memoryPerMiB(32 * mib), peers: []meter{memoryPerMiB(mib).as("1 MiB")}, target: timesAtMost(2)},
	}
}

// memoryOf adds what a call allocates in Go to the rise in the peak memory of the pool's only worker.
func memoryOf(p *pool.Pool, call func() (time.Duration, error)) (float64, error) {
	pid := p.Workers()[0].PID
	used := func() (float64, error) {
		var stats runtime.MemStats
		worker, err := footprintOf(pid)
		runtime.ReadMemStats(&stats)
		return worker.peak + float64(stats.TotalAlloc), err
	}
	before, beforeErr := used()
	_, err := call()
	after, afterErr := used()
	return after - before, errors.Join(err, beforeErr, afterErr)
}
