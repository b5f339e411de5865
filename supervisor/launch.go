// Package supervisor runs one Deno process: it finds the binary, launches it
// with its permissions and limits, exchanges frames with it, kills it, and
// explains its exit.
package supervisor

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/denopool/denopool/bootstrap_js"
	"github.com/denopool/denopool/internal/netpolicy"
	"github.com/denopool/denopool/protocol"
	"github.com/denopool/denopool/protocol/value"
)

const (
	startTimeout = 10 * time.Second
	// controlBytes is the room in a frame for what surrounds a value.
	controlBytes = 1 << 20
	// gatewayBytes is room for the network gateway's own heap and its resolver's threads.
	gatewayBytes = 16 << 20
)

// Options describes a process.
type Options struct {
	Deno            string // as Find returns it
	Network         netpolicy.Policy
	RootCAs         []byte
	MemoryLimit     int64
	Values          value.Limits
	MaxConsoleBytes int
	HostFuncs       []string
}

// Start launches Deno and returns once it is ready for scripts. ctx bounds the
// start only, not the life of the process.
func Start(ctx context.Context, options Options) (*Process, error) {
	p, err := launch(options)
	if err != nil {
		return nil, fmt.Errorf("deno at %s will not start: %w", options.Deno, err)
	}
	stop := context.AfterFunc(ctx, p.Kill)
	err = p.handshake(options)
	if !stop() {
		err = context.Cause(ctx)
	}
	if err == nil {
		return p, nil
	}
	p.Close()
	// An old Deno may not get as far as the handshake.
	if ctx.Err() == nil && p.Version == "" {
		if version := askVersion(options.Deno); version != "" && checkVersion(version) != nil {
			err = checkVersion(version)
		}
	}
	return nil, fmt.Errorf("deno at %s will not start: %w", options.Deno, err)
}

func launch(options Options) (*Process, error) {
	pipes, childIn, childOut, err := newPipes()
	if err != nil {
		return nil, err
	}
	defer func() { _, _ = childIn.Close(), childOut.Close() }()

	cmd := exec.Command(options.Deno, arguments(options)...)
	cmd.Env, cmd.Dir = environment(), string(filepath.Separator)
	// One pipe for both keeps a script's own writes, and Deno's last words, in order with the frames.
	cmd.Stdin, cmd.Stdout, cmd.Stderr = childIn, childOut, childOut
	exited := make(chan struct{})
	if err := startSandboxed(cmd, !options.Network.DeniesAll(), exited); err != nil {
		pipes.close()
		return nil, err
	}
	return &Process{
		PID:    cmd.Process.Pid,
		cmd:    cmd,
		pipes:  pipes,
		exited: exited,
		scanner: protocol.Scanner{
			Marker: protocol.NewMarker(),
			// A worker counts console text in UTF-16 units, of up to three bytes each.
			MaxPayload: max(options.Values.MaxBytes, 3*options.MaxConsoleBytes) + controlBytes,
		},
	}, nil
}

func reap(cmd *exec.Cmd, exited chan<- struct{}) {
	_ = cmd.Wait() // Exit reads the outcome from cmd.ProcessState.
	close(exited)
}

func arguments(options Options) []string {
	megabytes := options.MemoryLimit >> 20
	// A young generation this small is collected sooner than other threads can be woken to help.
	v8 := fmt.Sprintf("--v8-flags=--max-old-space-size=%d,--max-semi-space-size=%d,--no-parallel-scavenge,--expose-gc-as=denopoolCollect",
		megabytes, semiSpaceMegabytes(options.MemoryLimit))
	return slices.Concat(
		[]string{"run", "--no-prompt", "--no-config", "--no-lock", "--no-npm", "--no-remote", "--no-code-cache", "--quiet", v8},
		networkFlags(options.Network),
		[]string{"data:text/javascript," + url.PathEscape(bootstrap_js.Stub)},
	)
}

// semiSpaceMegabytes sizes V8's young generation, whose default would double an idle
// worker's memory and makes calls no quicker.
func semiSpaceMegabytes(memoryLimit int64) int64 { return min(max(memoryLimit>>28, 1), 16) }

// environment is all that a worker gets. Its folders cannot be created, so it can store nothing.
func environment() []string {
	variables := []string{
		"DENO_NO_UPDATE_CHECK=1", "DENO_NO_PACKAGE_JSON=1", "NO_COLOR=1",
		"DENO_EMIT_CACHE_MODE=disable", "DENO_DISABLE_NODE_SHIM=1",
		"DENO_DIR=" + filepath.Join(os.DevNull, "d"), "TMPDIR=" + filepath.Join(os.DevNull, "t"),
	}
	if runtime.GOOS == "linux" {
		// glibc gives each thread an arena that it never returns, which would count against the limit.
		variables = append(variables, "MALLOC_ARENA_MAX=1")
	}
	return variables
}

func (p *Process) handshake(options Options) error {
	init, err := protocol.Marshal(protocol.Init{
		Marker:          p.scanner.Marker[:],
		MaxValueBytes:   options.Values.MaxBytes,
		MaxDepth:        options.Values.MaxDepth,
		MaxConsoleBytes: options.MaxConsoleBytes,
		HostFuncs:       options.HostFuncs,
		Network:         networkSetup(options.Network, options.RootCAs),
	})
	if err != nil {
		return err
	}
	const name = "\n//# sourceURL=ext:denopool"
	greeting := binary.BigEndian.AppendUint32(nil, uint32(len(bootstrap_js.Main)+len(name)))
	greeting = append(append(greeting, bootstrap_js.Main...), name...)
	greeting = protocol.Frame{Kind: protocol.KindInit, Payload: init}.Append(greeting)

	deadline := Now().Add(startTimeout)
	_ = p.Write(greeting, deadline) // A process that did not take it explains itself below.
	frame, err := p.Read(deadline, Patience{})
	for err == nil && frame.Kind == protocol.KindStray {
		frame, err = p.Read(deadline, Patience{})
	}
	switch {
	case errors.Is(err, ErrDeadline):
		return fmt.Errorf("it did not answer within %v%s", startTimeout, p.lastWords())
	case errors.Is(err, protocol.ErrViolation):
		return err
	case err != nil:
		return errors.New("it " + p.Exit().Description + p.lastWords())
	}

	var hello protocol.Hello
	if frame.Kind != protocol.KindHello || value.Decode(frame.Payload, &hello, value.Limits{MaxBytes: controlBytes}) != nil {
		return fmt.Errorf("%w: no greeting", protocol.ErrViolation)
	}
	if hello.Protocol != protocol.Version {
		return fmt.Errorf("it speaks protocol %d, not %d", hello.Protocol, protocol.Version)
	}
	p.Version = hello.Deno
	if err := checkVersion(hello.Deno); err != nil {
		return err
	}
	p.clockLead = frame.Millis - Now().millis()
	// The young generation's three spaces come on top of what scripts may keep.
	budget := options.MemoryLimit + 3*semiSpaceMegabytes(options.MemoryLimit)<<20
	if !options.Network.DeniesAll() {
		budget += gatewayBytes
	}
	return p.memory.limit(p.PID, budget)
}
