package slowdoor

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/trust"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// A Login is what a client presents. Every field is optional, and rules that
// count by something missing are skipped.
type Login struct {
	// User is the name as the client gave it, whether or not it exists. If an
	// account has several names, pass one id for all, or each has its own budget.
	// A name or a realm of over 1 KiB is [ErrIncomplete].
	User string

	// OddName says that User has characters which the app might strip, so that it
	// could be any account's name in disguise. Among strangers, all such names also
	// share one further budget. Leave it unset if User is the account's own name or id.
	OddName bool

	// Realm keeps the users of several tenants apart. As with names, spellings such as
	// acme and ACME share their budgets, and trust belongs to the exact one.
	Realm string

	// Site says where the login was made, for a guard that several apps share. The
	// guard only hands it back, in [Event.Site].
	Site string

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

	// Challenger, if set, replaces [Config.Challenger] for this attempt, and
	// ChallengeWaves adds [EventStuffingDetected] to [Signals.Challenge]. They are for
	// a guard of whose clients only some can solve a challenge.
	Challenger     Challenger
	ChallengeWaves bool

	// Email is the account's own address, if it has one. The guard only hands it
	// back, in [Event.Email]. Never pass what the client has typed.
	Email string

	// MaxWait, if not zero, replaces [Config.MaxWait] for this attempt.
	MaxWait time.Duration
}

// A client is a Login reduced to what decisions need. It holds no secret.
type client struct {
	realm, name string // as given, but clipped
	email, site string
	ip          netip.Addr
	allowListed bool
	oddName     bool
	looksSecret bool // the name does; see hidden.go

	// Hashes of the realm and the name, or zero without a user. Strangers' failures
	// count under the folded name, and trust belongs to the exact one: see
	// [ident.Names]. They are not keyed, so that rotating the secret resets no budget.
	folded, exact [16]byte
	// The same two names in readable form, for the admin list.
	foldedLabel, exactLabel string

	fingerprint uint32      // of the secret, for this user; read it through decision.secretFingerprint
	token       trust.Token // signed for this user, but perhaps expired or revoked
	otherTokens string      // the rest of the device cookie

	// By these, detection recognises one secret or one device under many names.
	secretHash, deviceHash [16]byte
}

func (c *client) hasUser() bool { return c.name != "" }

func (g *engine) names() ident.Names {
	return ident.Names{Exact: g.cfg.ExactNames, IgnoreCase: g.cfg.IgnoreCase}
}

var errLongName = fmt.Errorf("%w: a name or a realm of over 1 KiB counts as none", ErrIncomplete)

// checkLength comes before any work on a login's name.
func (g *engine) checkLength(login *Login) error {
	if max(len(login.User), len(login.Realm)) > ident.LongestName && !g.cfg.Disabled {
		return errLongName
	}
	return nil
}

// identify fills in an empty client, and the parts of its keys.
func (g *engine) identify(c *client, parts *keyParts, login *Login) {
	c.realm, c.name = ident.ClipName(login.Realm), ident.ClipName(login.User)
	c.email, c.site, c.ip = ident.ClipName(login.Email), ident.ClipName(login.Site), ident.PlainIP(login.IP)
	c.allowListed = g.isAllowListed(c.ip)
	if g.signals.detector != nil {
		g.hashForDetection(c, login)
	}
	if c.hasUser() {
		names := g.names()
		exact := names.Account(login.User)
		c.exact, c.exactLabel = g.hashName(login.Realm, exact), label(login.Realm, exact)
		c.folded, c.foldedLabel = c.exact, c.exactLabel
		if realm, folded := ident.CountedRealm(login.Realm), names.Counted(exact); folded != exact || realm != login.Realm {
			// The label keeps the realm's spelling, by which an administrator finds the account.
			c.folded, c.foldedLabel = g.hashName(realm, folded), label(login.Realm, folded)
		}
		c.oddName, c.looksSecret = login.OddName, ident.LooksSecret(c.name)
		if g.lanes&inDevice != 0 && login.Device != "" {
			c.token, c.otherTokens = trust.ReadCookie(g.ring, login.Device, c.exact)
		}
	}
	g.fillParts(parts, c)
}

