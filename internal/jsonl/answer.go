package jsonl

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/denopool/denopool/pool"
)

// AppendValue appends a script's result so that it stays on one line, whatever the worker sent.
func AppendValue(dst []byte, value json.RawMessage) []byte {
	if len(value) == 0 {
		return append(dst, "null"...)
	}
	if bytes.IndexByte(value, '\n') >= 0 {
		// JSON has raw line breaks only between tokens.
		value = bytes.ReplaceAll(value, []byte("\n"), []byte(" "))
	}
	return append(dst, value...)
}

// AppendResult appends the line {"result":value}.
func AppendResult(dst []byte, value json.RawMessage) []byte {
	return append(AppendValue(append(dst, `{"result":`...), value), "}\n"...)
}

type failure struct {
	Kind    pool.Kind                  `json:"kind"`
	Message string                     `json:"message"`
	Line    int                        `json:"line,omitempty"`
	Name    string                     `json:"name,omitempty"`
	Stack   string                     `json:"stack,omitempty"`
	Fields  map[string]json.RawMessage `json:"fields,omitempty"`
	Cause   *failure                   `json:"cause,omitempty"`
}

// AppendError appends the line {"error":{"kind":...,"message":...}}, with a thrown error's name, stack, fields and
// cause. An error that is not the pool's has the kind "value". line is the number of the input line, or 0 for none.
func AppendError(dst []byte, err error, line int) []byte {
	described := &failure{Kind: pool.KindValue, Message: err.Error()}
	if runtimeErr, ok := errors.AsType[*pool.RuntimeError](err); ok {
		described = describe(runtimeErr)
	}
	described.Line = line
	if line > 0 && described.Kind == pool.KindValue {
		described.Message = fmt.Sprintf("line %d: %s", line, described.Message)
	}
	out := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(struct {
		Error *failure `json:"error"`
	}{described}) // holds only strings and valid JSON
	return out.Bytes()
}

func describe(err *pool.RuntimeError) *failure {
	if err == nil {
		return nil
	}
	var fields map[string]json.RawMessage
	if len(err.Fields) > 0 {
		fields = make(map[string]json.RawMessage, len(err.Fields))
	}
	for name, value := range err.Fields {
		// A field that JSON cannot hold, such as NaN, becomes null.
		fields[name], _ = json.Marshal(value)
	}
	return &failure{
		Kind: err.Kind, Message: err.Message, Name: err.Name, Stack: err.Stack, Fields: fields, Cause: describe(err.Cause),
	}
}
