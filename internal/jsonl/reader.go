// Package jsonl reads JSON lines, calls a function once for each, and writes
// the answers as JSON lines, in order and in bounded memory.
package jsonl

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxLineBytes is the length of the longest line that a Reader returns.
	MaxLineBytes = 64 << 20
	bufferBytes  = 256 << 10
)

var (
	errTooLong = fmt.Errorf("longer than %s", humanize.IBytes(MaxLineBytes))
	errNotUTF8 = errors.New("not UTF-8 text: save the input as UTF-8")
	errOnlyCR  = errors.New("its lines end in CR alone: save the input with LF or CRLF line ends")
)

// Line is one line of input that is not blank.
type Line struct {
	Number int    // counted from 1, blank lines included
	Text   []byte // without surrounding space; the caller may keep it
	Err    error  // why there is no Text: the line is too long, not UTF-8, or several that end in CR
}

// Reader splits input into lines. It follows a byte-order mark and accepts CRLF.
type Reader struct {
	in     *bufio.Reader
	number int
	err    error
}

// NewReader returns a Reader of in.
func NewReader(in io.Reader) *Reader {
	return &Reader{in: bufio.NewReaderSize(in, bufferBytes)}
}

// Next returns the next line. An error, io.EOF at the end, is final.
func (r *Reader) Next() (Line, error) {
	if r.number == 0 && r.err == nil {
		r.followByteOrderMark()
	}
	for r.err == nil {
		r.number++
		text, fits := r.readLine()
		text = bytes.TrimSpace(text)
		switch {
		case r.err != nil && !errors.Is(r.err, io.EOF):
			// What was read may be the first half of a line, and valid JSON all the same.
		case !fits:
			return Line{Number: r.number, Err: errTooLong}, nil
		case !utf8.Valid(text):
			return Line{Number: r.number, Err: errNotUTF8}, nil
		case bytes.IndexByte(text, '\r') >= 0 && !json.Valid(text):
			return Line{Number: r.number, Err: errOnlyCR}, nil
		case len(text) > 0:
			return Line{Number: r.number, Text: text}, nil
		}
	}
	return Line{}, r.err
}

// Buffered reports whether Next has a line at hand, so will not wait for input.
func (r *Reader) Buffered() bool {
	buffered, _ := r.in.Peek(r.in.Buffered())
	return bytes.IndexByte(bytes.TrimLeftFunc(buffered, unicode.IsSpace), '\n') >= 0
}

// The decoder waits for three bytes, and a typed line may have two, so input
// that starts as JSON does not go through it.
func (r *Reader) followByteOrderMark() {
	var first []byte
	if first, r.err = r.in.Peek(1); r.err == nil && first[0] >= utf8.RuneSelf {
		r.in = bufio.NewReaderSize(transform.NewReader(r.in, encoding.BOMOverride(transform.Nop)), bufferBytes)
	}
}

// readLine consumes a whole line, but keeps none of one that is too long.
func (r *Reader) readLine() (text []byte, fits bool) {
	var parts [][]byte
	for length := 0; ; {
		part, err := r.in.ReadSlice('\n')
		if length += len(part); length > MaxLineBytes+len("\r\n") {
			parts, part = nil, nil
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			r.err = err
			return bytes.Join(append(parts, part), nil), length <= MaxLineBytes+len("\r\n")
		}
		parts = append(parts, bytes.Clone(part))
	}
}
