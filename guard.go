package slowdoor

import (
	"cmp"
	"crypto/rand"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/memory"
	"github.com/slowdoor/slowdoor/internal/waitlist"
)

// Config configures a guard. The zero value guards password logins in memory.
type Config struct {
	// Name keeps this guard's counters and tokens apart from other guards'.
	// The default is "login".
	Name string

	// Policy holds the rules. The default is [DefaultPolicy]. New copies it.
	Policy *Policy

	// Store keeps the state. The default is a memory store of the guard's own.
	Store *Store

	// Secrets sign device tokens and attempt ids. The first signs and all
	// verify, so put a new one in front to rotate. Each needs 32 characters or
	// more. The default is a random one, whose tokens end with the process.
	Secrets []string

	// MaxKeys bounds the entries that strangers can create, and separately
	// those of the trusted lanes, and the users with known addresses. The
	// default is 1,000,000.
	MaxKeys int

	// MaxWait is how long Begin waits when only attempts in flight stand in its
	// way. The default is 5 seconds, the most is a minute, and a negative value
	// refuses at once.
	MaxWait time.Duration

	// ExactNames counts names as they are, for apps that pass a canonical id.
	// By default "mara", "MARA", "ma ra" and "mára" share their counters.
	ExactNames bool

	// IgnoreCase says that the app ignores ASCII case in names, so that a login
	// as "MARA" earns trust for "mara". Never set it if those can be two accounts.
	IgnoreCase bool

	// Allow, if set, says whether the rules that count by address alone skip an
	// address. It gets none that is IPv4-mapped.
	Allow func(netip.Addr) bool

	// Block, if set, says how much longer a login is shut out, or zero. That is
	// a refusal as [ReasonBlocked], in any lane. It gets no IPv4-mapped address.
	Block func(Login) time.Duration

	// Challenger, if set, is offered in place of a refusal wherever the
	// challenged lane has room. Solving it buys one attempt there.
	Challenger Challenger

	// Signals, if set, turns detection on. Close the guard to end it.
	Signals *Signals

	// DryRun admits every attempt at once, and reports in events which ones
	// would have been refused. Their failures are not counted. Every success
	// earns trust.
	DryRun bool

	// Disabled admits every attempt and stores nothing.
	Disabled bool

	// OnEvent receives what the guard does. It is called by the goroutine that
	// caused the event, with no lock held, so it should be quick.
	OnEvent func(Event)
}

const (
	defaultMaxKeys = 1_000_000
	defaultMaxWait = 5 * time.Second
	longestWait    = time.Minute
)

// A Guard counts failed attempts and refuses further ones. It is safe for
// concurrent use.
type Guard struct {
	live     atomic.Pointer[engine]
	changing sync.Mutex
}

// An engine is a guard under one policy.
type engine struct {
	*lasting
	cfg          Config // with the defaults filled in, and no secrets
	rules        []guardRule
	lanes        laneSet // those that have rules
	countsByUser bool    // some rule for strangers does
	ipMask       ident.Mask
	subnetMask   ident.Mask
	lapseAfter   time.Duration
	shape        int64 // differs between policies that give an attempt different keys
	space        *store.Failover
	decisions    sync.Pool
}

// lasting is what outlives a change of policy.
type lasting struct {
	ring      *keyring.Ring
	ownsStore bool

	// Apart, so that strangers cannot take the trusted clients' places.
	trustedWaiters, otherWaiters *waitlist.List[store.Key]

	crowd     crowd
	watch     *watch // nil without signals
	verifying verifications

	lastFull, lastChallengeError oncePerMinute
}

