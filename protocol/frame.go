// Package protocol is the wire format between the host and a worker: msgpack
// frames, each behind its length. It knows nothing of processes.
// Package value encodes what the frames carry.
package protocol

import (
	"encoding/binary"
	"math"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// Version is exchanged in the handshake. bootstrap_js/src/channel.ts mirrors
// it and the constants below.
const Version = 1

// Kind says what a frame means.
type Kind uint8

// Frames that the host sends.
const (
	KindInit    Kind = iota + 1 // Init
	KindLoad                    // Load; answered like a call, with the module's function names
	KindUnload                  // ID is the module's
	KindBind                    // Bind; ID is the function's from now on
	KindRun                     // calls numbered from ID; Millis is the worker's clock past which no further one starts
	KindReply                   // the answer to a request
	KindPull                    // ID is how many more items a stream may send; 0 stops it
	KindCollect                 // collect garbage; answered with a result
)

// Frames that a worker sends. ID is the call's.
const (
	KindHello       Kind = iota + 16 // Hello; Millis is the worker's clock
	KindStarted                      // the first call of a run is about to start; Millis is the worker's clock
	KindSkipped                      // this call and the rest of its run will never start; Millis is the worker's clock
	KindResult                       // a value, or a Failure; Millis is how long the call ran
	KindConsole                      // a line of text; Flags is its level
	KindUncaught                     // Uncaught
	KindOpened                       // the call returned a stream
	KindItem                         // one value of the stream
	KindHostCall                     // a Request for a host function
	KindCacheGet                     // a Request for the cache
	KindCacheSet                     // likewise
	KindCacheDelete                  // likewise
)

// KindStray is no frame: Payload holds bytes that stood between frames, such
// as a script's own writes to standard output.
const KindStray Kind = 0

// Flags of a frame.
const (
	FlagFailed   = 1 << iota // result, reply: the payload is a failure
	FlagAnnounce             // load, run: send KindStarted first
	FlagSpent                // result: the worker is unfit for another call, and stops here
	FlagPaused               // item: the stream now waits for KindPull
	FlagEmpty                // reply: there is no value
)

// Mode bits of a call in a run. The low bits hold its value.Format.
const (
	ModeStream = 1 << 4 // a generator is streamed, not collected
	ModeMute   = 1 << 5 // nobody reads console output
	ModeStrict = 1 << 6 // if the script throws, the worker is spent
)

const (
	lengthSize = 4
	headerSize = 17 // array code, kind, id, flags and millis, each at a fixed width
	// trailer makes Deno's line-buffered standard output send a frame in one write.
	trailer = '\n'
)

// Frame is the msgpack array [Kind, ID, Flags, Millis, Payload].
type Frame struct {
	Kind    Kind
	Flags   uint8
	ID      uint32
	Millis  float64
	Payload []byte // one msgpack value; empty stands for nil
}

// Append adds f to dst.
func (f Frame) Append(dst []byte) []byte {
	start := len(dst)
	dst = f.begin(dst)
	if len(f.Payload) == 0 {
		dst = append(dst, msgpcode.Nil)
	}
	return end(append(dst, f.Payload...), start)
}

func (f Frame) begin(dst []byte) []byte {
	dst = append(dst, 0, 0, 0, 0, msgpcode.FixedArrayLow|5, byte(f.Kind))
	dst = append(appendUint32(dst, msgpcode.Uint32, f.ID), f.Flags, msgpcode.Double)
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(f.Millis))
}

func end(dst []byte, start int) []byte {
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-lengthSize))
	return append(dst, trailer)
}

func appendUint32(dst []byte, code byte, n uint32) []byte {
	return binary.BigEndian.AppendUint32(append(dst, code), n)
}

// Call is one entry of a run.
type Call struct {
	Function uint32
	Mode     uint8
	Args     []byte
}

// AppendRun adds f to dst with the calls as its payload. A run is one frame so
// that a worker has read all of it before it writes anything.
func (f Frame) AppendRun(dst []byte, calls []Call) []byte {
	start := len(dst)
	dst = appendUint32(f.begin(dst), msgpcode.Array32, uint32(3*len(calls)))
	for _, call := range calls {
		dst = append(appendUint32(dst, msgpcode.Uint32, call.Function), call.Mode)
		dst = append(appendUint32(dst, msgpcode.Bin32, uint32(len(call.Args))), call.Args...)
	}
	return end(dst, start)
}
