package value

import (
	"bytes"
	"encoding/json"
)

// AppendArgsUnchecked is AppendArgs, except that if the only argument is JSON text, it may leave the syntax for the
// worker to check, which has to parse it anyway. If the worker refuses it, [CheckArgs] gives the reason.
func AppendArgsUnchecked(dst []byte, args []any, l Limits) ([]byte, error) {
	if len(args) == 1 {
		switch text := args[0].(type) {
		case JSONArgs:
			if needsNoScan(text, l.orDefaults()) && text[0] == '[' {
				return appendExtension(dst, extJSON, text), nil
			}
		case json.RawMessage:
			if needsNoScan(text, l.orDefaults()) {
				return appendExtension(appendArrayHeader(dst, 1), extJSON, text), nil
			}
		}
	}
	return AppendArgs(dst, args, l)
}

// needsNoScan reports whether text is sure to be within the limits, and to have no integer that JSON.parse would round.
func needsNoScan(text []byte, l Limits) bool {
	const maxHeader = 7
	return minPassedJSON <= len(text) && len(text) <= min(maxPassedJSON, l.MaxBytes-maxHeader) &&
		bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) <= l.MaxDepth && !hasManyDigits(text)
}

// hasManyDigits looks for as many digits in a row as 2^53 has. One of them must be among the bytes that it tries.
func hasManyDigits(text []byte) bool {
	const many = 16
	for i := many - 1; i < len(text); i += many {
		if !isDigit(text[i]) {
			continue
		}
		start := i
		for start > 0 && isDigit(text[start-1]) {
			start--
		}
		if digitsEnd(text, i)-start >= many {
			return true
		}
	}
	return false
}

// CheckArgs returns the *Error, if any, that AppendArgs would have given for what AppendArgsUnchecked wrote.
func CheckArgs(encoded []byte, l Limits) error {
	r, depth := newReader(encoded, l.orDefaults()), listDepth
	if bytes.HasPrefix(encoded, appendArrayHeader(nil, 1)) {
		r.pos, depth = 1, 0
	}
	code := byte(r.length(1))
	if code != codeExt16 && code != codeExt32 || r.length(2<<(code-codeExt16)) < 0 || r.length(1) != extJSON {
		return nil
	}
	f := (&jsonScanner{text: encoded[r.pos:], limits: r.limits}).document(depth)
	if f == nil {
		return nil
	}
	if depth != listDepth {
		f.atIndex(0)
	}
	return f.from("args")
}
