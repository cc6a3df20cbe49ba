package logs

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// Each topic has a budget of its own, so a flood of refusals can neither fill
// the disk nor push locks and successes out of the log.
const (
	linesPerSecond = 100
	burstOfLines   = 2000
)

// A topic is a kind of event, together with its guard or limit if it has one. Locks also
// have a topic for each rule, so that a flood of locks on names cannot hide from fail2ban
// the locks on addresses. No part of a topic comes from a client, so their number is
// bounded.
type topic struct{ event, owner, users, rule string }

type budgets struct {
	mu      sync.Mutex
	byTopic map[topic]*budget
	dropped *atomic.Int64 // since the start
}

type budget struct {
	limiter *rate.Limiter
	dropped int64
}

// spend reports whether a line may be written, and how many have been dropped
// since the last that was.
func (bs *budgets) spend(t topic, now time.Time) (dropped int64, ok bool) {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	b := bs.byTopic[t]
	if b == nil {
		b = &budget{limiter: rate.NewLimiter(linesPerSecond, burstOfLines)}
		bs.byTopic[t] = b
	}
	if !b.limiter.AllowN(now, 1) {
		b.dropped++
		bs.dropped.Add(1)
		return 0, false
	}
	dropped, b.dropped = b.dropped, 0
	return dropped, true
}

const droppedKey = "dropped_lines"

// throttled drops the lines over budget. The topic's next line says how many.
type throttled struct {
	slog.Handler
	budgets *budgets
}

func throttle(h slog.Handler, dropped *atomic.Int64) slog.Handler {
	return throttled{h, &budgets{byTopic: map[topic]*budget{}, dropped: dropped}}
}

func (t throttled) Handle(ctx context.Context, r slog.Record) error {
	dropped, ok := t.budgets.spend(topic{event: r.Message}, r.Time)
	if !ok {
		return nil
	}
	if dropped > 0 {
		r = r.Clone()
		r.AddAttrs(slog.Int64(droppedKey, dropped))
	}
	return t.Handler.Handle(ctx, r)
}

func (t throttled) WithAttrs(attrs []slog.Attr) slog.Handler {
	return throttled{t.Handler.WithAttrs(attrs), t.budgets}
}

func (t throttled) WithGroup(name string) slog.Handler {
	return throttled{t.Handler.WithGroup(name), t.budgets}
}
