package protocol

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// Init configures a worker before any script runs.
type Init struct {
	MaxValueBytes   int      `json:"maxValueBytes"`
	MaxDepth        int      `json:"maxDepth"`
	MaxConsoleBytes int      `json:"maxConsoleBytes"`
	HostFuncs       []string `json:"hostFuncs"`
	Network         any      `json:"network"`
}

// Hello is a worker's first frame: it is ready for scripts.
type Hello struct {
	Protocol int    `json:"protocol"`
	Deno     string `json:"deno"`
}

// Load evaluates a module.
type Load struct {
	Module   uint32 `json:"module"`
	Name     string `json:"name"`
	Filename string `json:"filename"`
	Source   string `json:"source"`
	// SettleMillis is how long work that the top level started may go on.
	SettleMillis float64 `json:"settleMillis"`
}

// Bind names a function of a loaded module.
type Bind struct {
	Module uint32 `json:"module"`
	Path   string `json:"path"`
}

// Failure describes what a script threw, or why a call could not be made.
type Failure struct {
	Kind    string         `json:"kind"`
	Name    string         `json:"name"`
	Message string         `json:"message"`
	Stack   string         `json:"stack"`
	File    string         `json:"file"`
	Line    int            `json:"line"`
	Column  int            `json:"column"`
	Fields  map[string]any `json:"fields"`
	Cause   *Failure       `json:"cause"`
}

// Uncaught is an exception or a rejection that nothing handled.
type Uncaught struct {
	Module string `json:"module"`
	Func   string `json:"func"`
	// Late means that the call which caused it has already ended.
	Late    bool    `json:"late"`
	Failure Failure `json:"failure"`
}

// ConsoleLevels names the level in the flags of a KindConsole frame.
var ConsoleLevels = [...]string{"log", "debug", "info", "warn", "error"}

// Marshal encodes one of the host's messages. What a worker sends is read with
// value.Decode instead, which believes no declared length.
func Marshal(message any) ([]byte, error) {
	var encoded bytes.Buffer
	encoder := msgpack.NewEncoder(&encoded)
	encoder.SetCustomStructTag("json")
	encoder.UseCompactInts(true)
	err := encoder.Encode(message)
	return encoded.Bytes(), err
}

// Request is a script's question to the host: [Name, TTLMillis, Value].
type Request struct {
	Name      string // a host function, or a cache key
	TTLMillis float64
	Value     []byte // still encoded
}

// ParseRequest reads the payload of a request frame. Value points into it.
func ParseRequest(payload []byte) (Request, error) {
	const beforeName, afterName = 6, 9
	if len(payload) > beforeName+afterName && payload[0] == msgpcode.FixedArrayLow|3 && payload[1] == msgpcode.Str32 {
		length, rest := int64(binary.BigEndian.Uint32(payload[2:])), payload[beforeName:]
		if length < int64(len(rest)-afterName) && rest[length] == msgpcode.Double {
			return Request{
				Name:      string(rest[:length]),
				TTLMillis: math.Float64frombits(binary.BigEndian.Uint64(rest[length+1:])),
				Value:     rest[length+afterName:],
			}, nil
		}
	}
	return Request{}, fmt.Errorf("%w: a malformed request", ErrViolation)
}
