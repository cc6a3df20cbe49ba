// Package logs writes the server's log. A line's message is the name of an
// event, and whatever a client wrote is in attributes, which slog escapes.
package logs

import (
	"cmp"
	"context"
	"io"
	"log"
	"log/slog"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/web/reply"
)

// New returns a logger that writes text or JSON lines, at a bounded rate.
func New(w io.Writer, asJSON bool, level slog.Level) *slog.Logger {
	opts := &slog.HandlerOptions{Level: level}
	if asJSON {
		return slog.New(throttle(slog.NewJSONHandler(w, opts)))
	}
	return slog.New(throttle(slog.NewTextHandler(w, opts)))
}

// HTTP returns a logger for net/http's own complaints.
func HTTP(l *slog.Logger) *log.Logger { return log.New(httpWriter{l}, "", 0) }

type httpWriter struct{ log *slog.Logger }

func (w httpWriter) Write(line []byte) (int, error) {
	w.log.Warn("http_error", "error", strings.TrimSpace(string(line)))
	return len(line), nil
}

// Event logs what a guard, a limiter or a store did. Routine events get the given level.
func Event(l *slog.Logger, level slog.Level, e slowdoor.Event) {
	switch e.Kind {
	case slowdoor.EventLocked, slowdoor.EventLapsed, slowdoor.EventFull, slowdoor.EventWarning, slowdoor.EventStoreRecovered,
		slowdoor.EventSpray, slowdoor.EventAccountAttacked, slowdoor.EventStuffing, slowdoor.EventSuspiciousSuccess:
		level = slog.LevelWarn
	case slowdoor.EventLimitFailed, slowdoor.EventStoreFailed, slowdoor.EventChallengeFailed:
		level = slog.LevelError
	case slowdoor.EventDelayed:
		level -= slog.LevelWarn - slog.LevelInfo // one below a refusal
	}
	ctx := context.Background()
	if !l.Enabled(ctx, level) {
		return
	}

	// In a flood nearly every line is dropped, so the budget comes first.
	handler, now, dropped := l.Handler(), time.Now(), int64(0)
	if t, ok := handler.(throttled); ok {
		if dropped, ok = t.budgets.spend(topicOf(&e), now); !ok {
			return
		}
		handler = t.Handler
	}
	line := slog.NewRecord(now, level, string(e.Kind), 0)
	describe(&line, &e)
	if dropped > 0 {
		line.AddAttrs(slog.Int64(droppedKey, dropped))
	}
	_ = handler.Handle(ctx, line) // there is nowhere to report that
}

func topicOf(e *slowdoor.Event) topic {
	t := topic{event: string(e.Kind), owner: cmp.Or(e.Guard, e.Limit)}
	if e.Kind == slowdoor.EventLocked {
		t.rule = e.Rule
	}
	return t
}

func describe(line *slog.Record, e *slowdoor.Event) {
	add := func(present bool, a slog.Attr) {
		if present {
			line.AddAttrs(a)
		}
	}
	text := func(key, value string) { add(value != "", slog.String(key, value)) }
	text("guard", e.Guard)
	add(e.Kind == slowdoor.EventSignalEnded, slog.String("signal", string(e.Signal)))
	text("limit", e.Limit)
	text("key", e.Key)
	text("realm", e.Realm)
	text("user", e.User)
	add(e.IP.IsValid(), slog.String("ip", e.IP.String()))
	text("lane", string(e.Lane))
	text("reason", string(e.Reason))
	text("rule", e.Rule)
	text("by", string(e.By))
	add(e.Wait != 0, slog.Int64("wait_seconds", reply.Seconds(e.Wait)))
	add(e.Count != 0, slog.Int("count", e.Count))
	add(e.DryRun, slog.Bool("dry_run", true))
	add(e.Repeat, slog.Bool("repeat", true))
	add(e.UnknownUser, slog.Bool("unknown_user", true))
	text("message", e.Message)
}
