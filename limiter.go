package slowdoor

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/memory"
	"github.com/slowdoor/slowdoor/internal/waitlist"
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
	// Rate applies to every charge that brings none of its own.
	Rate Rate

	// Algorithm defaults to [SlidingLog], or for a rate per [Month] to [FixedWindow],
	// which is how a month is always counted.
	Algorithm Algorithm

	// Zone is where a [Month] begins at midnight, and so does a [FixedWindow] of one
	// day. The default is UTC.
	Zone *time.Location

	// Burst is a token bucket's size, by default the count of each charge's rate. For a
	// leaky bucket it is how many requests may be early, by default none.
	Burst int

	// Delay is how many of a leaky bucket's early requests pass at once, and
	// NoDelay lets all of them.
	Delay   int
	NoDelay bool

	// MaxDelayed bounds the requests in [Decision.Wait]. Beyond it, one that
	// would be delayed is refused. The default is 1,000.
	MaxDelayed int

	// Name appears in events. Limiters with one name on one store share their
	// keys' history, and each judges it by its own rate. A key that alternates
	// between two algorithms or windows is converted each time, so it may not
	// recover while it keeps asking.
	Name string

	// Store keeps the state, and needs a Name. The default is a memory store of
	// the limiter's own.
	Store *Store

	// MaxKeys bounds the keys. The default is 1,000,000.
	MaxKeys int

	// RefuseWhenFull refuses new keys once there are MaxKeys. By default they
	// replace little-used keys, but never one that is being refused.
	RefuseWhenFull bool

	// OnOutage says what to do while a shared store is down. The default is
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
	lines               waitlist.List[string]
	lastFull, lastError oncePerMinute
}

// A limit is a limiter's settings at one time, and what has been made from them.
type limit struct {
	cfg      LimitConfig // with the defaults filled in that do not depend on the rate
	override Rate        // see [Limiter.Override]
	rate     Rate        // the one in force
	rule     *meter.Rule // for that rate
	meter    store.Meter

	isVolatile bool // the store is in memory alone
}

func (lim *limit) key(text string) store.MeterKey {
	if lim.isVolatile {
		return store.NewVolatileMeterKey(text)
	}
	return store.NewMeterKey(text)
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
	l.apply(cfg, Rate{})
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

// withDefaults fills in every default but a token bucket's size, which follows the rate.
func (c LimitConfig) withDefaults() LimitConfig {
	if c.Rate.Per == Month {
		c.Algorithm = FixedWindow
	}
	c.Algorithm, c.OnOutage = cmp.Or(c.Algorithm, SlidingLog), cmp.Or(c.OnOutage, OutageLocal)
	c.MaxKeys, c.MaxDelayed = cmp.Or(c.MaxKeys, defaultMaxKeys), cmp.Or(c.MaxDelayed, defaultMaxDelayed)
	if c.NoDelay {
		c.Delay = c.Burst
	}
	return c
}

// spec returns the arithmetic for a rate, under settings with their defaults filled in.
func (c *LimitConfig) spec(rate Rate) meter.Spec {
	s := meter.Spec{Algorithm: meter.Algorithm(c.Algorithm), Count: int64(rate.Count), Window: rate.Per.Milliseconds()}
	switch {
	case rate.Per == Month, rate.Per == day && c.Algorithm == FixedWindow && c.Zone != nil:
		s.Algorithm, s.Zone = meter.Calendar, c.Zone
	case c.Algorithm == TokenBucket:
		s.Burst = int64(cmp.Or(c.Burst, rate.Count))
	default:
		s.Burst, s.Delay = int64(c.Burst), int64(c.Delay)
	}
	return s
}

// ruleFor returns the rule for a charge's rate, which may be the zero Rate. Nothing is
// kept for a rate, so there can be as many as there are keys.
func (lim *limit) ruleFor(rate Rate) (*meter.Rule, error) {
	if rate == (Rate{}) || rate == lim.rate {
		return lim.rule, nil
	}
	if err := rate.validate(); err != nil {
		err.Problem = fmt.Sprintf("%v %s", rate, err.Problem)
		return nil, err
	}
	if lim.cfg.Burst > rate.mostCount() {
		return nil, &ConfigError{"rate", fmt.Sprintf("%v has too long a span for a burst of %d", rate, lim.cfg.Burst), "use a shorter span"}
	}
	return meter.New(lim.cfg.spec(rate)), nil
}

func (l *Limiter) apply(cfg LimitConfig, override Rate) {
	cfg = cfg.withDefaults()
	s, bounds := store.Of(cfg.Store), store.Bounds{MaxKeys: cfg.MaxKeys, KeepLive: cfg.RefuseWhenFull}
	lim := &limit{
		cfg: cfg, override: override, rate: cfg.Rate, rule: meter.New(cfg.spec(cfg.Rate)),
		meter: s.Meter(cfg.Name, bounds, store.Fallback(cfg.OnOutage)),
	}
	_, lim.isVolatile = s.Backend.(*memory.Store)
	s.Announce("limit "+cfg.Name, store.Terms{Settings: limitDigest(&cfg)})
	// An update may have raised the burst beyond what the override's span allows. Then cfg.Rate applies.
	if rule, err := lim.ruleFor(override); err == nil {
		lim.rate, lim.rule = cmp.Or(override, cfg.Rate), rule
	}
	l.live.Store(lim)
}

// Update replaces all settings but Name and Store while the limiter is in use.
// Each key keeps its history, also under another unit or algorithm, so lowering
// a limit grants no fresh budget. The history is converted at the key's next request,
// and until then runs out under the old settings. After an error nothing has changed.
func (l *Limiter) Update(cfg LimitConfig) error {
	l.changing.Lock()
	defer l.changing.Unlock()
	old := l.live.Load()
	cfg.Name, cfg.Store = old.cfg.Name, old.cfg.Store
	if err := cfg.validate(); err != nil {
		return err
	}
	l.apply(cfg, old.override)
	return nil
}

// Override puts a rate in the place of [LimitConfig.Rate] in this process, until it is
// called with the zero Rate. It outlasts an [Limiter.Update], and charges that bring a
// rate keep theirs. Each key keeps its history. Its error is a *[ConfigError].
func (l *Limiter) Override(rate Rate) error {
	l.changing.Lock()
	defer l.changing.Unlock()
	old := l.live.Load()
	if _, err := old.ruleFor(rate); err != nil {
		return err
	}
	if rate != old.override {
		l.apply(old.cfg, rate)
	}
	return nil
}

// CheckRate returns the *[ConfigError] that a charge at a rate would get, or nil. Use it
// before you store a plan.
func (l *Limiter) CheckRate(rate Rate) error {
	_, err := l.live.Load().ruleFor(rate)
	return err
}

// Rate returns the rate in force for charges that bring none.
func (l *Limiter) Rate() Rate { return l.live.Load().rate }

// Reset forgets a key's requests.
func (l *Limiter) Reset(ctx context.Context, key string) error {
	lim := l.live.Load()
	return lim.meter.Reset(ctx, lim.key(key))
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
	case c.Rate.Per == Month && c.Algorithm != "" && c.Algorithm != FixedWindow:
		return &ConfigError{"algorithm", "cannot count calendar months", "remove it, or write a span such as 30d in the rate"}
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
