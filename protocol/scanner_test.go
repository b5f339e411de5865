package protocol_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/denopool/denopool/protocol"
)

const maxPayload = 1 << 20

var marker = protocol.Marker{0xc1, 1, 2, 3, 4, 5, 6, 7}

func fromWorker(f protocol.Frame) []byte { return f.Append(slices.Clone(marker[:])) }

// scan feeds input in pieces, and returns its frames apart from the stray bytes between them.
func scan(t *testing.T, input []byte, piece int) (frames []protocol.Frame, stray []byte, err error) {
	scanner := protocol.Scanner{Marker: marker, MaxPayload: maxPayload}
	for fed := 0; len(input) > 0; {
		room := scanner.Room()
		require.LessOrEqual(t, len(room), 8*fed+100<<10, "room must follow what arrived, not what was claimed")
		n := copy(room, input[:min(piece, len(input))])
		scanner.Filled(n)
		input, fed = input[n:], fed+n
		for {
			frame, ok, err := scanner.Next()
			if err != nil {
				return frames, stray, err
			}
			if !ok {
				break
			}
			if frame.Payload = bytes.Clone(frame.Payload); frame.Kind == protocol.KindStray {
				stray = append(stray, frame.Payload...)
			} else {
				frames = append(frames, frame)
			}
		}
	}
	return frames, stray, nil
}

func TestFramesSurviveAnySplitAndStrayOutput(t *testing.T) {
	small := protocol.Frame{Kind: protocol.KindResult, ID: 1 << 31, Flags: 5, Millis: 1.5, Payload: []byte{42}}
	large := protocol.Frame{Kind: protocol.KindItem, Payload: bytes.Repeat(marker[:], 40_000)}
	input := slices.Concat([]byte("hello\n"), fromWorker(small), marker[:7], fromWorker(large), fromWorker(small))
	for _, piece := range []int{7, 4096, len(input)} {
		frames, stray, err := scan(t, input, piece)
		require.NoError(t, err)
		assert.Equal(t, []protocol.Frame{small, large, small}, frames)
		assert.Equal(t, append([]byte("hello\n"), marker[:7]...), stray)
	}
}

func TestBadFramesAreViolations(t *testing.T) {
	good := fromWorker(protocol.Frame{Kind: protocol.KindResult})
	for name, bad := range map[string][]byte{
		"too long":   binary.BigEndian.AppendUint32(marker[:], 1<<32-1),
		"too short":  binary.BigEndian.AppendUint32(marker[:], 3),
		"no trailer": append(slices.Clone(good[:len(good)-1]), 0),
		"no kind":    fromWorker(protocol.Frame{}),
	} {
		_, _, err := scan(t, bad, 100)
		assert.ErrorIs(t, err, protocol.ErrViolation, name)
	}
}

func TestFramesAreStandardMsgpack(t *testing.T) {
	encoded := protocol.Frame{Kind: protocol.KindRun, ID: 9, Millis: 2.5}.AppendRun(nil, []protocol.Call{{Function: 3, Mode: 1, Args: []byte{0x90}}})
	assert.EqualValues(t, len(encoded)-5, binary.BigEndian.Uint32(encoded))
	var decoded []any
	require.NoError(t, msgpack.Unmarshal(encoded[4:], &decoded))
	assert.Equal(t, []any{int8(protocol.KindRun), uint32(9), int8(0), 2.5, []any{uint32(3), int8(1), []byte{0x90}}}, decoded)
}

func FuzzScanner(f *testing.F) {
	request := []byte("\x93\xdb\x00\x00\x00\x01k\xcb\x00\x00\x00\x00\x00\x00\x00\x00\xc0")
	f.Add(fromWorker(protocol.Frame{Kind: protocol.KindCacheGet, Payload: request}), uint8(3))
	f.Add(append([]byte("text"), fromWorker(protocol.Frame{Kind: protocol.KindConsole, Payload: request[1:7]})...), uint8(200))
	f.Add(binary.BigEndian.AppendUint32(marker[:], maxPayload), uint8(0))
	f.Fuzz(func(t *testing.T, input []byte, piece uint8) {
		frames, stray, err := scan(t, input, int(piece)+1)
		whole, wholeStray, wholeErr := scan(t, input, len(input))
		require.Equal(t, wholeErr, err)
		require.Equal(t, wholeStray, stray)
		require.Len(t, frames, len(whole))
		for _, frame := range frames {
			if request, err := protocol.ParseRequest(frame.Payload); err == nil {
				require.NotEmpty(t, request.Value)
			}
			if _, text, err := protocol.ParseConsole(frame); err == nil {
				require.Len(t, text, len(frame.Payload)-5)
			}
		}
	})
}
