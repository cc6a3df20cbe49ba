package slowdoor

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/store"
)

// A Challenger is a test that costs a guesser something for each attempt, such
// as a proof of work or a CAPTCHA. Package challenge has them.
type Challenger interface {
	// Describe returns what a client needs to know, but for the ID.
	Describe() Challenge

	// Verify reports whether an answer solves its challenge. An error means that
	// it could not tell. The guard sees to it that an ID is genuine, is for this
	// user, has not expired, and is used once.
	Verify(context.Context, ChallengeAnswer) (bool, error)
}

// A ChallengeAnswer is what a client offers for the [Challenge] with an ID.
type ChallengeAnswer struct {
	ID, Text string
	IP       netip.Addr
}

// A Challenge is a way past a refusal, for one attempt at one name, within ten
// minutes. The ID, a dot and the answer make a [Login.ChallengePass].
type Challenge struct {
	ID       string `json:"id"`
	Provider string `json:"provider"` // pow, turnstile, hcaptcha or recaptcha

	// For pow: SHA-256 of the whole pass has to start with this many zero bits.
	Difficulty int `json:"difficulty,omitempty"`
	// For a CAPTCHA: the widget's key. The answer is the widget's response.
	SiteKey string `json:"site_key,omitempty"`
}

const (
	challengeLife = 10 * time.Minute

	// signalWait is the wait for a client that cannot solve a signal's challenge.
	signalWait = time.Minute
)

func (c *Config) validateChallenger() error {
	if c.Challenger == nil {
		return nil
	}
	const maxDifficulty = 28 // a quarter of an hour
	if bits := c.Challenger.Describe().Difficulty; bits < 0 || bits > maxDifficulty {
		return &ConfigError{"difficulty", fmt.Sprintf("is %d", bits), fmt.Sprintf("set 1 to %d bits, each of which doubles the work", maxDifficulty)}
	}
	if c.Policy.boundsChallenges() {
		return nil
	}
	return &ConfigError{"rules", "no rule by user limits the challenged lane, so a challenge would lift the ceiling", "keep user_challenged, or remove the challenge"}
}

// boundsChallenges reports whether the challenged lane has a ceiling, if strangers have one.
func (p *Policy) boundsChallenges() bool {
	_, forStrangers := p.Ceiling(LaneStranger)
	_, forSolvers := p.Ceiling(LaneChallenged)
	return forSolvers || !forStrangers
}

// challengerFor returns nil if a login is offered no challenge.
func (g *engine) challengerFor(login *Login) Challenger {
	switch {
	case g.cfg.DryRun:
		return nil
	case login.Challenger != nil:
		return login.Challenger
	}
	return g.cfg.Challenger
}

// challengeRefusal names a rule only if its lock is in the way. One that is merely
// busy would let the client in but for the signal.
func (d *decision) challengeRefusal() *RefusedError {
	refusal := RefusedError{RetryAfter: signalWait}
	if d.verdict.enforced.locked() {
		refusal = d.verdict.enforced.refusal(d.now)
	}
	refusal.Reason = ReasonChallenge
	if !d.checkOnly {
		refusal.Challenge = new(d.challenger.Describe())
		refusal.Challenge.ID = d.g.sealVoucher(keyring.ChallengeID, newVoucher(d.folded, d.now, challengeLife))
	}
	return &refusal
}

// acceptPass reports whether a pass is a solved challenge of this client's, and
// if so has the next step spend it.
func (d *decision) acceptPass(ctx context.Context, pass string) bool {
	id, answer, _ := strings.Cut(pass, ".")
	v, ok := d.g.openVoucher(keyring.ChallengeID, id)
	if !ok || v.user != d.folded || v.expires <= d.now {
		return false
	}
	if !d.g.verifying.enter(d.parts[countedAddress]) {
		return false
	}
	defer d.g.verifying.leave(d.parts[countedAddress])
	solved, err := d.challenger.Verify(ctx, ChallengeAnswer{ID: id, Text: answer, IP: d.ip})
	if err != nil && ctx.Err() == nil && d.g.lastChallengeError.allow(d.now) {
		d.report(Event{Kind: EventChallengeCheckFailed, Time: d.time(), Message: err.Error()})
	}
	if !solved || err != nil {
		return false
	}
	d.addVoucher(v, store.Ordinary)
	return true
}

// verifications bounds the calls of [Challenger.Verify] under way for each address.
// A wrong answer costs nothing, so one client could otherwise use up a provider's calls.
type verifications struct {
	mu sync.Mutex
	by map[ident.AddressKey]int
}

func (v *verifications) enter(key ident.AddressKey) bool {
	const most = 2
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.by[key] >= most && key != ident.UnknownAddress {
		return false
	}
	v.by[key]++
	return true
}

func (v *verifications) leave(key ident.AddressKey) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.by[key]--
	if v.by[key] == 0 {
		delete(v.by, key)
	}
}
