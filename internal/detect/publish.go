package detect

import (
	"bytes"
	"context"
	"slices"

	"github.com/slowdoor/slowdoor/internal/store"
)

// The keys of the two cells that are about the whole guard. The first release kept
// something else under 1 << 8.
var signalsKey, debtKey = store.Key{Rule: 2 << 8}, store.Key{Rule: 3 << 8}

// A publication is one update of those two cells.
type publication struct {
	cells [2]store.Cell // the debt, and the signals
	found []Signal
	owed  debtChange

	// The signals as of the last merge, and their stored form, to spare decoding it again.
	known       signals
	knownRecord []byte

	// What the update has found. Active is the same slice as known unless there is a change.
	report Report
	active signals
	record []byte
	shared debt
	isWave bool

	scratch signals
}

// publish brings the guard's debt and its list of signals up to date.
func (d *Detector) publish(ctx context.Context, found []Signal, owed debtChange) (Report, error) {
	p := &d.publication
	p.found, p.owed, p.cells[0].Key, p.cells[1].Key = found, owed, debtKey, signalsKey
	if err := d.space.Update(ctx, p.cells[:], p.decide); err != nil {
		return Report{}, err
	}
	if !bytes.Equal(p.record, p.knownRecord) {
		p.known, p.knownRecord = p.active, p.record
		d.active.Store(new(p.active))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ledger.follow(p.shared, p.isWave, p.report.Now)
	d.noteWave()
	return p.report, nil
}

func (p *publication) decide(now int64) {
	debtCell, signalsCell := &p.cells[0], &p.cells[1]
	if p.active, p.record = p.known, p.knownRecord; !bytes.Equal(p.record, signalsCell.Value) {
		p.active, p.record = decodeSignals(signalsCell.Value), bytes.Clone(signalsCell.Value)
	}
	p.report, p.scratch = Report{Now: now}, append(p.scratch[:0], p.active...)
	for _, s := range p.found {
		p.raise(s, now+Window*minute)
	}

	p.shared = decodeDebt(debtCell.Value)
	if p.owed != (debtChange{}) || p.shared.open != [2]int64{} || now < p.shared.at {
		p.shared.apply(p.owed, now)
		keep(debtCell, p.shared.encode(), now+day)
	}
	wave := slices.IndexFunc(p.scratch, func(s Signal) bool { return s.Kind == Stuffing })
	if p.isWave = p.shared.isWave(wave >= 0, now); p.isWave {
		p.raise(p.shared.signal(now), now+p.shared.level(now)-waveEnd*failure+minute)
	} else if wave >= 0 {
		p.scratch[wave].Until = now
	}

	p.report.Ended = p.scratch.end(now)
	if !slices.Equal(p.scratch, p.active) {
		p.active, p.record = slices.Clone(p.scratch), p.scratch.encode()
		keep(signalsCell, p.record, now+day)
	}
}

func (p *publication) raise(s Signal, until int64) {
	if s.Until = until; p.scratch.raise(s) {
		p.report.Started = append(p.report.Started, s)
	}
}

func keep(c *store.Cell, value []byte, expires int64) {
	c.Changed = !bytes.Equal(c.Value, value)
	c.Value, c.Expires, c.PinnedUntil = value, expires, expires
}