// takeSecret keeps a login's secret for [decision.secretFingerprint], if repeats are forgiven.
func (d *decision) takeSecret(login *Login) {
	if d.g.cfg.Policy.ForgiveRepeats {
		d.secret = login.Secret
	}
}

// secretFingerprint works the fingerprint out when it is first needed. Most refusals need none.
func (d *decision) secretFingerprint() uint32 {
	if d.secret != "" {
		mac := d.g.ring.Sign(keyring.Fingerprint, d.exact[:], d.secret)
		d.fingerprint, d.secret = max(1, binary.BigEndian.Uint32(mac[:])), ""
	}
	return d.fingerprint
}

// oddNames stands for the user in the entries that all odd names share. No name
// folds to it, since it has a space.
const oddNames = "(odd names)"

// hashName returns what stands for a user in keys. The mask keeps the guard's set of
// users apart from every other, in a way that no choice of realm or name can undo.
func (g *engine) hashName(realm, name string) (hash [16]byte) {
	sum := sha256.Sum256(append(wire.AppendBytes(make([]byte, 0, 128), realm), name...))
	subtle.XORBytes(hash[:], sum[:16], g.usersMask[:])
	return hash
}

// hashCounted returns what stands for a user in the keys that all spellings share.
func (g *engine) hashCounted(realm, name string) [16]byte {
	return g.hashName(ident.CountedRealm(realm), g.names().Counted(name))
}

// hashOddNames returns what stands for all the odd names of a realm.
func (g *engine) hashOddNames(realm string) [16]byte {
	return g.hashName(ident.CountedRealm(realm), oddNames)
}

func usersMask(users string) [16]byte {
	if users == "" {
		return [16]byte{}
	}
	sum := sha256.Sum256([]byte(users))
	return [16]byte(sum[16:])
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
	return g.isAllowListed(login.IP)
}

func (g *engine) isAllowListed(ip netip.Addr) bool {
	return g.cfg.Allow != nil && ip.IsValid() && g.cfg.Allow(ident.PlainIP(ip))
}

// blockedFor returns how much longer a login is shut out, if it is.
func (g *engine) blockedFor(login *Login) time.Duration {
	if g.cfg.Block == nil || g.cfg.Disabled {
		return 0
	}
	plain := *login
	plain.IP = ident.PlainIP(login.IP)
	return g.cfg.Block(plain)
}

// A part is one of the things about a client that keys are made of.
type part uint8

const (
	noPart part = iota
	foldedName
	exactName
	countedAddress
	trustedAddress
	subnetAddress
	deviceID
	partCount
)

// keyParts holds a client's parts.
type keyParts [partCount][16]byte

// partsByKey has all that rules can count by, and which parts of a client then go
// into the two halves of a key. A rule with only trusted lanes uses the exact name
// and address, so that a look-alike cannot spend the owner's budget.
// A new [By] also needs a way to be shown, in identifier in admin.go.
var partsByKey = map[By]struct{ untrusted, trusted keyHalves }{
	ByUser:   {keyHalves{foldedName, noPart}, keyHalves{exactName, noPart}},
	ByIP:     {keyHalves{noPart, countedAddress}, keyHalves{noPart, trustedAddress}},
	ByUserIP: {keyHalves{foldedName, countedAddress}, keyHalves{exactName, trustedAddress}},
	BySubnet: {keyHalves{noPart, subnetAddress}, keyHalves{noPart, subnetAddress}},
	ByDevice: {trusted: keyHalves{exactName, deviceID}},
}

type keyHalves struct{ user, addr part }

