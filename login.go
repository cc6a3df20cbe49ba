package slowdoor

import (
	"crypto/sha256"
	"encoding/binary"
	"net/netip"
	"time"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/trust"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// A Login is what a client presents. Every field is optional, and rules that
// count by something missing are skipped.
type Login struct {
	// User is the name as the client gave it, whether or not it exists. If an
	// account has several names, pass one id for all, or each has its own budget.
	User string

	// Realm keeps the users of several tenants apart.
	Realm string

	// IP is the client's address. Package clientip finds it behind proxies.
	IP netip.Addr

	// Forwarded says that the request shows signs of a proxy, so that a
	// loopback address does not prove a local client.
	Forwarded bool

	// Secret is the password, or a keyed digest of it, so that the same wrong
	// one counts only once. It must cover all that is checked, such as both a
	// password and a code. Only a 32-bit keyed fingerprint is kept.
	Secret string

	// Device is the [Result.Device] that this client was last given.
	Device string

	// ChallengePass is a solved [Challenge]. It is read only if one is called for.
	ChallengePass string

	// Email is the account's own address, if it has one. The guard only hands it
	// back, in [Event.Email]. Never pass what the client has typed.
	Email string

	// MaxWait, if not zero, replaces [Config.MaxWait] for this attempt.
	MaxWait time.Duration
}

const (
	maxLabel      = 64
	maxRealmLabel = 24
)

// A client is a Login reduced to what decisions need. It holds no secret.
type client struct {
	realm, name string // as given, but clipped
	email       string
	ip          netip.Addr
	allowed     bool // the address is on the allow list

	// Hashes of the realm and the name; zero without a user. They are not
	// keyed, so that rotating the secret resets no budget.
	folded, exact [16]byte
	// The same two names in readable form.
	foldedLabel, exactLabel string

	print       uint32      // the secret's fingerprint, or zero
	token       trust.Token // signed for this user, but perhaps expired or revoked
	otherTokens string

	secretMark, deviceMark [16]byte // for detection
}

func (c *client) hasUser() bool { return c.name != "" }

// identify fills in an empty client.
func (g *engine) identify(c *client, login *Login) {
	c.realm, c.name = ident.ClipName(login.Realm), ident.ClipName(login.User)
	c.email, c.ip = ident.ClipName(login.Email), ident.PlainIP(login.IP)
	c.allowed = isListed(g.cfg.Allow, c.ip)
	if g.signals.detector != nil {
		g.mark(c, login)
	}
	if c.hasUser() {
		names := ident.Names{Exact: g.cfg.ExactNames, IgnoreCase: g.cfg.IgnoreCase}
		exact := names.Account(login.User)
		c.exact, c.exactLabel = hashName(login.Realm, exact), label(login.Realm, exact)
		c.folded, c.foldedLabel = c.exact, c.exactLabel
		if folded := names.Counted(exact); folded != exact {
			c.folded, c.foldedLabel = hashName(login.Realm, folded), label(login.Realm, folded)
		}
		if g.lanes&inDevice != 0 {
			c.token, c.otherTokens = trust.ReadCookie(g.ring, login.Device, c.exact)
		}
	}
	if g.cfg.Policy.ForgiveRepeats && login.Secret != "" {
		mac := g.ring.Sign(keyring.Fingerprint, c.exact[:], login.Secret)
		c.print = max(1, binary.BigEndian.Uint32(mac[:]))
	}
}

func hashName(realm, name string) [16]byte {
	sum := sha256.Sum256(append(wire.AppendBytes(make([]byte, 0, 128), realm), name...))
	return [16]byte(sum[:])
}

func label(realm, name string) string {
	if name = ident.Clip(name, maxLabel); realm == "" {
		return name
	}
	return ident.Clip(ident.Clip(realm, maxRealmLabel)+"/"+name, maxLabel)
}

// exempt reports whether an attempt passes uncounted.
func (g *engine) exempt(login *Login) bool {
	switch {
	case g.cfg.Disabled, g.cfg.Policy.ExemptLoopback && login.IP.IsLoopback() && !login.Forwarded:
		return true
	case login.User != "" && g.countsByUser:
		return false
	}
	// Only rules that count by address are left.
	return isListed(g.cfg.Allow, login.IP)
}

func isListed(list func(netip.Addr) bool, ip netip.Addr) bool {
	return list != nil && ip.IsValid() && list(ident.PlainIP(ip))
}

// blocked returns the refusal for a login that is shut out, or nil.
func (g *engine) blocked(login *Login) *RefusedError {
	if g.cfg.Block == nil || g.cfg.Disabled {
		return nil
	}
	plain := *login
	plain.IP = ident.PlainIP(login.IP)
	wait := g.cfg.Block(plain)
	if wait <= 0 {
		return nil
	}
	return &RefusedError{Reason: ReasonBlocked, RetryAfter: wholeSeconds(wait.Milliseconds())}
}
