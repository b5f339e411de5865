package value

import (
	"strings"
	"sync/atomic"
)

const (
	maxShapeKeys     = 1024
	maxShapeBytes    = 16 << 10
	maxShapesPerList = 256 // one byte names a shape
	maxKnownShapes   = 256
	// Making a shape costs more than it saves if the keys never repeat, as in maps used as dictionaries.
	maxNewShapesPerList = 32
	recentSlots         = 32
	recentWays          = 4
)

// shape is an object's keys, in order. An argument list sends each shape once and then only values, and the worker
// builds such objects with a function compiled for the shape.
type shape struct {
	keys       []string
	definition []byte // an extNewShape; nil if the keys are to be sent as a plain map's
}

var lastShape atomic.Int64

func newShape(keys []string) *shape {
	s := &shape{keys: make([]string, len(keys))}
	for i, key := range keys {
		s.keys[i] = strings.Clone(key) // a key may be a slice of a huge string
	}
	if fitsShape(keys) {
		s.definition = appendExtension(nil, extNewShape, appendKeys(appendDouble(nil, float64(lastShape.Add(1))), keys))
	}
	return s
}

func fitsShape(keys []string) bool {
	size := 0
	for _, key := range keys {
		size += len(key)
	}
	return len(keys) > 0 && len(keys) <= maxShapeKeys && size <= maxShapeBytes
}

func appendKeys(dst []byte, keys []string) []byte {
	for _, key := range keys {
		dst = appendString(dst, key)
	}
	return dst
}

// shapeTable is one encoder's shapes.
type shapeTable struct {
	known map[string]*shape // by their encoded keys
	// recent holds, by number of keys, the last shapes of maps. Looking up a guess's keys is several
	// times faster than listing and sorting a map's.
	recent  [recentSlots][recentWays]*shape
	scratch []byte

	sent   map[*shape]byte // in this list
	last   *shape          // the latest to be looked up in sent, as the next object is likely to be like it
	lastID byte
	made   int // for this list
}

// find returns the shape with these keys, or nil if it is not worth having one.
func (t *shapeTable) find(keys []string) *shape {
	if !fitsShape(keys) {
		return nil
	}
	t.scratch = appendKeys(t.scratch[:0], keys)
	s := t.known[string(t.scratch)]
	if s == nil && t.made < maxNewShapesPerList {
		if len(t.known) == maxKnownShapes {
			clear(t.known)
		}
		s = newShape(keys)
		t.known[string(t.scratch)] = s
		t.made++
	}
	return s
}

func (t *shapeTable) remember(s *shape) {
	ways := &t.recent[len(s.keys)%recentSlots]
	copy(ways[1:], ways[:])
	ways[0] = s
}

func (t *shapeTable) idOf(s *shape) (byte, bool) {
	if s != t.last {
		id, ok := t.sent[s]
		if !ok {
			return 0, false
		}
		t.last, t.lastID = s, id
	}
	return t.lastID, true
}

func (t *shapeTable) endList() {
	clear(t.sent)
	t.last, t.made = nil, 0
}

// beginObject starts an object of n members. It reports whether shape s has named them all; if not, the caller
// writes each key before its value.
func (e *encoder) beginObject(s *shape, n int) (named bool) {
	if e.forWorker && s != nil && s.definition != nil {
		if id, ok := e.shapes.idOf(s); ok {
			e.buf = append(appendArrayHeader(e.buf, n+1), codeFixExt1, extShape, id)
			return true
		}
		if id := len(e.shapes.sent); id < maxShapesPerList {
			e.shapes.sent[s] = byte(id)
			e.buf = append(appendArrayHeader(e.buf, n+1), s.definition...)
			return true
		}
	}
	e.buf = appendMapHeader(e.buf, n)
	return false
}
