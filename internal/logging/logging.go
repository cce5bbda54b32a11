// Package logging writes the library's log lines in a way that cannot kill the program.
//
// A Go program dies of SIGPIPE when package os writes to a standard output or error
// whose reader has gone. A program that never writes there itself must not die because
// of a line from fitprocs.
package logging

import (
	"context"
	"io"
	"log"
	"log/slog"
	"math"
	"os"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/internal/settings"
)

// Func logs one line.
type Func func(level slog.Level, text string, attrs []slog.Attr)

// Through returns a Func that logs to the program's own logger.
func Through(logger *slog.Logger) Func {
	return func(level slog.Level, text string, attrs []slog.Attr) {
		if logger.Enabled(context.Background(), level) {
			handle(logger, false, level, text, attrs)
		}
	}
}

// Default returns a Func that logs to slog's default logger. It looks that up for each
// line, so a logger that main sets up gets the later lines.
func Default(s *settings.Settings) Func {
	least, json := Level(s.Log), s.LogJSON
	return func(level slog.Level, text string, attrs []slog.Attr) {
		// An operator who asks for debug lines gets them whatever the program's level.
		if logger := slog.Default(); level >= least && (least == slog.LevelDebug || logger.Enabled(context.Background(), level)) {
			handle(logger, json, level, text, attrs)
		}
	}
}

// Level returns the least level that is logged.
func Level(l settings.LogLevel) slog.Level {
	return map[settings.LogLevel]slog.Level{settings.LogOff: math.MaxInt32, settings.LogWarn: slog.LevelWarn, settings.LogDebug: slog.LevelDebug}[l]
}

// builtin is the logger of a program that has set none. It writes through package log.
var builtin = slog.Default()

func handle(logger *slog.Logger, json bool, level slog.Level, text string, attrs []slog.Attr) {
	record := slog.NewRecord(time.Now(), level, text, 0)
	record.AddAttrs(attrs...)
	file, isFile := log.Writer().(*os.File)
	switch {
	case logger != builtin || !isFile:
		// There is no telling which stream the program's handler writes to, so drop the line
		// if either is broken.
		if !outputIsBroken() {
			_ = logger.Handler().Handle(context.Background(), record)
		}
	case json:
		_ = slog.NewJSONHandler(NoSIGPIPE(file), nil).Handle(context.Background(), record)
	default:
		log.New(NoSIGPIPE(file), log.Prefix(), log.Flags()&^(log.Lshortfile|log.Llongfile)).Print(level, " ", text, formatAttrs(attrs))
	}
}

// formatAttrs writes " key=value" pairs as slog's built-in logger does.
func formatAttrs(attrs []slog.Attr) string {
	var text strings.Builder
	var record slog.Record
	record.AddAttrs(attrs...)
	_ = slog.NewTextHandler(&text, nil).Handle(context.Background(), record)
	return strings.TrimPrefix(text.String(), `level=INFO msg=""`)
}

// NoSIGPIPE returns a writer to w that fails, instead of ending the program,
// when w is a pipe with no reader.
func NoSIGPIPE(w io.Writer) io.Writer {
	if file, ok := w.(*os.File); ok {
		return rawFile(file)
	}
	return w
}
