package config

import (
	"cmp"
	"slices"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/challenge"
	"github.com/slowdoor/slowdoor/internal/gate"
)

// This file reads what strangers have to do beyond giving a password: the settings
// signals, challenge and confirm, and each login's step_up.

// stepUpSettings are a site's, which its guards can replace.
type stepUpSettings struct {
	// A challenge that the settings name is offered to every client. The default one is
	// only for those that step up. Both are nil under challenge: off.
	named, orDefault slowdoor.Challenger

	signals, confirm *node
	mail             *Mail
}

func (r *reader) stepUpSettings(d *draft) stepUpSettings {
	n := d.setting("challenge")
	s := stepUpSettings{
		named: r.challenger(n, d.PublicURL), signals: d.setting("signals"), confirm: d.setting("confirm"),
		mail: d.Notices.Mail,
	}
	if s.orDefault = s.named; n == nil {
		s.orDefault = challenge.ProofOfWork{}
	}
	r.signals(s.signals, s.orDefault) // for its errors, in case every guard has its own
	return s
}

// stepUp fills in a guard's signals, challenge and confirmation, and returns what
// more it asks of the clients that step up.
func (r *reader) stepUp(guard *node, shared stepUpSettings, cfg *slowdoor.Config) gate.StepUp {
	signals := cmp.Or(guard.get("signals"), shared.signals)
	cfg.Signals, cfg.Challenger = r.signals(signals, shared.orDefault), shared.named
	if cfg.Signals != nil && len(cfg.Signals.Challenge) > 0 {
		cfg.Challenger = shared.orDefault
	}
	cfg.Confirm = r.confirm(guard.get("confirm"), shared, cfg)

	onlyReports := signals.get(string(slowdoor.EventStuffingDetected)) != nil && !slices.Contains(cfg.Signals.Challenge, slowdoor.EventStuffingDetected)
	return gate.StepUp{
		Challenger: shared.orDefault, IsDefault: cfg.Challenger == nil,
		InWaves: shared.orDefault != nil && cfg.Signals != nil && !onlyReports,
	}
}

// signals reads off, or what each signal does.
func (r *reader) signals(n *node, challenger slowdoor.Challenger) *slowdoor.Signals {
	if n != nil && isOff(n) {
		return nil
	}
	s, known := &slowdoor.Signals{}, fields{}
	for _, kind := range []slowdoor.EventKind{slowdoor.EventSprayDetected, slowdoor.EventAccountAttacked, slowdoor.EventStuffingDetected, slowdoor.EventSuspiciousSuccess} {
		known[string(kind)] = func(n *node) {
			if !r.is("challenge", "report")(n) {
				return
			}
			if s.Challenge = append(s.Challenge, kind); challenger == nil {
				r.fail(n, "remove challenge: off", "there is no challenge to set")
			}
		}
	}
	r.section(n, known)
	return s
}

// confirm reads a guard's own setting, or else applies the top level's if the guard can follow it.
func (r *reader) confirm(own *node, shared stepUpSettings, cfg *slowdoor.Config) slowdoor.Confirm {
	n, when := cmp.Or(own, shared.confirm), slowdoor.ConfirmWaves
	knowsOwners := shared.mail != nil && shared.mail.KnowsOwners()
	switch {
	case n == nil && !knowsOwners, n != nil && isOff(n):
		return slowdoor.ConfirmOff
	case n == nil:
	case shared.mail == nil:
		r.fail(n, "set notices.mail", "needs mail")
	default:
		when = slowdoor.Confirm(r.oneOf("waves", "always", "off")(n))
	}
	canFollow := hasLane(cfg.Policy, slowdoor.LaneDevice) && (cfg.Signals != nil || when == slowdoor.ConfirmAlways)
	if mustFollow := own != nil || n != nil && cfg.Name == gate.DefaultGuard; !canFollow && !mustFollow {
		return slowdoor.ConfirmOff
	}
	return when
}

// unknownOwners warns of a proxy that is to confirm logins, and cannot find out where to send the mail.
func unknownOwners(d *draft) []string {
	confirms := func(l gate.Login) bool { return l.StepUp != nil && d.Guards[l.Guard].Confirm != slowdoor.ConfirmOff }
	if mail := d.Notices.Mail; mail == nil || mail.KnowsOwners() || !slices.ContainsFunc(d.Logins, confirms) {
		return nil
	}
	return []string{"confirm is set for " + d.Title() + ", where a password is enough unless the API has been told the account's address; " +
		"set identify with an email, or users_file or users_url under notices.mail"}
}

func hasLane(p *slowdoor.Policy, lane slowdoor.Lane) bool {
	return slices.ContainsFunc(p.Rules, func(rule slowdoor.Rule) bool { return slices.Contains(rule.Lanes, lane) })
}

// stepsUp reads a login's step_up. By default a door with a name steps up if its clients have
// a way through. Those are browsers, and programs whose user can make their address
// known by logging in once in a browser.
func (r *reader) stepsUp(n *node, login *gate.Login, all []gate.Login, guard slowdoor.Config) bool {
	isBrowsers := func(other gate.Login) bool {
		return other.Guard == login.Guard && other.IsForBrowsers() && other.Fields.NamesUser()
	}
	switch {
	case n != nil:
		return r.boolean(n)
	case !login.Fields.NamesUser() || guard.Policy == nil:
		return false
	}
	return login.IsForBrowsers() || hasLane(guard.Policy, slowdoor.LaneKnown) && slices.ContainsFunc(all, isBrowsers)
}
