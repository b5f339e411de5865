package protocol

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// ErrViolation is matched by every error about bytes that break the protocol.
var ErrViolation = errors.New("protocol violation")

const (
	// minRoom exceeds a pipe's usual capacity, so that one read can empty it.
	minRoom    = 68 << 10
	bufferSize = 96 << 10
)

// Marker precedes each frame that a worker sends. Scripts share the worker's
// standard output but are never told it, so what they write there is no frame.
type Marker [8]byte

const prefixSize = len(Marker{}) + lengthSize

// NewMarker returns a random Marker, whose first byte occurs in no UTF-8 text.
func NewMarker() (m Marker) {
	_, _ = rand.Read(m[1:]) // It never fails.
	m[0] = 0xc1
	return m
}

// Scanner splits untrusted bytes into frames. It does no I/O: read into Room,
// report the count to Filled, and call Next until it finds nothing.
type Scanner struct {
	Marker Marker
	// MaxPayload bounds a frame, and so what the Scanner allocates.
	MaxPayload int

	buffer     []byte
	start, end int
	awaited    int // size of the incomplete frame at start, once known
}

// Room returns space for the next read. It ends the life of earlier payloads.
func (s *Scanner) Room() []byte {
	held := s.end - s.start
	oversized := len(s.buffer) > bufferSize && held == 0
	if len(s.buffer)-s.end >= minRoom && !oversized {
		return s.buffer[s.end:]
	}
	buffer := s.buffer
	if oversized || len(buffer) < held+minRoom {
		// Grow with what has arrived, not with what a header claims.
		buffer = make([]byte, max(bufferSize, max(held, min(s.awaited, 8*held))+minRoom))
	}
	copy(buffer, s.buffer[s.start:s.end])
	s.buffer, s.start, s.end = buffer, 0, held
	return buffer[held:]
}

// Filled records that n bytes were read into Room.
func (s *Scanner) Filled(n int) { s.end += n }

// Next returns the next frame, or false if more bytes are needed first.
func (s *Scanner) Next() (Frame, bool, error) {
	data := s.buffer[s.start:s.end]
	if n := s.strayLength(data); n > 0 {
		s.start += n
		return Frame{Kind: KindStray, Payload: data[:n]}, true, nil
	}
	if len(data) < prefixSize {
		return Frame{}, false, nil
	}
	length := int64(binary.BigEndian.Uint32(data[len(s.Marker):]))
	if length <= headerSize || length-headerSize > int64(s.MaxPayload) {
		return Frame{}, false, fmt.Errorf("%w: a frame of %d bytes", ErrViolation, length)
	}
	size := prefixSize + int(length) + 1
	if len(data) < size {
		s.awaited = size
		return Frame{}, false, nil
	}
	body := data[prefixSize : size-1]
	if body[0] != msgpcode.FixedArrayLow|5 || Kind(body[1]) == KindStray || body[2] != msgpcode.Uint32 ||
		body[8] != msgpcode.Double || data[size-1] != trailer {
		return Frame{}, false, fmt.Errorf("%w: a malformed frame", ErrViolation)
	}
	s.start, s.awaited = s.start+size, 0
	return Frame{
		Kind:    Kind(body[1]),
		ID:      binary.BigEndian.Uint32(body[3:]),
		Flags:   body[7],
		Millis:  math.Float64frombits(binary.BigEndian.Uint64(body[9:])),
		Payload: body[headerSize:],
	}, true, nil
}

// strayLength counts the leading bytes that cannot be the start of a frame.
func (s *Scanner) strayLength(data []byte) int {
	marker := s.Marker[:]
	if len(data) >= len(marker) && Marker(data) == s.Marker {
		return 0
	}
	if n := bytes.Index(data, marker); n >= 0 {
		return n
	}
	for n := max(0, len(data)-len(marker)+1); n < len(data); n++ {
		if bytes.HasPrefix(marker, data[n:]) {
			return n
		}
	}
	return len(data)
}
