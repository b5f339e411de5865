package integration_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/denopool/denopool/pool"
)

var (
	faultCalls = flag.Int("faults.calls", 30_000, "calls that TestFaults makes")
	faultCount = flag.Int("faults.count", 45, "faults that TestFaults causes")
	faultSeed  = flag.Uint64("faults.seed", 1, "seed of TestFaults")
)

const (
	faultCallers   = 16
	faultBatchSize = 60
	// faultTimeout is what frees a stopped worker. No healthy call comes near it.
	faultTimeout = 5 * time.Second
)

// Every call prints its number first, so that a second run shows even if the first one's worker died.
const faultScript = `
	export function work(id, deed) {
		console.log(String(id));
		if (deed === "throw") throw new Error(String(id));
		if (deed === "spin") while (true);
		if (deed === "exit") Deno.exit(0);
		if (deed === "hog") for (const all = [];;) all.push(new Array(1e5).fill(0));
		return id %% 7 ? [id, %[1]d] : Promise.resolve([id, %[1]d]);
	}`

var (
	faultKinds    = []string{"throw", "spin", "exit", "hog", "kill", "stop", "pause", "cancel", "replace"}
	faultFailures = map[string]error{"throw": pool.ErrThrown, "spin": pool.ErrTimeout, "exit": pool.ErrCrashed, "hog": pool.ErrMemory}
)

// faultTenant has one module, which faults replace with later versions.
type faultTenant struct {
	name      string
	network   pool.Network
	replacing sync.Mutex
	version   atomic.Int64
}

func (ft *faultTenant) module(version int64) pool.Module {
	return pool.Module{Name: ft.name, Tenant: ft.name, Network: &ft.network, Source: fmt.Sprintf(faultScript, version)}
}

// faultRun is the ledger of one run, by call number.
type faultRun struct {
	t       *testing.T
	pool    *pool.Pool
	tenants []*faultTenant
	faults  []string

	issued, caused, answered atomic.Int64
	runs, ranOn              []atomic.Int32

	mu         sync.Mutex
	victims    map[int]bool // workers killed or stopped from outside
	casualties map[int]error
}

func TestFaults(t *testing.T) {
	ignored, children, descriptors := goleak.IgnoreCurrent(), childProcesses(t), openDescriptors(t, os.Getpid())
	ledger := *faultCalls + (*faultCount+faultCallers)*faultBatchSize
	run := &faultRun{
		t:       t,
		tenants: []*faultTenant{{name: "a"}, {name: "b", network: pool.Allow("127.0.0.1")}},
		runs:    make([]atomic.Int32, ledger), ranOn: make([]atomic.Int32, ledger),
		victims: map[int]bool{}, casualties: map[int]error{},
	}
	for i := range *faultCount {
		run.faults = append(run.faults, faultKinds[i%len(faultKinds)])
	}
	rand.New(rand.NewPCG(*faultSeed, 0)).Shuffle(len(run.faults), func(i, j int) { run.faults[i], run.faults[j] = run.faults[j], run.faults[i] })

	var err error
	run.pool, err = pool.New(t.Context(), pool.Config{
		MinSize: 2, MaxSize: 6, MemoryLimit: 64 << 20, ExecutionTimeout: faultTimeout,
		Modules: []pool.Module{run.tenants[0].module(0), run.tenants[1].module(0)},
	})
	require.NoError(t, err)
	began := time.Now()
	var callers sync.WaitGroup
	for i := range faultCallers {
		callers.Go(func() { run.caller(rand.New(rand.NewPCG(*faultSeed, uint64(i+1)))) })
	}
	callers.Wait()
	restarts := run.pool.Stats().Restarts
	run.pool.Close()

	run.audit()
	t.Logf("seed %d: %d calls and %d faults in %v; %d workers killed or stopped, and %d calls lost with them; restarts %v", *faultSeed,
		run.answered.Load(), run.caused.Load(), time.Since(began).Round(time.Second), len(run.victims), len(run.casualties), restarts)
	assert.Subset(t, children, childProcesses(t))
	assert.Subset(t, descriptors, openDescriptors(t, os.Getpid()))
	goleak.VerifyNone(t, ignored)
}

// caller makes calls until there have been enough, and causes the faults that fall due meanwhile.
func (r *faultRun) caller(random *rand.Rand) {
	for !r.t.Failed() {
		tenant := r.tenants[random.IntN(len(r.tenants))]
		issued, caused := r.issued.Load(), r.caused.Load()
		switch {
		case int(caused) < len(r.faults) && issued >= caused*int64(*faultCalls/len(r.faults)):
			if r.caused.CompareAndSwap(caused, caused+1) {
				r.cause(r.faults[caused], tenant, random)
			}
		case issued >= int64(*faultCalls):
			return
		case random.IntN(faultBatchSize/2) == 0:
			r.call(r.t.Context(), tenant, make([]string, 2+random.IntN(faultBatchSize-1)))
		default:
			r.call(r.t.Context(), tenant, []string{""})
		}
	}
}

