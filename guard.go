package slowdoor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"slices"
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

	// Users names the set of users that this guard is for, where one store serves
	// several apps. Guards with the same Name and different Users share what counts by
	// address alone, and the room that MaxKeys gives. Their users, trust, tokens and
	// signals are their own. The default is the set with no name.
	Users string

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
	// default is 1,000,000. Under the default policy, a first failure by a new
	// name from a new subnet takes seven entries.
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

	// Confirm says when [Attempt.NeedsConfirmation] is true. The default is never.
	Confirm Confirm

	// Signals, if set, turns detection on. Close the guard to end it.
	Signals *Signals

	// DryRun admits every attempt at once, and reports in events which ones
	// would have been refused. Their failures are not counted. Every success
	// earns trust. [ReasonBusy] then means that the attempt would have waited.
	// Signals are reported, but not whom they would challenge.
	DryRun bool

	// Disabled admits every attempt and stores nothing.
	Disabled bool

	// OnEvent receives what the guard does. It is called by the goroutine that
	// caused the event, with no lock held, so it should be quick. The default
	// is [LogWarnings].
	OnEvent func(Event)
}

const (
	defaultMaxKeys = 1_000_000
	defaultMaxWait = 5 * time.Second
	longestWait    = time.Minute
)

// Validate returns the *[ConfigError] that [New] would return for these
// settings, or nil. It builds nothing and does not touch the store.
func (c Config) Validate() error {
	c = c.withDefaults()
	for _, secret := range c.Secrets {
		if len(secret) < keyring.MinSecretLength {
			return &ConfigError{"secret", "is shorter than 32 characters", "make one with: openssl rand -hex 32"}
		}
	}
	if err := checkName("users", c.Users); err != nil && c.Users != "" {
		return err
	}
	if c.MaxWait > longestWait {
		return &ConfigError{"max_wait", "is longer than a minute", "clients give up sooner; 5s is the default"}
	}
	if err := cmp.Or(checkName("name", c.Name), c.validateSignals(), c.Policy.OnOutage.validate(), c.Policy.validate(), c.validateConfirm()); err != nil {
		return err
	}
	if need := c.Policy.keysPerAttempt(); c.MaxKeys < need {
		return &ConfigError{"max_keys", fmt.Sprintf("%d has no room for even one attempt", c.MaxKeys),
			fmt.Sprintf("one attempt can need %d keys; the default is %d", need, defaultMaxKeys)}
	}
	return c.validateChallenger()
}

func (c Config) withDefaults() Config {
	c.Name = cmp.Or(c.Name, "login")
	c.MaxKeys = cmp.Or(c.MaxKeys, defaultMaxKeys)
	c.MaxWait = cmp.Or(c.MaxWait, defaultMaxWait)
	c.Policy = withDefaults(c.Policy)
	if c.Signals != nil { // a copy, like the policy
		c.Signals = &Signals{Challenge: slices.Clone(c.Signals.Challenge), Manual: c.Signals.Manual}
	}
	return c
}

// scope names what belongs to this guard and its users alone.
func (c Config) scope() string {
	if c.Users == "" {
		return c.Name
	}
	return c.Name + "@" + c.Users
}

// A Guard counts failed attempts and refuses further ones. It is safe for
// concurrent use.
type Guard struct {
	live     atomic.Pointer[engine]
	changing sync.Mutex // held while live is replaced, and guards extensions

	// The rest does not depend on the settings, and so outlives an Update.
	ring       *keyring.Ring
	ownsStore  bool
	extensions []*Extension

	// Two lists, so that strangers cannot fill the one that trusted clients wait in.
	trustedWaiters, otherWaiters waitlist.List[store.Key]

	proxyCheck proxyCheck
	detection  detection
	verifying  verifications

	lastFull, lastChallengeError oncePerMinute
}

// An engine is a guard under one Config. It never changes: Update makes a new
// one, and calls that are under way finish on the one that they started with.
type engine struct {
	*Guard
	given            Config // with the defaults filled in, and no secrets
	cfg              Config // the same, and with the extensions
	rules            []compiledRule
	lanes            laneSet // the lanes that have rules
	countsByUser     bool    // some rule for strangers counts by more than the address
	boundsChallenges bool
	ipMask           ident.Mask
	subnetMask       ident.Mask
	lapseAfter       time.Duration
	keyLayout        int64
	usersMask        [16]byte // see hashName
	space            *store.Failover
	signals          signalSettings
	decisions        sync.Pool
}

