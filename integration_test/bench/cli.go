package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
)

// lineRate feeds a command the same line without end, and times the lines that it answers with.
func lineRate(l *lab, w *workload, line []byte, field string, stderr stderrUse, args func(scriptPath string) []string) (float64, error) {
	l = l.scoped()
	defer l.cleanUp()
	l.warmUp *= 6 // each run starts its workers afresh, and V8 compiles for about a second
	path, err := l.tempFile(w.script.name+".js", w.script.source)
	if err != nil {
		return 0, err
	}
	if w.fn == "logs" {
		stderr = dropStderr
	}
	c, err := l.startWith(exec.Command(l.denopool, args(path)...), stderr)
	if err != nil {
		return 0, err
	}
	go func() {
		lines := bytes.Repeat([]byte(string(line)+"\n"), 1+(64<<10)/len(line))
		for err := error(nil); err == nil; {
			_, err = c.in.Write(lines)
		}
	}()

	checker := jsonChecker{workload: w, field: field}
	read := func() (int, error) {
		answer, err := c.out.ReadSlice('\n')
		if err != nil {
			return 0, c.explain(err)
		}
		return 1, checker.check(answer, nil)
	}
	// Start-up is not timed: the warm-up begins at the first answer.
	return l.rate(1, func(int) (step, error) {
		_, err := read()
		return read, err
	})
}

func runEach(size sizing, w *workload) meter {
	return meter{"denopool", fmt.Sprint(size, w.name, " each"), perSecond, func(l *lab) (float64, error) {
		return lineRate(l, w, w.list, "result", keepStderr, func(path string) []string {
			return append([]string{"run", path, w.fn, "--each", "--spread"}, size.flags()...)
		})
	}}
}

// asRule gives the statement that calls the workload's function on a stream, and a message for it.
func asRule(w *workload, stream string) (statement string, message []byte) {
	fields := map[string]json.RawMessage{}
	columns := list(len(w.raw), func(i int) string { return fmt.Sprint("a", i) })
	for i, column := range columns {
		fields[column] = w.raw[i]
	}
	return fmt.Sprintf("SELECT %s(%s) AS r FROM %s", w.fn, strings.Join(columns, ", "), stream), must(json.Marshal(fields))
}

func query(w *workload) meter {
	return meter{"denopool", w.name + " query", perSecond, func(l *lab) (float64, error) {
		statement, message := asRule(w, "input")
		// A row that throws is answered on standard error.
		return lineRate(l, w, message, "r", mergeStderr, func(path string) []string { return []string{"query", statement, "--script", path} })
	}}
}
