package pool

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/denopool/denopool/protocol"
	"github.com/denopool/denopool/protocol/value"
)

// ConsoleLine is what one console method printed, or a line that a script wrote to its standard output.
type ConsoleLine struct {
	Level  string // "log", "debug", "info", "warn" or "error"
	Text   string // untrusted; it may hold line breaks and control characters
	Module string
	Func   string // empty while the module loads
	Worker int
}

func (w *worker) takeConsole(c *call, frame protocol.Frame) error {
	level, text, err := protocol.ParseConsole(frame)
	if err == nil {
		w.print(c, level, text)
	}
	return err
}

// keepStray holds a script's own writes back a moment, in case they are the last words of a dying Deno.
func (w *worker) keepStray(c *call, written []byte) {
	state := &w.run.current
	if state.consoleBytes <= w.pool.config.MaxConsoleBytes {
		if state.stray = append(state.stray, written...); len(state.stray) > maxKeptBytes {
			w.flushStray(c)
		}
	}
}

func (w *worker) flushStray(c *call) {
	if stray := w.run.current.stray; len(stray) > 0 {
		w.run.current.stray = nil
		for line := range bytes.Lines(stray) {
			w.print(c, "log", bytes.TrimRight(line, "\r\n"))
		}
	}
}

// print passes a line on, as far as the call's allowance goes.
func (w *worker) print(c *call, level string, text []byte) {
	limit, state := w.pool.config.MaxConsoleBytes, &w.run.current
	room := limit - state.consoleBytes
	if room < 0 {
		return
	}
	state.consoleBytes += len(text) + 1
	if room > 0 {
		w.deliver(c, level, strings.ToValidUTF8(string(text[:min(len(text), room)]), "\uFFFD"))
	}
	if state.consoleBytes > limit {
		w.deliver(c, "warn", fmt.Sprintf("[console output cut: a call may print %d bytes]", limit))
	}
}

func (w *worker) deliver(c *call, level, text string) {
	line := ConsoleLine{Level: level, Text: text, Module: c.fn.module, Func: c.fn.name, Worker: w.id}
	if w.run.loading {
		line.Func = ""
	}
	if c.fn.console == nil || c.callerLeft.Load() {
		logLevel := hclog.LevelFromString(level)
		if logLevel == hclog.NoLevel {
			logLevel = hclog.Info
		}
		w.pool.log.Log(logLevel, "console", "module", line.Module, "func", line.Func, "worker", line.Worker, "text", text)
		return
	}
	defer func() {
		if recovered := recover(); recovered != nil {
			w.pool.log.Error("a console receiver panicked", "module", line.Module, "panic", recovered)
		}
	}()
	c.fn.console(line)
}

// takeUncaught logs an error that nothing handled against the call that caused it.
func (w *worker) takeUncaught(frame protocol.Frame) {
	var uncaught protocol.Uncaught
	if err := value.Decode(frame.Payload, &uncaught, controlLimits); err != nil {
		uncaught = protocol.Uncaught{Failure: protocol.Failure{Message: err.Error()}}
	}
	message := "a script left an error uncaught"
	if uncaught.Late {
		message = "a script threw after its call had ended"
	}
	failure := uncaught.Failure
	w.pool.log.Warn(message, "module", uncaught.Module, "func", uncaught.Func, "worker", w.id,
		"error", strings.TrimPrefix(failure.Name+": "+failure.Message, ": "), "stack", failure.Stack)
}