func (g *engine) fillParts(p *keyParts, c *client) {
	p[foldedName], p[exactName], p[deviceID] = c.folded, c.exact, c.token.ID
	p[countedAddress], p[trustedAddress], p[subnetAddress] = g.ipMask.Counted(c.ip), g.ipMask.Trusted(c.ip), g.subnetMask.Counted(c.ip)
}

// setKey makes key the one under which the rule counts a client.
func (r *compiledRule) setKey(key *store.Key, p *keyParts) {
	*key = r.emptyKey
	key.User, key.Addr = p[r.user], p[r.addr]
}

func (r *compiledRule) key(p *keyParts) (key store.Key) {
	r.setKey(&key, p)
	return key
}

// address returns the address in one of the rule's keys, if there is one.
func (r *compiledRule) address(key store.Key) netip.Addr {
	if !r.byAddress() || key.Addr == ident.UnknownAddress {
		return netip.Addr{}
	}
	return netip.AddrFrom16(key.Addr).Unmap()
}

// canCount reports whether the client has what a rule counts by.
func (d *decision) canCount(r *compiledRule) bool {
	switch c, g := &d.client, d.g; {
	case r.role == roleRepeat:
		return d.secret != "" || c.fingerprint != 0
	case r.byUser():
		return c.hasUser()
	default:
		return c.ip.IsValid() && !c.allowListed || !c.ip.IsValid() && g.cfg.Policy.ShareUnknownIP
	}
}

// label returns the name that the admin list shows for one of the rule's entries.
func (r *compiledRule) label(c *client) string {
	switch {
	case !r.byUser():
		return ""
	case r.trusted():
		return c.exactLabel
	default:
		return c.foldedLabel
	}
}

// spelling tells apart the exact names that share one of the rule's entries,
// so that a look-alike's success cannot clear the failures made on another.
func (r *compiledRule) spelling(c *client) uint64 {
	if !r.clearedBySuccess || !r.byUser() {
		return 0
	}
	return binary.BigEndian.Uint64(c.exact[:])
}

// A proxyCheck notices when nine logins in ten, for many users, come from one
// private address or have none. That is what a proxy looks like when nobody
// has configured it, and it makes all clients share one address's budget.
type proxyCheck struct {
	warned   atomic.Bool
	suspects atomic.Bool // while it is unset, a public address has nothing to add

	mu           sync.Mutex
	ip           netip.Addr // the address under suspicion
	hits, misses int        // logins from it, and from elsewhere
	users        [][16]byte // those seen at it
}

func (d *decision) warnOfProxy() {
	if !d.hasUser() || !d.g.proxyCheck.add(&d.client) {
		return
	}
	message := "nearly all logins have no address, so only rules that count by user protect them; pass the client's address"
	if d.ip.IsValid() {
		message = fmt.Sprintf("nearly all logins come from %v, so all clients share one address's budget; "+
			"if that is a proxy, have it send X-Forwarded-For and add it to trusted_proxies", d.ip)
	}
	d.report(Event{Kind: EventWarning, IP: d.ip, Message: message})
}

// add reports true once, for the login that brings the address to 20 users.
func (p *proxyCheck) add(c *client) bool {
	const manyUsers = 20
	local := !c.ip.IsValid() || ident.IsLocal(c.ip)
	// A sample is enough, so no decision ever waits here.
	if p.warned.Load() || !local && !p.suspects.Load() || !p.mu.TryLock() {
		return false
	}
	defer p.mu.Unlock()

	if c.ip != p.ip || !local {
		if p.misses++; p.misses*9 <= p.hits {
			return false
		}
		p.ip, p.hits, p.misses, p.users = c.ip, 0, 0, p.users[:0]
		if !local {
			p.suspects.Store(false)
			return false
		}
	}
	p.suspects.Store(true)
	p.hits++
	if !slices.Contains(p.users, c.folded) {
		p.users = append(p.users, c.folded)
	}
	return len(p.users) >= manyUsers && !p.warned.Swap(true)
}
