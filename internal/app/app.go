// Package app is the running system: the store, the guards and limits on it, each
// site's gate, their events, and what an administrator can do to them. It has no listener.
// The proxy, the API, the dashboard and notices are faces on it.
//
// Settings take effect in one way, at the start and at a reload alike:
// [App.Apply] changes the guards and limiters in place, and publishes a new
// [State]. A face keeps no settings of its own, and asks [App.Current] each time.
//
// For the package admin, [Embed] makes an app around guards and limiters that exist already.
package app

import (
	"cmp"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/diskstore"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/logs"
	"github.com/slowdoor/slowdoor/pgstore"
	"github.com/slowdoor/slowdoor/valkeystore"
)

// Options are what an app needs for as long as it runs.
type Options struct {
	Config  *config.Config // the settings at the start
	Secrets config.Secrets
	Log     *slog.Logger

	// Now, if set, is the clock of a store in memory or on disk, and of the dashboard.
	Now func() time.Time
}

// An App is slowdoor at work.
type App struct {
	Store   *slowdoor.Store
	Secrets config.Secrets
	Log     *slog.Logger
	Now     func() time.Time

	// These mail the unlock links that users ask for, and the logins that owners have to
	// confirm. Set them before the first Apply.
	SendLink gate.LinkSender
	Hold     gate.Holder

	parts     *Parts // nil unless the app is embedded
	blocks    *blockSet
	rates     *rateSet
	history   *keeper
	work      *gate.Work
	state     atomic.Pointer[State]
	observers []func(slowdoor.Event)

	applying     sync.Mutex
	claim        claim
	reloadFailed atomic.Bool
}

// Open opens the store that the settings name. Add any observers, and then call
// [App.Apply] with the same settings.
func Open(opts Options) (*App, error) {
	history := &keeper{}
	store, err := openStore(opts, history)
	if err != nil {
		return nil, err
	}
	a := newApp(store, store, opts)
	a.history = history
	return a, nil
}

func newApp(store, ratesStore *slowdoor.Store, opts Options) *App {
	a := &App{Store: store, Secrets: opts.Secrets, Log: opts.Log, Now: opts.Now, history: &keeper{}, work: gate.NewWork()}
	if a.Now == nil {
		a.Now = time.Now
	}
	a.blocks, a.rates = openBlocks(store, a.Now), openRates(ratesStore)
	a.state.Store(&State{Config: opts.Config})
	a.Observe(a.extendBlocks)
	return a
}

func openStore(opts Options, history *keeper) (*slowdoor.Store, error) {
	cfg := opts.Config
	onEvent := func(e slowdoor.Event) {
		logs.Event(opts.Log, slog.LevelInfo, e)
		history.observe(e)
	}
	switch cfg.Store.Kind {
	case config.Valkey:
		return valkeystore.Open(valkeystore.Config{URL: cfg.Store.URL, Password: opts.Secrets.StorePassword, OnEvent: onEvent})
	case config.Postgres:
		return pgstore.Open(pgstore.Config{URL: cfg.Store.URL, Password: opts.Secrets.StorePassword, PruneInterval: cfg.PruneInterval, OnEvent: onEvent})
	case config.Disk:
		return diskstore.Open(diskstore.Config{Dir: cfg.StateDir, Now: opts.Now, PruneInterval: cfg.PruneInterval, OnEvent: onEvent})
	default:
		return slowdoor.NewMemoryStore(slowdoor.MemoryConfig{Now: opts.Now, PruneInterval: cfg.PruneInterval}), nil
	}
}

// Current returns the state under the latest settings.
func (a *App) Current() *State {
	if a.IsEmbedded() {
		return a.stateOfParts()
	}
	return a.state.Load()
}

// Observe has a function called with every event of the guards and limiters. It
// runs inside the request that caused the event, so it must be quick.
func (a *App) Observe(observer func(slowdoor.Event)) { a.observers = append(a.observers, observer) }

// reporter returns an OnEvent that logs routine events at a level, and tells the observers.
// An event that names no site is about the given one.
func (a *App) reporter(level slog.Level, site string) func(slowdoor.Event) {
	return func(e slowdoor.Event) {
		e.Site = cmp.Or(e.Site, site)
		logs.Event(a.Log, level, e)
		a.history.observe(e)
		for _, observe := range a.observers {
			observe(e)
		}
	}
}

// Warn logs that the set-up looks wrong.
func (a *App) Warn(message string) { a.Log.Warn(string(slowdoor.EventWarning), "message", message) }

// Stop settles the logins that are still with the upstream, and ends the detection
// of signals. There are no more events after it, but the store is still open.
func (a *App) Stop() {
	a.work.Stop()
	a.claim.stop()
	for _, g := range a.Current().AllGuards() {
		g.Close()
	}
}

// Close saves what is unsaved, and closes the store. Call Stop first.
func (a *App) Close() error {
	a.blocks.close()
	a.rates.close()
	a.history.close()
	return a.Store.Close()
}
