package slowdoor

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
)

// An Algorithm is a way to count requests against a rate of N per window.
type Algorithm string

// The algorithms.
const (
	// SlidingLog admits a request if fewer than N admitted ones are younger
	// than the window. It is exact, and keeps 16 bytes for each of them.
	SlidingLog Algorithm = "sliding_log"

	// SlidingCounter estimates the same from this window's count and the last one's.
	SlidingCounter Algorithm = "sliding_counter"

	// TokenBucket starts with Burst tokens, and refills at the rate.
	TokenBucket Algorithm = "token_bucket"

	// FixedWindow admits N in each window, aligned to the Unix epoch. That
	// allows 2N in a moment, across a boundary.
	FixedWindow Algorithm = "fixed_window"

	// LeakyBucket spaces requests out, as nginx's limit_req does: up to Burst
	// that come too early are delayed, and the rest are refused.
	LeakyBucket Algorithm = "leaky_bucket"
)

// LimitConfig configures a limiter. Only Rate is required.
type LimitConfig struct {
	Rate Rate

	// Algorithm defaults to [SlidingLog].
	Algorithm Algorithm

	// Burst is a token bucket's size, by default the rate's count. For a leaky
	// bucket it is how many requests may be early, by default none.
	Burst int

	// Delay is how many of a leaky bucket's early requests pass at once, and
	// NoDelay lets all of them.
	Delay   int
	NoDelay bool

	// MaxDelayed bounds the requests in [Decision.Wait]. Beyond it, one that
	// would be delayed is refused. The default is 1,000.
	MaxDelayed int

	// Name appears in events. Limiters with one name on one store share their
	// keys' history, and each judges it by its own rate.
	Name string

	// Store keeps the state, and needs a Name. The default is a memory store of
	// the limiter's own.
	Store *Store

	// MaxKeys bounds the keys. The default is 1,000,000.
	MaxKeys int

	// RefuseWhenFull refuses new keys once there are MaxKeys. By default they
	// replace little-used keys, but never one that is being refused.
	RefuseWhenFull bool

	// OnOutage says what to do while a Valkey store is down. The default is
	// [OutageLocal].
	OnOutage Outage

	// DryRun admits every request at once, keeps the same accounts, and reports
	// in events what would have been refused or delayed.
	DryRun bool

	// OnEvent is as [Config.OnEvent].
	OnEvent func(Event)
}

// A Limiter counts requests by key, and refuses those over its rate. Refused
// requests are not counted. It is safe for concurrent use.
type Limiter struct {
	live      atomic.Pointer[limit]
	changing  sync.Mutex
	ownsStore bool

	delayed             atomic.Int64
	lastFull, lastError oncePerMinute
}

// A limit is a limiter's settings at one time, and what has been made from them.
type limit struct {
	cfg   LimitConfig // with the defaults filled in
	rule  *meter.Rule
	meter store.Meter
}

const defaultMaxDelayed = 1000

// NewLimiter returns a limiter, or a *[ConfigError].
func NewLimiter(cfg LimitConfig) (*Limiter, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	l := &Limiter{ownsStore: cfg.Store == nil}
	if l.ownsStore {
		cfg.Store = NewMemoryStore(MemoryConfig{})
	}
	l.apply(cfg)
	return l, nil
}

// MustLimiter returns a limiter with the default settings and a rate that
// [ParseRate] reads. It panics on a bad rate, so use it with constants.
func MustLimiter(rate string) *Limiter {
	parsed, err := ParseRate(rate)
	if err != nil {
		panic(err)
	}
	l, err := NewLimiter(LimitConfig{Rate: parsed})
	if err != nil {
		panic(err)
	}
	return l
}

// withDefaults returns the settings with every default filled in.
func (c LimitConfig) withDefaults() LimitConfig {
	c.Algorithm, c.OnOutage = cmp.Or(c.Algorithm, SlidingLog), cmp.Or(c.OnOutage, OutageLocal)
	c.MaxKeys, c.MaxDelayed = cmp.Or(c.MaxKeys, defaultMaxKeys), cmp.Or(c.MaxDelayed, defaultMaxDelayed)
	if c.Algorithm == TokenBucket {
		c.Burst = cmp.Or(c.Burst, c.Rate.Count)
	}
	if c.NoDelay {
		c.Delay = c.Burst
	}
	return c
}