// New returns a guard, or a *[ConfigError].
func New(cfg Config) (*Guard, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	secrets := cfg.Secrets
	if len(secrets) == 0 {
		secrets = []string{rand.Text() + rand.Text()}
	}
	guard := &Guard{
		ring:      keyring.New(secrets, cfg.withDefaults().scope()),
		ownsStore: cfg.Store == nil,
		verifying: verifications{by: map[ident.AddressKey]int{}},
	}
	if guard.ownsStore {
		cfg.Store = NewMemoryStore(MemoryConfig{})
	}
	guard.apply(cfg)
	if _, inMemory := store.Of(cfg.Store).Backend.(*memory.Store); !inMemory && len(cfg.Secrets) == 0 {
		guard.emit(context.Background(), Event{Kind: EventWarning, Message: "the store outlives the process, but device tokens will not; set Secrets"})
	}
	return guard, nil
}

// apply puts a valid config into force.
func (guard *Guard) apply(cfg Config) {
	cfg = cfg.withDefaults()
	cfg.Secrets = nil // only the key ring keeps them
	p, st := cfg.Policy, store.Of(cfg.Store)
	g := &engine{
		Guard:            guard,
		given:            cfg,
		cfg:              cfg.extended(guard.extensions),
		rules:            compile(p, cfg.DryRun, cfg.Users),
		usersMask:        usersMask(cfg.Users),
		ipMask:           ident.Mask{V4: 32, V6: p.IPPrefixV6},
		subnetMask:       ident.Mask{V4: p.SubnetPrefixV4, V6: p.SubnetPrefixV6},
		lapseAfter:       p.lapseAfter(),
		boundsChallenges: p.boundsChallenges(),
		keyLayout:        p.keyLayout(),
		signals:          guard.detection.configure(&cfg),
	}
	for _, r := range p.Rules {
		g.lanes |= r.laneSet()
		g.countsByUser = g.countsByUser || r.By != ByIP && r.By != BySubnet && r.laneSet()&inStranger != 0
	}
	g.space = st.Failover(cfg.Name, store.Bounds{MaxKeys: cfg.MaxKeys, KeepLive: p.RefuseWhenFull}, p.OnOutage == OutageLocal)
	g.space.MergeWith(cfg.Users, g.merge)
	g.space.Index(cfg.Users, storeRules(g.rules, anyRule))
	guard.live.Store(g)

	st.Announce("guard "+cfg.scope(), store.Terms{Settings: guardDigest(&cfg), Secrets: guard.ring.Checksums()})
	guard.scheduleDetection() // the store may have signals from before
}

// Update replaces all settings but Name, Users, Store and Secrets while the guard is in
// use. As in [New], one that is left out gets its default, and so does Policy.
// After an error, which is a *[ConfigError], nothing has changed.
//
// A rule keeps its counts and locks if it keeps its name, its kind, what it
// counts by (with the prefix lengths) and whether all its lanes are trusted.
// Signals stay active, and keep what they have counted. Attempts that are
// waiting or in flight finish under the rules that they began with, and their
// events go to the new OnEvent.
func (guard *Guard) Update(cfg Config) error {
	return guard.change(func(c *Config) {
		cfg.Name, cfg.Users, cfg.Store, cfg.Secrets = c.Name, c.Users, c.Store, nil
		*c = cfg
	})
}

// SetPolicy is [Guard.Update] for the policy alone.
func (guard *Guard) SetPolicy(policy *Policy) error {
	if policy == nil { // or a guard for codes would quietly get the rules for passwords
		return &ConfigError{"rules", "there is no policy", "pass one, such as DefaultPolicy()"}
	}
	return guard.change(func(c *Config) { c.Policy = policy })
}

func (guard *Guard) change(edit func(*Config)) error {
	guard.changing.Lock()
	defer guard.changing.Unlock()
	cfg := guard.live.Load().given
	edit(&cfg)
	if err := cfg.Validate(); err != nil {
		return err
	}
	guard.apply(cfg)
	return nil
}

// Policy returns a copy of the guard's policy, with the defaults filled in.
func (guard *Guard) Policy() *Policy { return withDefaults(guard.live.Load().cfg.Policy) }

// LapseAfter is how long an attempt may stay unsettled before its reservation
// lapses: the policy's shortest window, but between 5 and 60 seconds.
func (guard *Guard) LapseAfter() time.Duration { return guard.live.Load().lapseAfter }

// Close ends detection, and closes the guard's own store. One given in [Config.Store]
// stays open. Close may be called from OnEvent, so it does not wait for events that
// are being sent.
func (guard *Guard) Close() error {
	guard.stopDetection()
	if !guard.ownsStore {
		return nil
	}
	return guard.live.Load().cfg.Store.Close()
}

// allowsDespite reports whether err is an outage in which attempts pass uncounted.
func (g *engine) allowsDespite(err error) bool {
	return g.cfg.Policy.OnOutage == OutageAllow && errors.Is(err, ErrUnavailable) && !errors.Is(err, errContended)
}
