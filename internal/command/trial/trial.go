// Package trial runs policies on a virtual clock, for replay and simulate. The decisions
// are made by the real guard and the real limiter.
package trial

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/config"
)

// A Policy is settings with a name to show.
type Policy struct {
	Name     string
	Settings *config.Config
}

// The two policies that most sites have, to compare with.
var baselines = map[string]string{
	"per-address": `{preset: layered, rules: {user_ip: off, subnet: off, ip: {max_failures: 5, window: 10m, lock: 10m, max_lock: 10m}}}`,
	"per-account": `{preset: code, when_full: evict, rules: {ip: off, user: {max_failures: 5, window: 15m, lock: 15m, max_lock: 15m}}}`,
}

// Presets are the names that [Preset] knows.
var Presets = []string{"default", "layered", "gateway", "code", "per-address", "per-account"}

// Preset returns a preset or a baseline as the login guard. Under default, the
// guard otp has the preset code, as it would on a real site.
func Preset(name string) (Policy, error) {
	if !slices.Contains(Presets, name) {
		return Policy{}, &config.Error{Where: "--preset", Problem: fmt.Sprintf("%q is not a preset", name), Hint: "use one of: " + strings.Join(Presets, ", ")}
	}
	guard, ok := baselines[name]
	if !ok {
		guard = "{preset: " + name + "}"
	}
	if name == "default" {
		guard += ", otp: {preset: code}"
	}
	cfg, err := config.Load(config.Input{YAML: []byte("guards: {login: " + guard + "}")})
	return Policy{name, cfg}, err
}

// A Trial is one policy at work.
type Trial struct {
	Store    *slowdoor.Store
	clock    atomic.Int64 // Unix milliseconds
	guards   map[string]*slowdoor.Guard
	used     []*slowdoor.Guard // those that Guard has returned; only they need detection
	detected int64             // the second of the last detection
	pruned   time.Time
}

// New starts a policy as if it were enforced: dry runs are turned off, and nobody solves a
// challenge. Signals go to onSignal, and are off if that is nil.
func New(p Policy, onSignal func(slowdoor.Event)) (*Trial, error) {
	t := &Trial{guards: map[string]*slowdoor.Guard{}}
	const never = 1000 * time.Hour // background pruning follows the real clock, which would make runs differ
	t.Store = slowdoor.NewMemoryStore(slowdoor.MemoryConfig{Now: func() time.Time { return time.UnixMilli(t.clock.Load()) }, PruneInterval: never})
	for name, cfg := range p.Settings.Guards {
		cfg.Store, cfg.DryRun, cfg.MaxWait, cfg.Challenger = t.Store, false, -1, nil
		if cfg.Signals == nil || onSignal == nil {
			cfg.Signals = nil
		} else {
			cfg.Signals = &slowdoor.Signals{Manual: true}
			cfg.OnEvent = func(e slowdoor.Event) {
				if e.Signal != "" && e.Signal == e.Kind {
					onSignal(e)
				}
			}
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

// Advance moves the clock, and does the background work that a server would have.
func (t *Trial) Advance(ctx context.Context, to time.Time) (err error) {
	if to.Unix() != t.detected {
		t.detected, err = to.Unix(), t.detect(ctx)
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

// Try begins an attempt and, if it is admitted, settles it with settle. A refusal is
// returned apart from other errors. A login that no rule can count, for want of a name or
// an address, is treated as admitted.
func Try(ctx context.Context, g *slowdoor.Guard, login slowdoor.Login, settle func(*slowdoor.Attempt, context.Context) (slowdoor.Result, error)) (slowdoor.Result, *slowdoor.RefusedError, error) {
	attempt, err := g.Begin(ctx, login)
	if refusal, ok := errors.AsType[*slowdoor.RefusedError](err); ok || errors.Is(err, slowdoor.ErrIncomplete) {
		return slowdoor.Result{}, refusal, nil
	}
	if err != nil {
		return slowdoor.Result{}, nil, err
	}
	result, err := settle(attempt, ctx)
	return result, nil, err
}
