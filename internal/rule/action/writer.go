package action

import (
	"fmt"
	"slices"
	"time"

	"github.com/denopool/denopool/internal/rule/meter"
	"github.com/denopool/denopool/internal/rule/mqtt"
	"github.com/denopool/denopool/internal/rule/spool"
)

const (
	// maxBatchBytes sends a batch early, to bound memory.
	maxBatchBytes = 8 << 20
	// keptBufferBytes is the largest buffer that is used again.
	keptBufferBytes = 1 << 20
)

// Batch is a message that batchSize or lingerInterval is still gathering. It is
// only ever appended to, so a copy stays true and can be stored.
type Batch struct {
	// Items are joined by commas.
	Items   []byte    `json:"items"`
	Results int       `json:"results"`
	Started time.Time `json:"started"`
}

// Writer turns results into the messages of one action. It is not safe for concurrent use.
type Writer struct {
	Batch Batch

	action  *Action
	stage   *meter.Stage
	buffer  []byte
	records []spool.Record
}

// NewWriter returns a writer that goes on with a batch.
func (a *Action) NewWriter(batch Batch, stage *meter.Stage) *Writer {
	batch.Items = slices.Clip(batch.Items)
	return &Writer{Batch: batch, action: a, stage: stage}
}

// WriteError writes an error's text as it is, outside any batch.
func (w *Writer) WriteError(err error) {
	w.add("", []byte(err.Error()))
}

// Write writes one result: that of a row or of a window.
func (w *Writer) Write(rows []map[string]any) {
	shape := &w.action.shape
	if shape.OmitIfEmpty {
		if rows = slices.DeleteFunc(slices.Clone(rows), func(row map[string]any) bool { return len(row) == 0 }); len(rows) == 0 {
			return
		}
	}
	before := len(w.Batch.Items)
	// A batch is flat, so it takes rows one by one unless a template wants the array.
	if shape.SendSingle || shape.batched() && shape.template == nil {
		for _, row := range rows {
			w.write(row)
		}
	} else {
		w.write(rows)
	}
	if len(w.Batch.Items) == before {
		return
	}
	if w.Batch.Results++; w.Batch.Results == 1 {
		w.Batch.Started = time.Now()
	}
	if shape.BatchSize > 0 && w.Batch.Results >= shape.BatchSize || len(w.Batch.Items) >= maxBatchBytes {
		w.CloseBatch()
	}
}

func (w *Writer) write(data any) {
	start, route := len(w.buffer), ""
	buffer, err := w.action.shape.render(w.buffer, data)
	if err == nil && w.action.sink.routed() {
		route, err = w.action.sink.route(data)
	}
	switch payload := buffer[start:]; {
	case err != nil:
		w.stage.Fail(err)
	case len(payload) == 0 && (w.action.shape.DataField != "" || w.action.shape.batched()):
	case w.action.shape.batched():
		if len(w.Batch.Items) > 0 {
			w.Batch.Items = append(w.Batch.Items, ',')
		}
		w.Batch.Items = append(w.Batch.Items, payload...)
	default:
		w.buffer = buffer
		w.add(route, payload)
	}
}

func (w *Writer) add(route string, payload []byte) {
	if len(payload) > mqtt.MaxPayloadBytes {
		w.stage.Fail(fmt.Errorf("dropped a result of %d bytes: the limit is %d", len(payload), mqtt.MaxPayloadBytes))
		return
	}
	w.records = append(w.records, spool.Record{Topic: route, Payload: payload})
}

// Deadline is when the batch must be closed, if ever.
func (w *Writer) Deadline() (time.Time, bool) {
	shape := &w.action.shape
	// A batch gathered under earlier settings is due at once.
	return w.Batch.Started.Add(time.Duration(shape.LingerInterval)), w.Batch.Results > 0 && (shape.LingerInterval > 0 || shape.BatchSize == 0)
}

// CloseBatch makes a message of what the batch holds.
func (w *Writer) CloseBatch() {
	if w.Batch.Results > 0 {
		w.add("", slices.Concat([]byte("["), w.Batch.Items, []byte("]")))
		w.Batch = Batch{}
	}
}

// Crowded reports that the writer should be flushed without delay.
func (w *Writer) Crowded() bool {
	return len(w.buffer) >= keptBufferBytes || len(w.records) > 0 && len(w.records[len(w.records)-1].Payload) >= keptBufferBytes
}

// Flush moves the finished messages to the action's outbox.
func (w *Writer) Flush(outbox *spool.Spool) error {
	if err := outbox.Append(w.records); err != nil {
		return err
	}
	w.stage.In.Add(uint64(len(w.records)))
	clear(w.records)
	w.records, w.buffer = w.records[:0], w.buffer[:0]
	if cap(w.buffer) > keptBufferBytes {
		w.buffer = nil
	}
	return nil
}
