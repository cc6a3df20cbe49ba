package logs

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/slowdoor/slowdoor/internal/cores"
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
	byTopic cores.Map[topic, *budget]
	lost    *atomic.Int64 // the lines that the queue has dropped since the start
}

type budget struct {
	dropped cores.Counter // since the start

	// isSpent is set until there is room for another line. So dropping one, as nearly every
	// event of a flood does, takes no lock and does not read the clock.
	isSpent atomic.Bool

	mu       sync.Mutex
	limiter  *rate.Limiter
	reported int64 // of the dropped lines
}

func newBudget() *budget { return &budget{limiter: rate.NewLimiter(linesPerSecond, burstOfLines)} }

// spend reports whether a line may be written, and how many have been dropped
// since the last that was.
func (bs *budgets) spend(t topic) (dropped int64, ok bool) {
	b := bs.byTopic.Get(t, newBudget)
	if b.isSpent.Load() {
		b.dropped.Increment()
		return 0, false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.limiter.Allow() {
		if b.dropped.Increment(); !b.isSpent.Swap(true) {
			time.AfterFunc(time.Second/linesPerSecond, func() { b.isSpent.Store(false) })
		}
		return 0, false
	}
	dropped = b.dropped.Load() - b.reported
	b.reported += dropped
	return dropped, true
}

// dropped counts the lines that have not been written since the start.
func (bs *budgets) dropped() int64 {
	total := bs.lost.Load()
	for b := range bs.byTopic.Values {
		total += b.dropped.Load()
	}
	return total
}

const droppedKey = "dropped_lines"

// throttled drops the lines over budget. The topic's next line says how many.
type throttled struct {
	slog.Handler
	budgets *budgets
}

func throttle(h slog.Handler, lost *atomic.Int64) slog.Handler {
	return throttled{h, &budgets{lost: lost}}
}

func (t throttled) Handle(ctx context.Context, r slog.Record) error {
	dropped, ok := t.budgets.spend(topic{event: r.Message})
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
