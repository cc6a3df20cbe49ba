package slowdoor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/slowdoor/slowdoor/internal/rule"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/trust"
)

// A decision is the working memory of one call: the cells that the call may
// need, and their decoded entries. Decisions are pooled, so that the store's
// locks are held without allocating.
//
// The store may run a step more than once. Each run starts from the cells
// alone, and its outcome and events count only once the update has succeeded.
type decision struct {
	g *engine
	ticket
	parts keyParts

	cells   []store.Cell // one for each slot, then perhaps the account's and a voucher's
	slots   []slot
	lanes   laneSet // those whose rules have slots
	limited laneSet // those of them with a rule that limits this client

	hasAccount bool
	account    trust.Account
	accountBuf []byte

	suspected bool     // a signal calls for a challenge
	voucher   *voucher // one that the client has presented

	// reserved says that a run has made reservations, some of which the store
	// may have kept even though the step runs again.
	reserved bool

	outcome outcome // what a settlement reports
	run             // what the last run found

	step    func(*decision)
	runStep func(now int64) // d.rerun, bound once
	scratch rule.Entry
}

// A run is everything that starts over when a step runs again.
type run struct {
	now       int64
	err       error
	verdict   verdict
	remaining int // for Check
	result    Result
	issued    trust.Token
	events    []Event
}

// A slot is one rule's entry for this client.
type slot struct {
	rule          *guardRule
	cell          *store.Cell
	entry         rule.Entry
	loaded, dirty bool
	member        bool // the outcome being settled applies to this entry
	buf           []byte
}

func newDecision(g *engine) *decision {
	d := &decision{g: g, cells: make([]store.Cell, 0, len(g.rules)+2), slots: make([]slot, 0, len(g.rules))}
	d.runStep = d.rerun
	return d
}

// decide returns a decision about a ticket, with no cells yet. Call free after.
func (g *engine) decide(t *ticket) *decision {
	d := g.decisions.Get().(*decision)
	d.ticket = *t
	d.start()
	return d
}

// decideOn is decide for a client that has no ticket yet.
func (g *engine) decideOn(login *Login) *decision {
	d := g.decisions.Get().(*decision)
	d.ticket = ticket{}
	g.identify(&d.client, login)
	d.start()
	return d
}

func (d *decision) start() {
	d.g.fillParts(&d.parts, &d.client)
	d.reserved, d.suspected = false, false
	d.reset()
}

func (d *decision) free() { d.g.decisions.Put(d) }

func (d *decision) reset() {
	d.cells, d.slots, d.lanes, d.limited, d.hasAccount, d.voucher = d.cells[:0], d.slots[:0], 0, 0, false, nil
}

// addRules adds a slot for each rule of the lanes that can count the client.
func (d *decision) addRules(lanes laneSet) {
	d.lanes = lanes
	for i := range d.g.rules {
		if r := &d.g.rules[i]; r.lanes&lanes != 0 && d.g.counts(r, &d.client) {
			d.addSlot(r)
		}
	}
}

func (d *decision) addSlot(r *guardRule) {
	// Growing within their capacity keeps the slot's buffers.
	i := len(d.slots)
	d.cells, d.slots = d.cells[:i+1], d.slots[:i+1]
	d.slots[i].rule, d.slots[i].cell = r, &d.cells[i]
	r.setKey(&d.cells[i].Key, &d.parts)
	d.limited |= r.limits() & d.lanes
}

// addAccount adds the user's account record, after all slots, if the guard
// has any use for one.
func (d *decision) addAccount() {
	if d.hasAccount = d.hasUser() && d.g.lanes&inTrusted != 0; d.hasAccount {
		d.cells = append(d.cells, store.Cell{Key: store.Key{User: d.exact, Quota: store.Accounts}})
	}
}

// update runs a step atomically on the cells, and then sends its events.
func (d *decision) update(ctx context.Context, step func(*decision)) error {
	d.step = step
	return d.finish(d.g.space.Update(ctx, d.cells, d.runStep))
}