// New returns a guard, or a *[ConfigError].
func New(cfg Config) (*Guard, error) {
	cfg.Name = cmp.Or(cfg.Name, "login")
	cfg.MaxKeys = cmp.Or(cfg.MaxKeys, defaultMaxKeys)
	cfg.MaxWait = cmp.Or(cfg.MaxWait, defaultMaxWait)
	cfg.Policy = withDefaults(cfg.Policy)
	inventsSecret := len(cfg.Secrets) == 0
	if inventsSecret {
		cfg.Secrets = []string{rand.Text() + rand.Text()}
	}
	if err := cfg.validate(); err != nil {
		return nil, err
	}

	state := &lasting{
		ring:           keyring.New(cfg.Secrets, cfg.Name),
		ownsStore:      cfg.Store == nil,
		verifying:      verifications{by: map[ident.AddressKey]int{}},
		trustedWaiters: waitlist.New[store.Key](),
		otherWaiters:   waitlist.New[store.Key](),
	}
	if cfg.Secrets = nil; state.ownsStore {
		cfg.Store = NewMemoryStore(MemoryConfig{})
	}
	guard := &Guard{}
	state.watch = newWatch(guard, &cfg)
	guard.live.Store(newEngine(cfg, state))
	state.watch.schedule() // the store may have signals from before
	if _, inMemory := cfg.Store.backend().(*memory.Store); inventsSecret && !inMemory {
		guard.live.Load().emit(Event{Kind: EventWarning, Message: "the store outlives the process, but device tokens will not; set Secrets"})
	}
	return guard, nil
}

func newEngine(cfg Config, state *lasting) *engine {
	p := cfg.Policy
	g := &engine{
		lasting:    state,
		cfg:        cfg,
		rules:      compile(p, cfg.DryRun),
		ipMask:     ident.Mask{V4: 32, V6: p.IPPrefixV6},
		subnetMask: ident.Mask{V4: p.SubnetPrefixV4, V6: p.SubnetPrefixV6},
		lapseAfter: reservationTime(p),
	}
	st := store.Of(cfg.Store)
	g.space = st.Failover(cfg.Name, store.Bounds{MaxKeys: cfg.MaxKeys, KeepLive: p.RefuseWhenFull}, p.OnOutage == OutageLocal)
	st.Announce("guard "+cfg.Name, store.Terms{Settings: guardDigest(&cfg), Secrets: g.ring.Marks()})
	g.shape = int64(p.IPPrefixV6<<16 | p.SubnetPrefixV4<<8 | p.SubnetPrefixV6)
	for _, r := range p.Rules {
		g.lanes |= r.laneSet()
		g.countsByUser = g.countsByUser || r.By != ByIP && r.By != BySubnet && r.laneSet()&inStranger != 0
		g.shape += int64(r.id()) * (int64(r.laneSet())<<1 | flag(r.DryRun))
	}
	g.decisions.New = func() any { return newDecision(g) }
	return g
}

// SetPolicy replaces the policy while the guard is in use. A rule keeps its
// counts and locks if it keeps its name, its kind, what it counts by (with the
// prefix lengths) and whether all its lanes are trusted. After an error,
// which is a *[ConfigError], nothing has changed.
func (guard *Guard) SetPolicy(policy *Policy) error {
	if policy == nil { // or a guard for codes would quietly get the rules for passwords
		return &ConfigError{"rules", "there is no policy", "pass one, such as DefaultPolicy()"}
	}
	guard.changing.Lock()
	defer guard.changing.Unlock()
	old := guard.live.Load()
	cfg := old.cfg
	cfg.Policy = withDefaults(policy)
	if err := cfg.validate(); err != nil {
		return err
	}
	guard.live.Store(newEngine(cfg, old.lasting))
	return nil
}

// Policy returns a copy of the guard's policy, with the defaults filled in.
func (guard *Guard) Policy() *Policy { return withDefaults(guard.live.Load().cfg.Policy) }

// LapseAfter is how long an attempt may stay unsettled before its reservation
// lapses: the policy's shortest window, but between 5 and 60 seconds.
func (guard *Guard) LapseAfter() time.Duration { return guard.live.Load().lapseAfter }

// Close ends detection, and closes the guard's own store. One given in [Config.Store] stays open.
func (guard *Guard) Close() error {
	g := guard.live.Load()
	g.watch.close()
	if !g.ownsStore {
		return nil
	}
	return g.cfg.Store.Close()
}

func (g *engine) waiters(lane laneSet) *waitlist.List[store.Key] {
	if lane&inTrusted != 0 {
		return g.trustedWaiters
	}
	return g.otherWaiters
}
