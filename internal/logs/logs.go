// Package logs writes the server's log. A line's message is the name of an
// event, and whatever a client wrote is in attributes, which slog escapes.
package logs

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor"
)

// New returns a logger that writes text or JSON lines, at a bounded rate.
func New(w io.Writer, asJSON bool, level slog.Level) *slog.Logger {
	return slog.New(throttle(newHandler(w, asJSON, level), new(atomic.Int64)))
}

func newHandler(w io.Writer, asJSON bool, level slog.Level) slog.Handler {
	opts := &slog.HandlerOptions{Level: level}
	if asJSON {
		return slog.NewJSONHandler(w, opts)
	}
	return slog.NewTextHandler(w, opts)
}

// Dropped returns how many lines a logger from this package has dropped, for any reason.
func Dropped(l *slog.Logger) int64 {
	if t, ok := l.Handler().(throttled); ok {
		return t.budgets.dropped()
	}
	return 0
}

// HTTP returns a logger for net/http's own complaints.
func HTTP(l *slog.Logger) *log.Logger { return log.New(httpWriter{l}, "", 0) }

type httpWriter struct{ log *slog.Logger }

func (w httpWriter) Write(line []byte) (int, error) {
	w.log.Warn("http_error", "error", strings.TrimSpace(string(line)))
	return len(line), nil
}

// GuardError logs an error from a guard or a store call, unless it is nil or is
// reported elsewhere: the client is told of a refusal or a missing name, and the store
// logs its own outage, once.
func GuardError(l *slog.Logger, err error) {
	_, refused := errors.AsType[*slowdoor.RefusedError](err)
	if err == nil || refused || errors.Is(err, slowdoor.ErrIncomplete) || errors.Is(err, slowdoor.ErrUnavailable) || errors.Is(err, context.Canceled) {
		return
	}
	l.Warn("guard_failed", "error", err)
}

// Event logs what a guard, a limiter or a store did. Routine events get the given level.
func Event(l *slog.Logger, level slog.Level, e slowdoor.Event) {
	switch e.Kind {
	case slowdoor.EventLocked, slowdoor.EventLoginLapsed, slowdoor.EventStoreFull, slowdoor.EventWarning, slowdoor.EventStoreRecovered,
		slowdoor.EventSprayDetected, slowdoor.EventAccountAttacked, slowdoor.EventStuffingDetected, slowdoor.EventSuspiciousSuccess:
		level = slog.LevelWarn
	case slowdoor.EventLimitFailed, slowdoor.EventStoreFailed, slowdoor.EventChallengeCheckFailed:
		level = slog.LevelError
	case slowdoor.EventRequestDelayed:
		level -= slog.LevelWarn - slog.LevelInfo // one level below that of a refused request
	}
	ctx := context.Background()
	if !l.Enabled(ctx, level) {
		return
	}

	// In a flood nearly every line is dropped, so check the budget before building the line.
	handler, dropped := l.Handler(), int64(0)
	if t, ok := handler.(throttled); ok {
		if dropped, ok = t.budgets.spend(topicOf(&e)); !ok {
			return
		}
		handler = t.Handler
	}
	line := slog.NewRecord(time.Now(), level, string(e.Kind), 0)
	line.AddAttrs(e.LogValue().Group()...)
	if dropped > 0 {
		line.AddAttrs(slog.Int64(droppedKey, dropped))
	}
	_ = handler.Handle(ctx, line) // there is nowhere to report that
}

func topicOf(e *slowdoor.Event) topic {
	t := topic{event: string(e.Kind), owner: cmp.Or(e.Guard, e.Limit), users: e.Users}
	if e.Kind == slowdoor.EventLocked {
		t.rule = e.Rule
	}
	return t
}
