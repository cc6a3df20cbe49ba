package slowdoor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/detect"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/trust"
)

// Trust treats a client as if it had logged in as login.User: its address
// becomes known, and the result's Device is its token. Use it when the user has
// proved themselves in another way, such as by a password reset. It clears no
// counter. It does nothing under a policy with no trusted lanes, or for a fifth new
// spelling of one name in a day, and the result is then not Settled.
func (guard *Guard) Trust(ctx context.Context, login Login) (Result, error) {
	return guard.TrustAs(ctx, login, Identity{})
}

// TrustAs is [Guard.Trust], and also learns whose account it is, as [Attempt.SucceedAs] does.
func (guard *Guard) TrustAs(ctx context.Context, login Login, who Identity) (Result, error) {
	g := guard.live.Load()
	if login.User == "" {
		return Result{}, errTrustWithoutUser
	}
	if err := g.checkLength(&login); err != nil || g.cfg.Disabled {
		return Result{}, err
	}
	d := g.newDecision(ctx)
	defer d.close()
	g.identify(&d.client, &d.parts, &login)
	d.useAccountsToken(ctx)
	d.identity, d.said = who, g.ownerOf(&who)
	result, err := d.linkAndTrust(ctx)
	switch {
	case result.Settled:
		d.report(d.event(EventTrusted))
	case err == nil && !result.Blocked && g.signals.detector != nil:
		// The client has earned nothing, but the signals must still take its failures for typos.
		if err := d.readTime(ctx); err == nil {
			d.observeOutcome(detect.Proved)
		}
	}
	return result, err
}

// readTime asks the store for the time, unless a step has told it.
func (d *decision) readTime(ctx context.Context) error {
	if d.now != 0 {
		return nil
	}
	d.removeCells()
	d.addProfile() // a step needs some cell
	return d.update(ctx, func(*decision) {})
}

var errTrustWithoutUser = fmt.Errorf("trust belongs to a user: %w", ErrIncomplete)

// linkAndTrust first learns the account, since that may show that the client is to earn nothing.
func (d *decision) linkAndTrust(ctx context.Context) (Result, error) {
	g := d.g
	if typed := d.typedName(); d.identity.namesAccount() && typed != "" {
		names, err := d.link(ctx)
		if err != nil {
			return Result{}, err
		}
		// The account's own name counts even if it has not become one of its names here.
		if wait := d.blockOn(append(slices.Clip(names), cmp.Or(d.said.Name, typed))); wait > 0 {
			refusal := &RefusedError{Reason: ReasonBlocked, RetryAfter: wholeSeconds(wait.Milliseconds())}
			d.reportRefusal(refusal, false)
			return Result{Blocked: true, RetryAfter: refusal.RetryAfter}, nil
		}
		// Trust under a name that is not the account's would be out of Forget's reach. And an
		// attempt that began before Forget may have used the old password.
		if names == nil || d.lane != 0 && d.deadline-g.lapseAfter.Milliseconds() < d.profile.Forgotten {
			return Result{}, nil
		}
		if !slices.ContainsFunc(names, func(name string) bool { return g.hashName(d.realm, name) == d.exact }) {
			d.exact, d.token = g.hashName(d.realm, typed), trust.Token{} // the token was that of the name's former account
		}
	}
	d.removeCells()
	if d.addTrust(); d.accountCell == nil {
		return Result{}, nil
	}
	err := d.update(ctx, func(d *decision) {
		if d.result.Settled = d.countSpelling(); d.result.Settled {
			d.earnTrust()
		}
	})
	if err != nil || !d.result.Settled {
		return Result{}, err
	}
	d.shareTrust(ctx)
	return Result{Settled: true, Device: d.deviceCookie()}, nil
}

// addTrust adds the cells of a step that earns trust, if the guard keeps any.
func (d *decision) addTrust() {
	if d.addAccount(); d.accountCell != nil {
		d.addProfile()
		d.addSpellings()
	}
}

// earnTrust makes the client's address known and gives it a token. Call shareTrust
// after the step.
func (d *decision) earnTrust() {
	if d.g.lanes&inKnown != 0 && d.ip.IsValid() {
		d.replaced = d.account.Learn(d.parts[trustedAddress], d.now)
	}
	if d.g.lanes&inDevice != 0 && !d.identity.NoDevice {
		d.issued = d.account.Issue(d.token, randomID(), d.now)
	}
	d.saveTrust()
}

// saveTrust encodes the account record, and the profile with the device that has been issued a token.
func (d *decision) saveTrust() {
	if d.issued.Issued != 0 {
		d.profile.Note(d.issued, ident.Clip(d.identity.DeviceName, maxLabel), d.ip)
	}
	d.isFirstToday = d.profile.Used/day.Milliseconds() != d.now/day.Milliseconds()
	d.profile.Used = d.now

	weight := recordWeight(d.isPlainName(), &d.profile)
	d.accountBuf, d.profileBuf = d.account.Append(d.accountBuf[:0]), d.profile.Append(d.profileBuf[:0])
	*d.accountCell = accountCell(d.accountCell.Key, &d.account, d.accountBuf, weight)
	*d.profileCell = profileCell(d.profileCell.Key, &d.profile, d.profileBuf, weight)
}

// shareTrust does what follows a step that has earned trust. The login has succeeded even
// if this fails, and the next one catches up.
func (d *decision) shareTrust(ctx context.Context) {
	if d.replaced != (trust.Known{}) {
		d.g.dropAddresses(ctx, d.exact, d.replaced)
	}
	if typed := d.typedName(); d.isFirstToday && typed != "" {
		d.g.noteSpelling(ctx, d.realm, typed)
	}
	if d.identity.namesAccount() || len(d.profile.Owner.Names) > 1 {
		_, _ = d.link(ctx)
	}
}

// deviceCookie signs the token that the last step issued, if it issued one.
func (d *decision) deviceCookie() string {
	if d.issued.Issued == 0 {
		return ""
	}
	// One token serves all the account's names. A revoked one for another would hide it.
	for i := 0; i < len(d.profile.Owner.Names) && d.otherTokens != ""; i++ {
		_, d.otherTokens = d.tokenOf(d.profile.Owner.Names[i])
	}
	return trust.WriteCookie(d.g.ring, d.issued, d.exact, d.otherTokens)
}

// tokenOf finds a name's token among the client's other ones.
func (d *decision) tokenOf(name string) (_ trust.Token, others string) {
	return trust.ReadCookie(d.g.ring, strings.TrimPrefix(d.otherTokens, "."), d.g.hashName(d.realm, name))
}