// updateOrStandBy is update, on the standby if the store is down.
func (d *decision) updateOrStandBy(ctx context.Context, step func(*decision)) error {
	d.step = step
	return d.finish(d.g.space.UpdateOrStandBy(ctx, d.cells, &d.local, d.runStep))
}

// allowsDespite reports whether err is an outage in which attempts pass uncounted.
func (g *engine) allowsDespite(err error) bool {
	return g.cfg.Policy.OnOutage == OutageAllow && errors.Is(err, ErrUnavailable)
}

func (d *decision) finish(err error) error {
	if err != nil {
		return err
	}
	if d.err != nil {
		return fmt.Errorf("slowdoor: reading the state of guard %s: %w", d.g.cfg.Name, d.err)
	}
	for i := range d.events {
		d.emit(&d.events[i])
	}
	return nil
}

func (d *decision) rerun(now int64) {
	d.run = run{now: now, events: d.events[:0]}
	for i := range d.slots {
		d.slots[i].loaded, d.slots[i].dirty = false, false
	}
	var record []byte
	if d.hasAccount {
		record = d.cells[len(d.slots)].Value
	}
	d.err = d.account.Decode(record)

	d.step(d)

	if d.err != nil {
		// Do not overwrite what this build cannot read.
		for i := range d.cells {
			d.cells[i].Changed = false
		}
	}
}

// entry returns a slot's entry at the decision's time.
func (d *decision) entry(s *slot) *rule.Entry {
	if !s.loaded {
		d.load(s)
	}
	return &s.entry
}

func (d *decision) load(s *slot) {
	s.loaded = true
	if s.cell.Value == nil {
		s.entry.Start(d.now, s.cell.Floor)
		return
	}
	if err := s.entry.Decode(s.cell.Value); err != nil {
		d.err = err
		s.entry.Reset()
	}
	if lapses := s.rule.Advance(&s.entry, d.now); lapses.Any {
		s.dirty = true
		d.reportLapses(s, lapses)
	}
}

// isCalm reports, without decoding it, that a slot's entry is sure to admit.
func (s *slot) isCalm() bool { return s.rule.IsCalm(s.cell.Value) }

// save encodes the entries that the step has marked dirty.
func (d *decision) save() {
	for i := range d.slots {
		s := &d.slots[i]
		if !s.dirty {
			continue
		}
		keep := s.rule.Keep(&s.entry, &d.scratch)
		if s.rule.hint {
			keep.Hold = 0
		}
		if len(s.entry.Label) == 0 {
			s.entry.Label = append(s.entry.Label, s.rule.label(&d.client)...)
		}
		s.buf = s.entry.Append(s.buf[:0])
		c := s.cell
		c.Value, c.Changed, c.Optional, c.Tentative = s.buf, true, s.rule.optional(), d.reserved
		// Even an empty entry has to outlive its floor, or the floor would
		// bring back a debt that was cleared or released.
		c.Expires, c.PinnedUntil, c.Weight = max(keep.Expires, c.Floor), keep.Hold, keep.Weight
	}
}

// saveAccount encodes the account record, and returns its cell.
func (d *decision) saveAccount() *store.Cell {
	d.accountBuf = d.account.Append(d.accountBuf[:0])
	cell := &d.cells[len(d.slots)]
	*cell = store.Cell{
		Key: cell.Key, Value: d.accountBuf, Changed: true,
		Expires: d.account.Expires(), PinnedUntil: d.account.Hold(),
	}
	// One account can log in under endless spellings of its name, if the app
	// allows them. Those records go before the plain ones.
	if d.exact == d.folded {
		cell.Weight = 1
	}
	return cell
}

// hasLane reports whether a lane has a rule that limits this client. A lane
// without one is closed, since it would let guesses through unchecked.
func (d *decision) hasLane(lane laneSet) bool { return d.limited&lane != 0 }

func randomID() (id [16]byte) {
	rand.Read(id[:])
	return id
}
