package datum

import (
	"errors"
	"fmt"
	"io"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"github.com/denopool/denopool/internal/jsonnumber"
)

// ParseJSON reads one JSON value. Numbers become float64.
func ParseJSON(text string) (any, error) {
	d := jx.DecodeStr(text)
	value, err := ReadJSON(d)
	if err == nil {
		err = ExpectEnd(d)
	}
	return value, Cause(err)
}

// ExpectEnd fails unless only white space is left.
func ExpectEnd(d *jx.Decoder) error {
	if d.Next() != jx.Invalid || d.Skip() != io.EOF { //nolint:errorlint // a wrapped EOF is a value cut short
		return errors.New("there is more after the first value")
	}
	return nil
}

// ReadJSON reads the decoder's next value. Numbers become float64.
func ReadJSON(d *jx.Decoder) (any, error) {
	switch d.Next() {
	case jx.String:
		return d.Str()
	case jx.Number:
		digits, err := d.Raw()
		if err != nil {
			return nil, err
		}
		f, err := strconv.ParseFloat(string(digits), 64)
		if err != nil {
			return nil, fmt.Errorf("the number %.60s is out of range", digits.String())
		}
		return f, nil
	case jx.Bool:
		return d.Bool()
	case jx.Array:
		array := []any{}
		err := d.Arr(func(d *jx.Decoder) error {
			element, err := ReadJSON(d)
			array = append(array, element)
			return err
		})
		return array, err
	case jx.Object:
		object := map[string]any{}
		err := d.Obj(func(d *jx.Decoder, key string) (err error) {
			object[key], err = ReadJSON(d)
			return err
		})
		return object, err
	}
	// Null, or else the error for what is there.
	return nil, d.Skip()
}

// AppendJSON appends a value, or a slice of objects, as JSON with sorted keys.
func AppendJSON(dst []byte, value any) []byte {
	w := jx.Writer{Buf: dst}
	writeJSON(&w, value)
	return w.Buf
}

func writeJSON(w *jx.Writer, value any) {
	switch v := value.(type) {
	case bool:
		w.Bool(v)
	case int64:
		w.Int64(v)
	case float64:
		w.Buf = jsonnumber.Append(w.Buf, v)
	case *big.Int:
		w.Buf = v.Append(w.Buf, 10)
	case string:
		writeString(w, v)
	case []byte:
		if len(v) == 0 {
			w.Str("")
		} else {
			w.Base64(v)
		}
	case time.Time:
		w.Str(Text(v))
	case []any:
		writeArray(w, v)
	case []map[string]any:
		writeArray(w, v)
	case map[string]any:
		writeObject(w, v)
	default:
		w.Null()
	}
}

func writeString(w *jx.Writer, text string) {
	if !utf8.ValidString(text) {
		text = string([]rune(text))
	}
	w.Str(text)
}

func writeArray[Element any](w *jx.Writer, array []Element) {
	w.ArrStart()
	for i, element := range array {
		if i > 0 {
			w.Comma()
		}
		writeJSON(w, element)
	}
	w.ArrEnd()
}

type member struct {
	key   string
	value any
}

func writeObject(w *jx.Writer, object map[string]any) {
	w.ObjStart()
	for i, m := range appendSorted(make([]member, 0, narrow), object) {
		if i > 0 {
			w.Comma()
		}
		writeString(w, m.key)
		w.Buf = append(w.Buf, ':')
		writeJSON(w, m.value)
	}
	w.ObjEnd()
}

const (
	narrow       = 16
	maxKeptBytes = 64 << 10
)

// wideKeys holds, by their number, the sorted keys of recent wide objects. The next
// is likely to have the same, and looking them up is quicker than sorting them again.
var wideKeys [16]atomic.Pointer[[]string]

func appendSorted(members []member, object map[string]any) []member {
	members = slices.Grow(members, len(object))
	recent := &wideKeys[len(object)%len(wideKeys)]
	if keys := recent.Load(); keys != nil && len(*keys) == len(object) {
		for _, key := range *keys {
			value, found := object[key]
			if !found {
				break
			}
			members = append(members, member{key, value})
		}
		if len(members) == len(object) {
			return members
		}
		members = members[:0]
	}
	size := 0
	for key, value := range object {
		members, size = append(members, member{key, value}), size+len(key)
	}
	slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.key, b.key) })
	if len(members) > narrow && size <= maxKeptBytes {
		keys := make([]string, len(members))
		for i, m := range members {
			keys[i] = strings.Clone(m.key) // a key may be a slice of a huge string
		}
		recent.Store(&keys)
	}
	return members
}

// Cause strips the trail of callbacks from a decoder's error.
func Cause(err error) error {
	for inner := err; inner != nil; inner = errors.Unwrap(inner) {
		err = inner
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("it ends too soon")
	}
	// The decoder does not export this error.
	if err != nil && err.Error() == "depth: maximum" {
		return errors.New("it is nested too deeply")
	}
	return err
}
