package detect

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/slowdoor/slowdoor/internal/store"
)

const day = 24 * 60 * minute

// A Report is what a merge has found.
type Report struct {
	Now            int64
	Started, Ended []Signal
	Pending        bool // the next merge has work, whether or not more is observed
}

// Merge shares what has been observed since the last call, and learns which
// signals are active. Calls must not overlap. After an error, the signals that
// were active still are.
func (d *Detector) Merge(ctx context.Context) (Report, error) {
	changed, successes, owed, more := d.takeChanges()
	var (
		found []Signal
		errs  []error
	)
	share := func(s Subject) *tally {
		t, err := d.share(ctx, s)
		if err != nil {
			errs = append(errs, err)
		}
		return t
	}
	for _, c := range changed {
		found = append(found, judge(c.subject, share(c.subject), c.label)...)
	}
	for i := range successes {
		a := &successes[i]
		others := share(Subject{Address, a.Address}).sprayed()
		run := len(share(Subject{Name, a.Name}).logins)
		found = append(found, judgeSuccess(a, others, run)...)
	}
	report, err := d.publish(ctx, found, owed)
	report.Pending = more || len(*d.active.Load()) > 0
	return report, errors.Join(append(errs, err)...)
}

// A change is a tally that has to be merged.
type change struct {
	subject Subject
	label   string
}

// takeChanges returns as many changes as one merge takes. They are valid until the next call.
func (d *Detector) takeChanges() (changed []change, successes []Attempt, owed debtChange, more bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	changed = d.merging[:0]
	for s, label := range d.changed {
		changed = append(changed, change{s, label})
		if delete(d.changed, s); len(changed) == maxPerMerge || len(d.changed) == 0 {
			break
		}
	}
	d.merging = changed
	successes, d.successes = d.successes, nil
	return changed, successes, d.ledger.take(), len(d.changed) > 0
}

// share returns a subject's tally over all replicas, which is valid until the next
// call. It stores this replica's part only if the whole is notable, so that ordinary
// logins write nothing.
func (d *Detector) share(ctx context.Context, s Subject) (*tally, error) {
	own, merged, cells := &d.own, &d.merged, d.cell[:]
	d.sightings.copyTo(own, s)

	merged.copyFrom(&tally{})
	cells[0] = store.Cell{Key: store.Key{User: s.ID, Rule: uint32(s.Scope)}}
	err := d.space.Update(ctx, cells, func(now int64) {
		merged.decode(cells[0].Value)
		merged.age(now)
		own.age(now)
		if merged.merge(own) && merged.isNotable(s.Scope) {
			cells[0] = store.Cell{
				Key: cells[0].Key, Value: merged.encode(), Changed: true, Optional: true,
				Expires: now + Window*minute, Weight: len(merged.misses),
			}
		}
	})
	return merged, err
}

var sourceWords = map[Scope]string{Address: "from this address", Subnet: "from this subnet", Device: "from one device", Secret: "with one password"}

var inWindow = fmt.Sprintf(" in %d minutes", Window)

func judge(s Subject, t *tally, label string) []Signal {
	if n := len(t.misses); s.Scope == Name && n >= attackers {
		return []Signal{{Kind: AccountAttacked, Subject: s, User: label, Count: n,
			Evidence: atLeast(n) + " addresses failed or were refused on this name" + inWindow}}
	}
	if n := t.sprayed(); s.Scope != Name && n >= wideSprayNames || s.Scope == Address && n >= sprayNames {
		return []Signal{{Kind: Spray, Subject: s, Count: n,
			Evidence: atLeast(n) + " names failed or were refused " + sourceWords[s.Scope] + inWindow + ", and " + strconv.Itoa(len(t.logins)) + " succeeded"}}
	}
	return nil
}

// judgeSuccess is given how many other names the address has failed on, and how
// many failures the name has had.
func judgeSuccess(a *Attempt, others, run int) []Signal {
	s := Signal{Kind: SuspiciousSuccess, Subject: Subject{Address, a.Address}, User: a.User}
	if a.Address == [16]byte{} {
		s.Subject = Subject{Name, a.Name}
	}
	switch {
	case others >= otherNames:
		s.Count, s.Evidence = others, fmt.Sprintf("a login from an address that had failed on %s other names in %d minutes", atLeast(others), Window)
	case run >= longRun:
		s.Count, s.Evidence = run, fmt.Sprintf("a login from a new device after %s failures in %d minutes", atLeast(run), Window)
	default:
		return nil
	}
	return []Signal{s}
}

func atLeast(n int) string {
	if n < maxMembers {
		return strconv.Itoa(n)
	}
	return strconv.Itoa(n) + " or more"
}

// Active reads the signals of all replicas from the store, and the store's time.
// It changes nothing, and may overlap a merge.
func (d *Detector) Active(ctx context.Context) (active []Signal, now int64, err error) {
	cells := []store.Cell{{Key: signalsKey}}
	err = d.space.Update(ctx, cells, func(at int64) {
		stored := decodeSignals(cells[0].Value)
		stored.end(at)
		active, now = stored, at
	})
	return active, now, err
}
