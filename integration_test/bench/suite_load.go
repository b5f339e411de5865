package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/denopool/denopool/pool"
)

const (
	tenantCount = 1000
	mixCallers  = 8 // half of them make slow calls
	slowMillis  = 50
)

// defaultWorkers is the pool's default MaxSize, which its peers get too.
var defaultWorkers = max(10, cores)

var load = suite{
	name: "load", about: "quick calls among slow ones, and 1,000 tenants, with default settings",
	rounds: 3, duration: 2 * time.Second,
	rows: func() []row {
		quick, slow := feature("echo", 1, 1.0), feature("spin", slowMillis, float64(slowMillis))
		mixJob := job{"peer": "piscinaMix", "callers": mixCallers, "workers": defaultWorkers, "slow": job{"func": slow.fn, "args": slow.raw}}

		w := named("transform")
		// The busiest tenant makes a fifth of the calls, and the ten busiest about half.
		zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 1, tenantCount-1)
		traffic := list(20_000, func(int) uint64 { return zipf.Uint64() })
		// At best the busiest tenants keep their workers, and every other call starts one.
		cold := slices.DeleteFunc(slices.Clone(traffic), func(tenant uint64) bool { return tenant < uint64(defaultWorkers) })
		starts := processStarts(float64(len(cold)) / float64(len(traffic)))
		tenantsJob := job{"peer": "httpWorkerTenants", "callers": crowd, "workers": defaultWorkers, "tenants": traffic}

		return []row{
			{name: "p99 of quick calls among 50 ms ones", ours: mixedLatency(quick, slow),
				peers: []meter{nodePeer("piscina", quick, seconds, mixJob)}, target: atMost(0.005, seconds)},
			{name: "1,000 tenants, never sharing a process", ours: poolTenants(w, traffic),
				peers: []meter{nodePeer("deno-http-worker", w, perSecond, tenantsJob)}, target: timesAtLeast(2), floors: []floor{{starts}}},
			{name: "1,000 tenants, against one shared process", ours: poolTenants(w, traffic), peers: []meter{gojaTenants(w, traffic)}},
		}
	},
}

// mixedLatency gives the p99 of quick calls, a millisecond apart, while other callers keep every core spinning.
func mixedLatency(quick, slow *workload) meter {
	return meter{"denopool", "mix", seconds, func(l *lab) (float64, error) {
		p, err := l.sharedPool(byDefault, quick.script)
		if err != nil {
			return 0, err
		}
		var (
			mu    sync.Mutex
			times []float64
			warm  = time.Now().Add(l.warmUp)
		)
		_, err = l.rate(mixCallers, func(caller int) (step, error) {
			if caller%2 == 1 {
				return l.callStep(funcOf(p, slow), slow, asValues), nil
			}
			call := l.callStep(funcOf(p, quick), quick, asValues)
			return func() (int, error) {
				time.Sleep(time.Millisecond)
				start := time.Now()
				calls, err := call()
				elapsed := time.Since(start)
				mu.Lock()
				defer mu.Unlock()
				if start.After(warm) {
					times = append(times, elapsed.Seconds())
				}
				return calls, err
			}, nil
		})
		return quantile(times, 0.99), err
	}}
}

// tenantRate has a crowd of callers work through the traffic, which names a tenant for each call.
func (l *lab) tenantRate(traffic []uint64, tenants []step) (float64, error) {
	var turn atomic.Uint64
	return l.rate(crowd, func(int) (step, error) {
		return func() (int, error) { return tenants[traffic[turn.Add(1)%uint64(len(traffic))]]() }, nil
	})
}

func poolTenants(w *workload, traffic []uint64) meter {
	return meter{"denopool", "tenants", perSecond, func(l *lab) (float64, error) {
		l = l.scoped()
		defer l.cleanUp()
		p, err := l.newPool(pool.Config{})
		if err != nil {
			return 0, err
		}
		modules := list(tenantCount, func(i int) pool.Module {
			return pool.Module{Name: fmt.Sprint("module", i), Tenant: fmt.Sprint("tenant", i), Source: w.script.source}
		})
		if err := p.Restore(modules...); err != nil {
			return 0, err
		}
		return l.tenantRate(traffic, list(tenantCount, func(i int) step { return l.callStep(p.Func(modules[i].Name, w.fn), w, asValues) }))
	}}
}

// gojaTenants gives each tenant a runtime.
func gojaTenants(w *workload, traffic []uint64) meter {
	return meter{"goja", "tenants", perSecond, func(l *lab) (float64, error) {
		return l.tenantRate(traffic, list(tenantCount, func(int) step {
			var mu sync.Mutex
			call := must(gojaStep(w, asValues))
			return func() (int, error) {
				mu.Lock()
				defer mu.Unlock()
				return call()
			}
		}))
	}}
}
