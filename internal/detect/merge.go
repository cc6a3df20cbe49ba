package detect

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slowdoor/slowdoor/internal/store"
)

const day = 24 * 60 * minute

// The keys of the two cells that are about the whole guard. The first release kept
// something else under 1 << 8.
var signalsKey, debtKey = store.Key{Rule: 2 << 8}, store.Key{Rule: 3 << 8}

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
	for s, label := range changed {
		found = append(found, judge(s, share(s), label)...)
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

// takeChanges returns as many changed tallies as one merge takes, with their labels.
func (d *Detector) takeChanges() (changed map[Subject]string, successes []Attempt, owed debtChange, more bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	changed = map[Subject]string{}
	for s, label := range d.changed {
		if len(changed) == maxPerMerge {
			break
		}
		changed[s] = label
		delete(d.changed, s)
	}
	successes, d.successes = d.successes, nil
	return changed, successes, d.ledger.take(), len(d.changed) > 0
}

// share returns a subject's tally over all replicas, which is valid until the next
// call. It stores this replica's part only if the whole is notable, so that ordinary
// logins write nothing.
func (d *Detector) share(ctx context.Context, s Subject) (*tally, error) {
	own, merged, cells := &d.own, &d.merged, d.cells[:1]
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

func judge(s Subject, t *tally, label string) []Signal {
	if n := len(t.misses); s.Scope == Name && n >= attackers {
		return []Signal{{Kind: AccountAttacked, Subject: s, User: label, Count: n,
			Evidence: fmt.Sprintf("%s addresses failed or were refused on this name in %d minutes", atLeast(n), Window)}}
	}
	if n := t.sprayed(); s.Scope != Name && n >= wideSprayNames || s.Scope == Address && n >= sprayNames {
		return []Signal{{Kind: Spray, Subject: s, Count: n,
			Evidence: fmt.Sprintf("%s names failed or were refused %s in %d minutes, and %d succeeded", atLeast(n), sourceWords[s.Scope], Window, len(t.logins))}}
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
		return fmt.Sprint(n)
	}
	return fmt.Sprint(n, " or more")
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

// publish brings the guard's debt and its list of signals up to date.
func (d *Detector) publish(ctx context.Context, found []Signal, owed debtChange) (report Report, err error) {
	var (
		active signals
		record []byte
		shared debt
		isWave bool
	)
	cells := append(d.cells[:0], store.Cell{Key: debtKey}, store.Cell{Key: signalsKey})
	keep := func(c *store.Cell, value []byte, expires int64) {
		*c = store.Cell{Key: c.Key, Value: value, Changed: !bytes.Equal(c.Value, value), Expires: expires, PinnedUntil: expires}
	}
	err = d.space.Update(ctx, cells, func(now int64) {
		stored := *d.active.Load()
		if record = d.record; !bytes.Equal(record, cells[1].Value) {
			stored, record = decodeSignals(cells[1].Value), bytes.Clone(cells[1].Value)
		}
		report, active = Report{Now: now}, slices.Clone(stored)
		raise := func(s Signal, life int64) {
			s.Until = now + life
			if active.raise(s) {
				report.Started = append(report.Started, s)
			}
		}
		for _, s := range found {
			raise(s, Window*minute)
		}
		shared = decodeDebt(cells[0].Value)
		if owed != (debtChange{}) || shared.open != [2]int64{} || now < shared.at {
			shared.apply(owed, now)
			keep(&cells[0], shared.encode(), now+day)
		}
		wave := slices.IndexFunc(active, func(s Signal) bool { return s.Kind == Stuffing })
		if isWave = shared.isWave(wave >= 0, now); isWave {
			raise(shared.signal(now), shared.level(now)-waveEnd*failure+minute)
		} else if wave >= 0 {
			active[wave].Until = now
		}
		report.Ended = active.end(now)
		if !slices.Equal(active, stored) {
			record = active.encode()
			keep(&cells[1], record, now+day)
		}
	})
	if err != nil {
		return Report{}, err
	}
	d.record = record
	d.active.Store(&active)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ledger.follow(shared, isWave, report.Now)
	d.noteWave()
	return report, nil
}
