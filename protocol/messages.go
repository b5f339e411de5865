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
	Marker          []byte   `json:"marker"`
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
	Module        uint32 `json:"module"`
	Name          string `json:"name"`
	Filename      string `json:"filename"`
	Source        string `json:"source"`
	ListFunctions bool   `json:"listFunctions"`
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

// consoleLevels names the level in the flags of a KindConsole frame.
var consoleLevels = [...]string{"log", "debug", "info", "warn", "error"}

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
	const ttlSize = 9
	rest, isArray := bytes.CutPrefix(payload, []byte{msgpcode.FixedArrayLow | 3})
	name, rest, isText := cutText(rest)
	if !isArray || !isText || len(rest) <= ttlSize || rest[0] != msgpcode.Double {
		return Request{}, fmt.Errorf("%w: a malformed request", ErrViolation)
	}
	ttl := math.Float64frombits(binary.BigEndian.Uint64(rest[1:]))
	return Request{Name: string(name), TTLMillis: ttl, Value: rest[ttlSize:]}, nil
}

// ParseConsole reads a KindConsole frame. The text points into its payload.
func ParseConsole(f Frame) (level string, text []byte, err error) {
	text, rest, isText := cutText(f.Payload)
	if !isText || len(rest) > 0 || int(f.Flags) >= len(consoleLevels) {
		return "", nil, fmt.Errorf("%w: a malformed console line", ErrViolation)
	}
	return consoleLevels[f.Flags], text, nil
}

func cutText(data []byte) (text, rest []byte, ok bool) {
	const header = 5
	if len(data) < header || data[0] != msgpcode.Str32 {
		return nil, nil, false
	}
	length, data := int64(binary.BigEndian.Uint32(data[1:])), data[header:]
	if length > int64(len(data)) {
		return nil, nil, false
	}
	return data[:length], data[length:], true
}
