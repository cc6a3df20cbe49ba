// Package trial runs policies on a virtual clock, for replay and simulate. The decisions
// are made by the real guard and the real limiter.
package trial

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor"
)

// A Trial is one policy at work.
type Trial struct {
	Store    *slowdoor.Store
	clock    atomic.Int64 // Unix milliseconds
	guards   map[string]*slowdoor.Guard
	used     []*slowdoor.Guard // those that Guard has returned; only they need detection
	detected int64             // the second of the last detection
	pruned   time.Time
	active   int // signals that have started and not ended
}

// Options say how a policy is tried.
type Options struct {
	// OnSignal gets the event of each signal's start, and of its end. If it is nil, signals are off.
	OnSignal func(slowdoor.Event)

	// Challenger stands in for a guard's own. If it is nil, no guard sets a challenge.
	Challenger slowdoor.Challenger
}

// New starts a policy as if it were enforced: dry runs are turned off.
func New(p Policy, opts Options) (*Trial, error) {
	t := &Trial{guards: map[string]*slowdoor.Guard{}}
	const never = 1000 * time.Hour // background pruning follows the real clock, which would make runs differ
	t.Store = slowdoor.NewMemoryStore(slowdoor.MemoryConfig{Now: t.now, PruneInterval: never})
	onEvent := func(e slowdoor.Event) {
		switch e.Kind {
		case e.Signal:
			t.active++
		case slowdoor.EventSignalEnded:
			t.active--
		default:
			return
		}
		opts.OnSignal(e)
	}
	for name, cfg := range p.Settings.Guards {
		cfg.Store, cfg.DryRun, cfg.MaxWait = t.Store, false, -1
		cfg.OnEvent = func(slowdoor.Event) {} // or warnings about a trial's clients would be logged
		if cfg.Challenger != nil {
			cfg.Challenger = opts.Challenger
		}
		if opts.OnSignal == nil {
			cfg.Signals = nil
		} else if cfg.Signals != nil {
			signals := slowdoor.Signals{Manual: true}
			if cfg.Challenger != nil {
				signals.Challenge = cfg.Signals.Challenge
			}
			cfg.Signals, cfg.OnEvent = &signals, onEvent
		}
		var err error
		if t.guards[name], err = slowdoor.New(cfg); err != nil {
			return nil, errors.Join(err, t.Store.Close())
		}
	}
	return t, nil
}

// Guard returns the guard with a name, or nil. Its detection runs from then on.
func (t *Trial) Guard(name string) *slowdoor.Guard {
	g := t.guards[name]
	if g != nil && !slices.Contains(t.used, g) {
		t.used = append(t.used, g)
	}
	return g
}

func (t *Trial) now() time.Time { return time.UnixMilli(t.clock.Load()) }

// Advance moves the clock, and does the background work that a server would have.
func (t *Trial) Advance(ctx context.Context, to time.Time) (err error) {
	if to.Unix() != t.detected {
		t.detected, err = to.Unix(), t.detect(ctx)
	}
	// A server goes on detecting while a signal lasts, or it would not end until the next login.
	for err == nil && t.active > 0 && to.Sub(t.now()) > time.Minute {
		t.clock.Add(time.Minute.Milliseconds())
		err = t.detect(ctx)
	}
	t.clock.Store(to.UnixMilli())
	if err == nil && to.Sub(t.pruned) >= 24*time.Hour {
		t.pruned = to
		_, err = t.Store.Prune(ctx)
	}
	return err
}

func (t *Trial) detect(ctx context.Context) error {
	for _, g := range t.used {
		if err := g.Detect(ctx); err != nil {
			return err
		}
	}
	return nil
}

// End sends the last signals, and closes the store.
func (t *Trial) End(ctx context.Context) error { return errors.Join(t.detect(ctx), t.Store.Close()) }
