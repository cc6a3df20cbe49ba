package store

import "github.com/slowdoor/slowdoor/internal/meter"

// A Charge is a request's cost to one key of one limit.
type Charge struct {
	Meter Meter
	Key   MeterKey
	Rule  *meter.Rule
	Cost  int64
	Mode  Mode
}

// A Mode is a set of ways in which a charge is not an ordinary one.
type Mode uint8

// The modes. Valkey's script knows them by these values.
const (
	Peek        Mode = 1 << iota // record nothing
	Dry                          // a dry run: if it refuses, the charges that are not dry are still recorded
	RefuseDelay                  // refuse the request if it would be delayed
	Replace                      // forget the key's history first; only a standby needs this
	KeepRule                     // with Peek: leave the key's history under the rule that it has
)

// Has reports whether a mode is in the set.
func (m Mode) Has(mode Mode) bool { return m&mode != 0 }

// An Outcome is a limit's answer to a charge. Spans are milliseconds.
type Outcome struct {
	meter.Verdict       // after the charge, if it was recorded
	Now           int64 // the store's time
	Cause         Cause // of a refusal
}

// A Cause is why a limit refuses.
type Cause uint8

// The causes.
const (
	Spent  Cause = iota // the key's budget is used up
	NoRoom              // the store has no room for a new key
	Outage              // the store is down
)

// Refusal is the outcome of a charge that is refused with no look at the key's budget.
func Refusal(cause Cause, now, wait int64) Outcome {
	return Outcome{Verdict: meter.Verdict{Wait: wait, Reset: wait}, Now: now, Cause: cause}
}

// Refusals collects the outcomes of one request's charges, to tell which of the
// charges are recorded: none if a limit refuses, and no dry one if a dry run does.
type Refusals struct{ any, enforced bool }

// Add takes in a charge's outcome.
func (r *Refusals) Add(mode Mode, outcome Outcome) {
	if outcome.Wait != 0 {
		r.any, r.enforced = true, r.enforced || !mode.Has(Dry)
	}
}

// Records reports whether a charge is to be recorded.
func (r Refusals) Records(mode Mode) bool {
	return !mode.Has(Peek) && !r.enforced && (!mode.Has(Dry) || !r.any)
}

// Only turns the result of [Backend.Take] for one charge into that of [Meter.Take].
func Only(outcomes []Outcome, err error) (Outcome, error) {
	if err != nil {
		return Outcome{}, err
	}
	return outcomes[0], nil
}

// Usage is what a store keeps for one key of a limit. The zero Usage is a new key's.
type Usage struct {
	Rule  meter.Packed // the one that State is meant for
	State meter.State

	// Changed says that the store has to keep the usage as it now is, or
	// remove the key if [Usage.Expires] is not in the future.
	Changed bool
}

// Expires returns when nothing will count against the key any more.
func (u *Usage) Expires(now int64) int64 {
	if u.State.Used == 0 {
		return now
	}
	var rule meter.Rule
	if rule.Unpack(&u.Rule); rule.Used(u.State, now) == 0 {
		return now
	}
	return rule.FallsTo(u.State, now, 0)
}

// Refund is [Meter.Refund] on a key's usage.
func (u *Usage) Refund(now, cost int64) (given int64) {
	if u.State.Used == 0 {
		return 0
	}
	var rule meter.Rule
	rule.Unpack(&u.Rule)
	after, given := rule.Refund(u.State, now, cost)
	if given > 0 {
		u.State, u.Changed = after, true
	}
	return given
}

// Judge brings a key's usage under the charge's rule, and says whether the charge fits.
func (c *Charge) Judge(u *Usage, now int64) Outcome {
	switch isCurrent := u.Rule == *c.Rule.Packed() && !u.State.IsFromTheFuture(now); {
	case u.State.Used == 0 || c.Mode.Has(Replace):
		u.State = meter.State{}
	case !isCurrent:
		keepsRule := c.Mode.Has(KeepRule) || c.Rule.Defers(&u.Rule, u.State, now)
		u.State = c.Rule.Convert(&u.Rule, u.State, now)
		u.Changed = u.State.Used != 0 && !keepsRule
	}
	u.Rule = *c.Rule.Packed()
	v := c.Rule.Judge(u.State, now, c.Cost)
	if c.Mode.Has(RefuseDelay) && v.Delay > 0 {
		v = meter.Verdict{Wait: v.Delay, Reset: v.Reset}
	}
	return Outcome{Verdict: v, Now: now}
}

// Record adds a charge that has been judged to a key's usage and to its outcome.
func (c *Charge) Record(u *Usage, o *Outcome) {
	u.State, u.Changed = c.Rule.Add(u.State, o.Now, c.Cost), true
	o.Remaining, o.Reset = o.Remaining-c.Cost, c.Rule.UntilWhole(u.State, o.Now)
}

// Decide is [Backend.Take] for a store that has locked and read the charges' keys.
// It changes the usages, of which there is one for each charge.
func Decide(charges []Charge, usages []Usage, now int64) []Outcome {
	var refusals Refusals
	outcomes := make([]Outcome, len(charges))
	for i := range charges {
		outcomes[i] = charges[i].Judge(&usages[i], now)
		refusals.Add(charges[i].Mode, outcomes[i])
	}
	for i := range charges {
		if refusals.Records(charges[i].Mode) {
			charges[i].Record(&usages[i], &outcomes[i])
		}
	}
	return outcomes
}