func (r *faultRun) cause(fault string, tenant *faultTenant, random *rand.Rand) {
	ctx := r.t.Context()
	amongOthers := func(deed string) []string {
		deeds := make([]string, 1+random.IntN(2)*random.IntN(faultBatchSize))
		deeds[random.IntN(len(deeds))] = deed
		return deeds
	}
	switch fault {
	case "spin":
		r.call(ctx, tenant, []string{fault}, pool.WithTimeout(50*time.Millisecond))
	case "throw", "exit", "hog":
		r.call(ctx, tenant, amongOthers(fault))
	case "cancel":
		ctx, cancel := context.WithTimeout(ctx, time.Duration(random.IntN(20_000))*time.Microsecond)
		defer cancel()
		r.call(ctx, tenant, amongOthers("spin"))
	case "replace":
		r.replace(tenant)
	default:
		r.signal(fault, random)
	}
}

func (r *faultRun) replace(tenant *faultTenant) {
	tenant.replacing.Lock()
	defer tenant.replacing.Unlock()
	version := tenant.version.Load() + 1
	if err := r.pool.Register(r.t.Context(), tenant.module(version)); err != nil {
		r.lose(-int(version), err)
		return
	}
	tenant.version.Store(version)
}

// signal kills a worker, stops it for good, or pauses it for a moment, which must fail nothing.
func (r *faultRun) signal(fault string, random *rand.Rand) {
	for {
		workers := slices.DeleteFunc(r.pool.Workers(), r.isVictim)
		if len(workers) == 0 {
			time.Sleep(pollInterval)
			continue
		}
		worker := workers[random.IntN(len(workers))]
		if r.signalWorker(fault, worker) {
			return
		}
	}
}

func (r *faultRun) isVictim(worker pool.WorkerInfo) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.victims[worker.ID]
}

func (r *faultRun) signalWorker(fault string, worker pool.WorkerInfo) bool {
	// The handle is taken before the check, so the signal cannot reach a stranger that reuses the number.
	process, _ := os.FindProcess(worker.PID)
	defer func() { _ = process.Release() }()
	if processStatus(worker.PID)["PPid"] != strconv.Itoa(os.Getpid()) {
		return false
	}
	if fault == "pause" {
		defer func() { _ = process.Signal(syscall.SIGCONT) }()
		defer time.Sleep(30 * time.Millisecond)
		return process.Signal(syscall.SIGSTOP) == nil
	}
	r.mu.Lock()
	r.victims[worker.ID] = true
	r.mu.Unlock()
	return process.Signal(map[string]os.Signal{"kill": syscall.SIGKILL, "stop": syscall.SIGSTOP}[fault]) == nil
}

// call makes a Call for one deed, or a Batch for several. An empty deed is an innocent call.
func (r *faultRun) call(ctx context.Context, tenant *faultTenant, deeds []string, options ...pool.FuncOption) {
	first := int(r.issued.Add(int64(len(deeds)))) - len(deeds)
	version := tenant.version.Load()
	work := r.pool.Func(tenant.name, "work", append(options, pool.WithConsole(r.noteRun))...)
	results := make([]pool.Result[[2]int64], 1)
	if len(deeds) == 1 {
		results[0].Value, results[0].Err = pool.Call[[2]int64](ctx, work, first, deeds[0])
	} else {
		argLists := make([][]any, len(deeds))
		for i, deed := range deeds {
			argLists[i] = []any{first + i, deed}
		}
		results = pool.Batch[[2]int64](ctx, work, argLists)
	}
	r.answered.Add(int64(len(results)))

	for i, result := range results {
		id := first + i
		switch err := result.Err; {
		case err == nil:
			if deeds[i] != "" || result.Value[0] != int64(id) || result.Value[1] < version || r.runs[id].Load() != 1 {
				r.t.Errorf("call %d (%q, version %d) ran %d times and gave %v", id, deeds[i], version, r.runs[id].Load(), result.Value)
			}
		case errors.Is(err, pool.ErrCanceled) && ctx.Err() != nil:
		case deeds[i] == "throw" && errors.Is(err, pool.ErrThrown):
			assert.ErrorContains(r.t, err, fmt.Sprintf("Error: %d ", id))
		case deeds[i] != "" && errors.Is(err, faultFailures[deeds[i]]):
		default:
			r.lose(id, err)
		}
	}
}

func (r *faultRun) noteRun(line pool.ConsoleLine) {
	if id, err := strconv.Atoi(line.Text); err == nil {
		r.runs[id].Add(1)
		r.ranOn[id].Store(int32(line.Worker))
	}
}

// lose notes a failure that only an outside signal excuses. Loads have negative numbers.
func (r *faultRun) lose(id int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.casualties[id] = err
}

func (r *faultRun) audit() {
	t := r.t
	assert.Equal(t, r.issued.Load(), r.answered.Load())
	for id := range r.runs {
		if runs := r.runs[id].Load(); runs > 1 {
			t.Errorf("call %d ran %d times", id, runs)
		}
	}
	// Each victim excuses one failure: of the call that it was running, or had been handed to run next.
	excuses := maps.Clone(r.victims)
	unstarted := 0
	for id, err := range r.casualties {
		assert.True(t, errors.Is(err, pool.ErrCrashed) || errors.Is(err, pool.ErrTimeout), "call %d: %v", id, err)
		if id < 0 || r.runs[id].Load() == 0 {
			unstarted++
			continue
		}
		worker := int(r.ranOn[id].Load())
		assert.True(t, excuses[worker], "call %d failed on worker %d: %v", id, worker, err)
		delete(excuses, worker)
	}
	assert.LessOrEqual(t, unstarted, len(excuses), "%v", r.casualties)
}
