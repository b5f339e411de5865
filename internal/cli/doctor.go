package cli

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/denopool/denopool/pool"
	"github.com/denopool/denopool/supervisor"
)

//go:embed doctor_probes.js
var doctorProbes string

const (
	doctorMemoryMiB = 64
	doctorTimeout   = 200 * time.Millisecond

	mendDeno     = "Check that --deno names Deno's own binary and no wrapper that adds permissions. Run no untrusted script until this holds."
	mendLoopback = "Check that a firewall or a security profile does not keep Deno from using the network."
	mendMemory   = "This limit needs Linux, with /proc mounted and prlimit allowed. Elsewhere, run denopool in a container with a memory limit."
	mendLandlock = "Deno's permissions still hold. For a second wall, use Linux 5.13 or later with Landlock enabled."
)

// check is one promise, and a way to try it.
type check struct {
	promise string
	try     func() error
	mend    string
	// optional marks an extra, whose absence is no failure.
	optional bool
}

func newDoctorCommand() *cobra.Command {
	var deno string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that Deno, the sandbox and the limits work on this host",
		Long: `Find Deno, start a worker, and try each wall and limit from inside it. The
targets are a temporary file and loopback servers that doctor makes itself.
The exit code is 1 if a check fails.`,
		Args: namedArgs(),
		RunE: func(cmd *cobra.Command, _ []string) error { return runDoctor(cmd, deno) },
	}
	registerDenoFlag(cmd.Flags(), &deno)
	return cmd
}

func runDoctor(cmd *cobra.Command, deno string) error {
	ctx, v := cmd.Context(), newView(cmd.OutOrStdout())
	say := func(style, label, text string) {
		fmt.Fprintln(cmd.OutOrStdout(), strings.Join(v.wrapped(style, label, " ", strings.Fields(text)), "\n"))
	}

	began := time.Now()
	p, err := pool.New(ctx, pool.Config{
		Deno: deno, MaxSize: 2, MemoryLimit: doctorMemoryMiB << 20,
		Modules: []pool.Module{{Name: "doctor", Filename: "doctor.js", Source: doctorProbes}},
	})
	if err != nil {
		say(red, "FAILED", "Deno is found and starts: "+err.Error())
		return errReported
	}
	defer p.Close()
	stats := p.Stats()
	say(green, "ok", fmt.Sprintf("Deno %s at %s starts a worker in %s", stats.DenoVersion, stats.DenoPath, formatSeconds(time.Since(began).Seconds())))

	d := &doctor{pool: p}
	defer d.close()
	if err := d.makeTargets(ctx); err != nil {
		return err
	}
	var result error
	for _, c := range d.checks(ctx) {
		err := c.try()
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil:
			say(green, "ok", c.promise)
			continue
		case c.optional:
			say(bold, "missing", c.promise+": "+err.Error())
		default:
			say(red, "FAILED", c.promise+": "+err.Error())
			result = errReported
		}
		say(bold, "", c.mend)
	}
	return result
}

// doctor holds a pool, and the things that its scripts should fail to reach.
type doctor struct {
	pool            *pool.Pool
	file            string
	allowed, denied *net.TCPAddr
	server          http.Server
}

const targetModule = "export default 1;"

func (d *doctor) makeTargets(ctx context.Context) error {
	// Where nothing is writable there is no file, and a refusal still differs from "not found".
	d.file = filepath.Join(os.TempDir(), "denopool-doctor-absent.js")
	if file, err := os.CreateTemp("", "denopool-doctor-*.js"); err == nil {
		d.file = file.Name()
		_, err = file.WriteString(targetModule)
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	d.server.ReadHeaderTimeout = time.Minute
	d.server.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/javascript")
		fmt.Fprint(w, targetModule)
	})
	for _, address := range []**net.TCPAddr{&d.allowed, &d.denied} {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return fmt.Errorf("cannot start a loopback server to try the network policy on: %w", err)
		}
		*address, _ = listener.Addr().(*net.TCPAddr)
		go func() { _ = d.server.Serve(listener) }()
	}
	return nil
}

func (d *doctor) close() {
	_ = d.server.Close()
	_ = os.Remove(d.file)
}

func (d *doctor) checks(ctx context.Context) []check {
	deno := d.pool.Stats().DenoPath
	allowList := pool.WithNetwork(pool.Allow(d.allowed.String()))
	allowedURL, deniedURL := "http://"+d.allowed.String(), "http://"+d.denied.String()
	fileURL := (&url.URL{Scheme: "file", Path: filepath.ToSlash(d.file)}).String()
	fn := func(name string, options ...pool.FuncOption) pool.Func {
		return d.pool.Func("doctor", name, options...)
	}

	// ends expects a call to end with one of these errors; nil stands for success.
	ends := func(wanted []error, f pool.Func, args ...any) func() error {
		return func() error {
			_, err := pool.Call[any](ctx, f, args...)
			for _, want := range wanted {
				if errors.Is(err, want) {
					return nil
				}
			}
			if err == nil {
				return errors.New("nothing stopped the script")
			}
			return err
		}
	}
	works, denied := []error{nil}, []error{pool.ErrDenied}
	// Deno reports these refusals as plain errors.
	refused := []error{pool.ErrDenied, pool.ErrThrown}
	outOfMemory := []error{pool.ErrMemory}
	wall := func(promise string, try func() error) check { return check{promise: promise, try: try, mend: mendDeno} }

	return []check{
		wall("a function can be called", ends(works, fn("add"), 1, 2)),
		wall("scripts cannot read files", ends(denied, fn("readFile"), d.file)),
		wall("scripts cannot import files", ends(refused, fn("importFrom"), fileURL)),
		wall("scripts cannot write files", ends(denied, fn("writeFile"), d.file)),
		wall("scripts cannot read the environment", ends(denied, fn("readEnvironment"))),
		wall("scripts cannot start processes", ends(denied, fn("startProcess"), deno)),
		wall("scripts cannot load native libraries", ends(denied, fn("loadLibrary"), d.file)),
		wall("scripts cannot read system information", ends(denied, fn("readSystem"))),
		wall("workers share no storage", ends(refused, fn("store"))),
		wall("fetch is denied by default", ends(denied, fn("fetchStatus"), allowedURL)),
		{promise: "fetch reaches an address on the allow list", try: ends(works, fn("fetchStatus", allowList), allowedURL), mend: mendLoopback},
		wall("fetch reaches no other address", ends(denied, fn("fetchStatus", allowList), deniedURL)),
		wall("scripts cannot import from an allowed address", ends(refused, fn("importFrom", allowList), allowedURL+"/module.js")),
		wall("scripts cannot open raw sockets", ends(denied, fn("connect", allowList), d.allowed.Port)),
		wall("scripts cannot listen", ends(denied, fn("listen", allowList))),
		wall("an endless loop is stopped by the timeout", ends([]error{pool.ErrTimeout}, fn("spin", pool.WithTimeout(doctorTimeout)))),
		{promise: "the memory limit holds for the heap", try: ends(outOfMemory, fn("fillHeap"), 4*doctorMemoryMiB), mend: mendDeno},
		{promise: "the memory limit holds for array buffers", try: ends(outOfMemory, fn("fillBuffers"), 4*doctorMemoryMiB), mend: mendMemory},
		wall("an exit fails only its own call", ends([]error{pool.ErrCrashed, pool.ErrThrown, pool.ErrDenied}, fn("exit"))),
		wall("the pool answers after all this", ends(works, fn("add"), 1, 2)),
		{promise: "Landlock is a second wall", try: func() error { return supervisor.Landlock(deno) }, mend: mendLandlock, optional: true},
	}
}
