package sql

import (
	"slices"

	"github.com/denopool/denopool/internal/sql/datum"
	"github.com/denopool/denopool/internal/sql/window"
)

// row is an input row on its way through a statement, or a copy of one that
// stands for a group.
type row struct {
	window.Place
	// slots hold the fields that the statement reads and what it has computed
	// for this row. A slot is nil until it is stored to.
	slots []any
	// whole is what * gives, if the statement uses it.
	whole any
	// err is why the row failed. Nothing more is evaluated for it.
	err error

	topic     string
	messageID uint16
	qos       byte

	// rejected rows failed the latest condition that was tested on them.
	rejected bool
	groupKey string
	bytes    int
	bounds   *bounds
	output   map[string]any
}

// bounds are the start and end of a window that has fired.
type bounds struct{ start, end int64 }

// null marks a slot that was stored to, with null.
type null struct{}

func (r *row) store(slot int, value any) {
	if value == nil {
		value = null{}
	}
	r.slots[slot] = value
}

func (r *row) load(slot int) any {
	if _, isNull := r.slots[slot].(null); isNull {
		return nil
	}
	return r.slots[slot]
}

// within copies a row for one firing, since others may yet use the original.
func (r *row) within(b *bounds) *row {
	copied := *r
	copied.slots, copied.bounds = slices.Clone(r.slots), b
	return &copied
}

// item measures the row and wraps it for a window.
func (r *row) item() window.Item[*row] {
	const overhead = 224
	r.bytes = overhead + len(r.topic) + len(r.groupKey) + datum.Size(r.whole)
	for _, value := range r.slots {
		r.bytes += datum.Size(value)
	}
	return window.Item[*row]{Place: r.Place, Row: r, Bytes: r.bytes}
}
