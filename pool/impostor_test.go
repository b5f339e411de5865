//go:build unix

package pool_test

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/denopool/denopool/pool"
	"github.com/denopool/denopool/protocol"
	"github.com/denopool/denopool/protocol/value"
)

// The test binary plays a worker that has been taken over, when it is started as one.
func init() {
	if len(os.Args) > 1 && os.Args[1] == "run" {
		impersonate()
	}
}

type impostor struct{ marker []byte }

func (i impostor) raw(parts ...[]byte) { _, _ = os.Stdout.Write(slices.Concat(parts...)) }

func (i impostor) send(f protocol.Frame) { i.raw(i.marker, f.Append(nil)) }

func (i impostor) result(id uint32, payload []byte) {
	i.send(protocol.Frame{Kind: protocol.KindResult, ID: id, Payload: payload})
}

// misdeeds are chosen by the name of the function that is called.
var misdeeds = map[string]struct {
	do   func(i impostor, id uint32)
	want error
}{
	"honest": {func(i impostor, id uint32) { i.result(id, []byte{1}) }, nil},
	"oddClock": {func(i impostor, id uint32) {
		i.send(protocol.Frame{Kind: protocol.KindResult, ID: id, Millis: math.NaN()})
	}, nil},
	"hugeFrame": {func(i impostor, _ uint32) { i.raw(i.marker, []byte{0xff, 0xff, 0xff, 0xff}) }, pool.ErrCrashed},
	"garbage":   {func(i impostor, _ uint32) { i.raw(i.marker, []byte{0, 0, 0, 20}, make([]byte, 30)) }, pool.ErrCrashed},
	"otherCall": {func(i impostor, id uint32) { i.result(id+1, nil) }, pool.ErrCrashed},
	"oddKind":   {func(i impostor, id uint32) { i.send(protocol.Frame{Kind: 99, ID: id}) }, pool.ErrCrashed},
	"item":      {func(i impostor, id uint32) { i.send(protocol.Frame{Kind: protocol.KindItem, ID: id}) }, pool.ErrCrashed},
	"skip":      {func(i impostor, id uint32) { i.send(protocol.Frame{Kind: protocol.KindSkipped, ID: id}) }, pool.ErrCrashed},
	"request":   {func(i impostor, id uint32) { i.send(protocol.Frame{Kind: protocol.KindHostCall, ID: id}) }, pool.ErrCrashed},
	"hangUp":    {func(impostor, uint32) { _, _ = os.Stdout.Close(), os.Stderr.Close() }, pool.ErrCrashed},
	"halfFrame": {func(i impostor, _ uint32) { i.raw(i.marker, []byte{3, 0, 0, 0}) }, pool.ErrTimeout},
	"flood": {func(i impostor, _ uint32) {
		for noise := bytes.Repeat([]byte("x"), 1<<16); ; {
			_, _ = os.Stdout.Write(noise)
		}
	}, pool.ErrTimeout},
	"hugeArray": {func(i impostor, id uint32) { i.result(id, []byte{0xdd, 0xff, 0xff, 0xff, 0xff}) }, pool.ErrValue},
	"deepArray": {func(i impostor, id uint32) { i.result(id, append(bytes.Repeat([]byte{0x91}, 1e6), 1)) }, pool.ErrValue},
	"falseKind": {func(i impostor, id uint32) {
		payload, _ := value.Append(nil, protocol.Failure{Kind: "closed"}, value.Limits{})
		i.send(protocol.Frame{Kind: protocol.KindResult, ID: id, Flags: protocol.FlagFailed, Payload: payload})
	}, pool.ErrThrown},
}

func impersonate() {
	input := bufio.NewReader(os.Stdin)
	read := func(trailer uint32) []byte {
		var length uint32
		if binary.Read(input, binary.BigEndian, &length) != nil {
			os.Exit(0)
		}
		body := make([]byte, length+trailer)
		_, _ = io.ReadFull(input, body)
		return body
	}
	read(0) // the bootstrap
	var self impostor
	names := map[uint32]string{}
	for {
		var frame struct {
			_msgpack struct{} `msgpack:",as_array"`
			Kind     protocol.Kind
			ID       uint32
			Flags    uint8
			Millis   float64
			Payload  any
		}
		_ = msgpack.Unmarshal(read(1), &frame)
		if frame.Flags&protocol.FlagAnnounce != 0 {
			self.send(protocol.Frame{Kind: protocol.KindStarted, ID: frame.ID})
		}
		switch frame.Kind {
		case protocol.KindInit:
			self.marker = frame.Payload.(map[string]any)["marker"].([]byte)
			hello, _ := value.Append(nil, protocol.Hello{Protocol: protocol.Version, Deno: "2.9.6"}, value.Limits{})
			self.send(protocol.Frame{Kind: protocol.KindHello, Payload: hello})
		case protocol.KindBind:
			names[frame.ID] = frame.Payload.(map[string]any)["path"].(string)
		case protocol.KindRun:
			misdeeds[names[frame.Payload.([]any)[0].(uint32)]].do(self, frame.ID)
		case protocol.KindLoad, protocol.KindCollect:
			self.result(frame.ID, nil)
		default:
		}
	}
}

func TestMisbehavingWorkerCostsOnlyItsCall(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	// The race detector maps far more memory than a script would.
	p := start(t, pool.Config{Deno: self, MaxSize: 1, MemoryLimit: 4 << 30, ExecutionTimeout: time.Second}, "")

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for name, misdeed := range misdeeds {
		_, err := pool.Call[any](t.Context(), p.Func("m", name))
		assert.ErrorIs(t, err, misdeed.want, name)
		assert.Equal(t, 1, must[int](t, p.Func("m", "honest")), "after %s", name)
	}
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(100<<20))
}