func (l *Limiter) apply(cfg LimitConfig) {
	cfg = cfg.withDefaults()
	rule := meter.New(meter.Spec{
		Algorithm: meter.Algorithm(cfg.Algorithm),
		Count:     int64(cfg.Rate.Count), Window: cfg.Rate.Per.Milliseconds(),
		Burst: int64(cfg.Burst), Delay: int64(cfg.Delay),
	})
	s, bounds := store.Of(cfg.Store), store.Bounds{MaxKeys: cfg.MaxKeys, KeepLive: cfg.RefuseWhenFull}
	l.live.Store(&limit{cfg: cfg, rule: rule, meter: s.Meter(cfg.Name, bounds, store.Fallback(cfg.OnOutage))})
	s.Announce("limit "+cfg.Name, store.Terms{Settings: limitDigest(&cfg)})
}

// Update replaces all settings but Name and Store while the limiter is in use.
// Each key keeps its history, also under another unit or algorithm, so lowering
// a limit grants no fresh budget. The history is converted at the key's next request,
// and until then runs out under the old settings. After an error nothing has changed.
func (l *Limiter) Update(cfg LimitConfig) error {
	l.changing.Lock()
	defer l.changing.Unlock()
	old := l.live.Load().cfg
	cfg.Name, cfg.Store = old.Name, old.Store
	if err := cfg.validate(); err != nil {
		return err
	}
	l.apply(cfg)
	return nil
}

// Reset forgets a key's requests.
func (l *Limiter) Reset(ctx context.Context, key string) error {
	return l.live.Load().meter.Reset(ctx, store.NewMeterKey(key))
}

// Close closes the limiter's own store. One given in [LimitConfig.Store] stays open.
func (l *Limiter) Close() error {
	if !l.ownsStore {
		return nil
	}
	return l.live.Load().cfg.Store.Close()
}

// Validate returns the *[ConfigError] that [NewLimiter] would return for these
// settings, or nil. It builds nothing and does not touch the store.
func (c LimitConfig) Validate() error {
	if c.Store != nil && c.Name == "" {
		return &ConfigError{"name", "is missing", "a limiter on a shared store needs a name of its own"}
	}
	if err := c.validate(); err != nil {
		return err
	}
	return nil
}

func (c *LimitConfig) validate() *ConfigError {
	if err := cmp.Or(c.Rate.validate(), c.OnOutage.validate()); err != nil {
		return err
	}
	if c.Algorithm != "" && !slices.Contains(meter.Algorithms, string(c.Algorithm)) {
		return &ConfigError{"algorithm", fmt.Sprintf("%q is not an algorithm", c.Algorithm),
			"use sliding_log, sliding_counter, token_bucket, fixed_window or leaky_bucket"}
	}
	leaky := c.Algorithm == LeakyBucket
	const onlyLeaky, useLeaky = "only a leaky bucket delays requests", "set the algorithm to leaky_bucket, or remove this"
	switch {
	case c.Burst != 0 && !leaky && c.Algorithm != TokenBucket:
		return &ConfigError{"burst", "only a bucket has a burst", "set the algorithm to token_bucket or leaky_bucket, or remove this"}
	case c.Delay != 0 && !leaky:
		return &ConfigError{"delay", onlyLeaky, useLeaky}
	case c.NoDelay && !leaky:
		return &ConfigError{"nodelay", onlyLeaky, useLeaky}
	case c.Delay != 0 && c.NoDelay:
		return &ConfigError{"delay", "is set along with nodelay", "keep one of them"}
	case c.Delay < 0 || c.Delay > max(0, c.Burst):
		return &ConfigError{"delay", fmt.Sprintf("is %d", c.Delay), "set it from 0 to the burst: it is the part of the burst that is not delayed"}
	}
	return cmp.Or(
		checkRange("burst", cmp.Or(c.Burst, 1), c.Rate.mostCount()),
		checkRange("max_delayed", cmp.Or(c.MaxDelayed, 1), maxCount),
		checkRange("max_keys", cmp.Or(c.MaxKeys, 1), math.MaxInt32),
	)
}
