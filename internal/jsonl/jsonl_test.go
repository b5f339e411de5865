package jsonl

import (
	"errors"
	"io"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/denopool/denopool/pool"
)

func readAll(in io.Reader) (lines []Line, err error) {
	for reader := NewReader(in); ; {
		line, err := reader.Next()
		if err != nil {
			return lines, err
		}
		lines = append(lines, line)
	}
}

func TestReaderReadsTextAsPeopleSaveIt(t *testing.T) {
	const clean = "1\n\n\"é\"\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for _, text := range []string{clean, "\ufeff" + clean, utf16, " 1 \r\n\t\r\n\"é\""} {
		lines, err := readAll(iotest.OneByteReader(strings.NewReader(text)))
		assert.ErrorIs(t, err, io.EOF)
		assert.Equal(t, []Line{{Number: 1, Text: []byte("1")}, {Number: 3, Text: []byte(`"é"`)}}, lines, "%q", text)
	}
}

func TestReaderNamesLinesThatEndInCRAlone(t *testing.T) {
	lines, _ := readAll(strings.NewReader("[1,\r2]\n1\r2\r"))
	assert.Equal(t, []Line{{Number: 1, Text: []byte("[1,\r2]")}, {Number: 2, Err: errOnlyCR}}, lines)
}

func TestReaderSkipsALineThatIsTooLong(t *testing.T) {
	long := strings.Repeat("1", 3*bufferBytes)
	lines, _ := readAll(strings.NewReader(strings.Repeat("1", MaxLineBytes+10) + "\n" + long))
	require.Len(t, lines, 2)
	assert.EqualError(t, lines[0].Err, "longer than 64 MiB")
	assert.True(t, string(lines[1].Text) == long)
}

func TestReaderDropsALineThatAnErrorCutShort(t *testing.T) {
	lines, err := readAll(io.MultiReader(strings.NewReader("1\n23"), iotest.ErrReader(io.ErrUnexpectedEOF)))
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.Len(t, lines, 1)
}

func TestAnswersAreOneLineOfJSON(t *testing.T) {
	assert.Equal(t, "{\"result\":[1, 2]}\n", string(AppendResult(nil, []byte("[1,\n2]"))))
	failure := &pool.RuntimeError{Kind: pool.KindThrown, Message: "a\n<b>", Fields: map[string]any{"n": math.NaN()}}
	assert.Equal(t, `{"error":{"kind":"thrown","message":"a\n<b>","fields":{"n":null}}}`+"\n", string(AppendError(nil, failure, 0)))
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// countedLines is endless input, a line to each Read.
type countedLines struct{ read atomic.Int64 }

func (c *countedLines) Read(p []byte) (int, error) {
	c.read.Add(1)
	return copy(p, "1\n"), nil
}

func TestRunReadsOnlyAWindowAheadAndStopsWithItsOutput(t *testing.T) {
	p, err := pool.New(t.Context(), pool.Config{Modules: []pool.Module{{Name: "m", Source: "function f(n) { return n }"}}})
	require.NoError(t, err)
	defer p.Close()
	var in countedLines
	var answered int64
	full := errors.New("disk full")
	job := Job{Func: p.Func("m", "f"), OnAnswer: func(int, error) {
		answered++
		require.LessOrEqual(t, in.read.Load()-answered, int64(windowLines+1))
	}}
	err = job.Run(t.Context(), &in, writerFunc(func(p []byte) (int, error) {
		if answered > 10*windowLines {
			return 0, full
		}
		return len(p), nil
	}))
	assert.ErrorIs(t, err, full)
}

func TestRunWaitsForRoomInTheQueue(t *testing.T) {
	p, err := pool.New(t.Context(), pool.Config{MaxSize: 1, MaxQueue: 2, Modules: []pool.Module{
		{Name: "m", Source: "function f(n) { return new Promise((resolve) => setTimeout(resolve, 2, n)) }"},
	}})
	require.NoError(t, err)
	defer p.Close()
	var out strings.Builder
	require.NoError(t, Job{Func: p.Func("m", "f")}.Run(t.Context(), strings.NewReader(strings.Repeat("1\n", 30)), &out))
	assert.Equal(t, strings.Repeat("{\"result\":1}\n", 30), out.String())
}
