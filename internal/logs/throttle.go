package logs

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"golang.org/x/time/rate"
)

// Each event has a budget of its own, so a flood of refusals can neither fill
// the disk nor push locks and successes out of the log.
const (
	linesPerSecond = 100
	burstOfLines   = 2000
)

// throttled drops the lines over budget. The event's next line says how many.
type throttled struct {
	slog.Handler
	budgets *sync.Map // of *budget, by message; messages are constants
}

type budget struct {
	limiter *rate.Limiter
	dropped atomic.Int64
}

func throttle(h slog.Handler) slog.Handler { return throttled{h, &sync.Map{}} }

func (t throttled) Handle(ctx context.Context, r slog.Record) error {
	found, ok := t.budgets.Load(r.Message)
	if !ok {
		found, _ = t.budgets.LoadOrStore(r.Message, &budget{limiter: rate.NewLimiter(linesPerSecond, burstOfLines)})
	}
	b := found.(*budget)
	if !b.limiter.AllowN(r.Time, 1) {
		b.dropped.Add(1)
		return nil
	}
	if n := b.dropped.Swap(0); n > 0 {
		r = r.Clone()
		r.AddAttrs(slog.Int64("dropped_lines", n))
	}
	return t.Handler.Handle(ctx, r)
}

func (t throttled) WithAttrs(attrs []slog.Attr) slog.Handler {
	return throttled{t.Handler.WithAttrs(attrs), t.budgets}
}

func (t throttled) WithGroup(name string) slog.Handler {
	return throttled{t.Handler.WithGroup(name), t.budgets}
}
