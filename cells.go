package slowdoor

import (
	"context"
	"errors"
	"fmt"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/rule"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/trust"
)

// A decision is the working memory of one call on a guard. The call adds the
// store's cells that it may need, and then has the store run a step on them
// atomically. This file moves state between those cells and their decoded forms;
// the steps are in decide.go, attempt.go and trust.go.
//
// If another process changes a cell meanwhile, the store runs the step again. So
// a step must work from the cells alone, and keep what it finds in stepResult.
//
// Decisions are pooled, so that nothing is allocated while the store holds locks.
type decision struct {
	g   *engine
	ctx context.Context // the caller's, for the events
	ticket
	parts  keyParts
	secret string // the login's, until its fingerprint is needed

	cells         []store.Cell // in any order; the pointers below point into it
	counters      []counter
	accountCell   *store.Cell // nil if the call has no use for the user's account record
	profileCell   *store.Cell // nil unless the call may earn trust
	voucherCell   *store.Cell // nil unless the client has presented a voucher
	spellingsCell *store.Cell // nil unless the name may be a new spelling that earns trust
	openLanes     laneSet     // those in which one of the counters limits this client

	account                trust.Account
	profile                trust.Profile
	accountBuf, profileBuf []byte
	voucher                *voucher

	identity Identity    // what the caller has said about a success
	said     trust.Owner // the account in that

	challenger Challenger // nil if no challenge can be offered

	checkOnly bool    // the call is Check, which stores nothing and sends no events
	suspected bool    // a signal calls for a challenge
	onStandby bool    // the step runs in this process's memory, because a shared store is down or full
	outcome   outcome // what a settlement reports

	// reserved says that an earlier run of the step has made reservations. A
	// Valkey Cluster may have stored some of them, although the step runs again.
	reserved bool

	stepResult
	events           []Event // not sent yet
	eventsBeforeStep int

	step    func(*decision)
	runStep func(now int64) // d.run, bound once because binding allocates
	scratch rule.Entry
}

// A stepResult is everything that starts over when a step runs again.
type stepResult struct {
	now       int64 // the store's time, in Unix milliseconds
	unreached bool  // the step runs on the standby of a process that has never reached its shared store
	damaged   error // a cell could not be decoded
	verdict   verdict
	remaining int // for Check
	result    Result
	issued    trust.Token
	replaced  trust.Known // the address that has made room for a newly known one
	rewound   bool        // an entry has been moved back after a jump of the clock

	isFirstToday bool // the name has earned trust, for the first time today
	awaitsLink   bool // a success has earned no trust yet, since the name is not known to be the account's
}

// A counter is one rule's entry for this client.
type counter struct {
	rule          *compiledRule
	cell          *store.Cell
	forOddNames   bool       // it is the entry that all odd names share
	entry         rule.Entry // read it through decision.entry, which decodes it
	loaded, dirty bool
	affected      bool // the outcome that is being settled applies to this entry
	buf           []byte
}

// newDecision returns a decision with no client and no cells. Defer its close.
func (g *engine) newDecision(ctx context.Context) *decision {
	d, ok := g.decisions.Get().(*decision)
	if !ok {
		// Room for every cell, so that no append moves one that is pointed at.
		d = &decision{g: g, cells: make([]store.Cell, 0, 2*len(g.rules)+3), counters: make([]counter, 0, 2*len(g.rules))}
		d.runStep = d.run
	}
	d.ctx, d.ticket, d.now, d.outcome, d.challenger = ctx, ticket{}, 0, 0, nil
	d.account.Issued, d.account.Addresses = 0, d.account.Addresses[:0]
	d.identity, d.said, d.profile.Owner = Identity{}, trust.Owner{}, trust.Owner{}
	d.checkOnly, d.suspected, d.onStandby, d.reserved = false, false, false, false
	d.removeCells()
	return d
}

// close sends the decision's events, and returns it to the pool.
func (d *decision) close() {
	d.sendEvents()
	d.ctx, d.secret = nil, "" // or the pool would keep them alive
	d.g.decisions.Put(d)
}

func (d *decision) removeCells() {
	d.cells, d.counters, d.accountCell, d.voucherCell, d.openLanes = d.cells[:0], d.counters[:0], nil, nil, 0
	d.spellingsCell, d.profileCell = nil, nil
}

// addCell returns a further cell. The caller sets its key, and the store the rest.
func (d *decision) addCell() *store.Cell {
	d.cells = d.cells[:len(d.cells)+1]
	return &d.cells[len(d.cells)-1]
}

// addCounters adds a counter for each rule of the lanes that can count the client.
func (d *decision) addCounters(lanes laneSet) {
	for i := range d.g.rules {
		r := &d.g.rules[i]
		if r.lanes&lanes == 0 || !d.canCount(r) {
			continue
		}
		d.addCounter(r)
		if d.oddName && r.by == ByUser && !r.trusted() {
			shared := d.addCounter(r)
			shared.cell.Key.User, shared.forOddNames = d.g.hashOddNames(d.realm), true
		}
		d.openLanes |= r.opens() & lanes
	}
}

func (d *decision) addCounter(r *compiledRule) *counter {
	d.counters = d.counters[:len(d.counters)+1] // unlike append, this keeps the counter's buffers
	c := &d.counters[len(d.counters)-1]
	c.rule, c.cell, c.forOddNames = r, d.addCell(), false
	r.setKey(&c.cell.Key, &d.parts)
	return c
}

// addAccount adds the user's account record, if the guard has any use for one.
func (d *decision) addAccount() {
	if d.hasUser() && d.g.lanes&inTrusted != 0 {
		d.accountCell = d.addCell()
		d.accountCell.Key = accountKey(d.exact)
	}
}

func (d *decision) addProfile() {
	d.profileCell = d.addCell()
	d.profileCell.Key = profileKey(d.exact)
}

// update runs a step atomically on the cells. Its errors are public ones.
func (d *decision) update(ctx context.Context, step func(*decision)) error {
	d.step, d.eventsBeforeStep = step, len(d.events)
	return d.finishUpdate(d.g.space.Update(ctx, d.cells, d.runStep))
}

// updateOrStandBy is update, in this process's memory if a shared store is down or full and
// the policy says [OutageLocal].
func (d *decision) updateOrStandBy(ctx context.Context, step func(*decision)) error {
	d.step, d.eventsBeforeStep = step, len(d.events)
	return d.finishUpdate(d.g.space.UpdateOrStandBy(ctx, d.cells, &d.onStandby, d.runStep))
}

func (d *decision) finishUpdate(err error) error {
	if err == nil && d.damaged == nil {
		return nil
	}
	if !errors.Is(err, store.ErrUnsaved) {
		d.events = d.events[:d.eventsBeforeStep] // what the step reported has not happened
	}
	if err == nil {
		return fmt.Errorf("slowdoor: reading the state of guard %s: %w", d.g.cfg.Name, d.damaged)
	}
	if err = publicError(err); isFull(err) && d.g.lastFull.allow(d.now) {
		d.report(Event{Kind: EventStoreFull, Time: d.time(), Message: fullMessage})
	}
	return err
}

// run is what the store calls, once or more, with the cells filled in.
func (d *decision) run(now int64) {
	d.stepResult, d.events = stepResult{now: now}, d.events[:d.eventsBeforeStep]
	d.unreached = d.onStandby && !d.g.space.HasReached()
	for i := range d.counters {
		d.counters[i].loaded, d.counters[i].dirty = false, false
	}
	var record []byte
	if d.accountCell != nil {
		record = d.accountCell.Value
	}
	d.damaged = d.account.Decode(record)
	if d.profileCell != nil {
		d.damaged = errors.Join(d.damaged, d.profile.Decode(d.profileCell.Value))
	}

	d.step(d)

	if d.damaged != nil {
		// Do not overwrite what this build cannot read.
		for i := range d.cells {
			d.cells[i].Changed = false
		}
	}
}

// entry returns a counter's entry as of now. It is decoded on first use, which is
// also when the reservations in it that have run out lapse.
func (d *decision) entry(c *counter) *rule.Entry {
	if !c.loaded {
		d.load(c)
	}
	return &c.entry
}

func (d *decision) load(c *counter) {
	c.loaded = true
	if c.cell.Value == nil {
		c.entry.Start(d.now, c.cell.Floor)
		return
	}
	if err := c.entry.Decode(c.cell.Value); err != nil {
		d.damaged = err
		c.entry.Reset()
	}
	if lapses := c.rule.Advance(&c.entry, d.now); lapses.Any || lapses.Rewound {
		c.dirty, d.rewound = true, d.rewound || lapses.Rewound
		d.reportLapses(c, lapses)
	}
}

// saveCounters encodes the entries that the step has marked dirty.
func (d *decision) saveCounters() {
	for i := range d.counters {
		c := &d.counters[i]
		if !c.dirty {
			continue
		}
		keep := c.rule.keep(&c.entry, &d.scratch)
		d.labelEntry(c)
		c.buf = c.entry.Append(c.buf[:0])
		cell := c.cell
		cell.Value, cell.Changed, cell.Optional, cell.Tentative = c.buf, true, c.rule.optional(), d.reserved
		// Even an empty entry has to outlive its floor, or the floor would
		// bring back a debt that was cleared or released.
		cell.Expires, cell.PinnedUntil, cell.Weight = max(keep.Expires, cell.Floor), keep.PinnedUntil, keep.Weight
		cell.OnlyReserved = !keep.Locks
	}
}

// labelEntry gives an entry the name that the admin list shows. That stays as it is,
// except that a hidden name is shown once it has logged in.
func (d *decision) labelEntry(c *counter) {
	switch e := &c.entry; {
	case len(e.Label) == 0 && c.forOddNames:
		e.Label = append(e.Label, label(d.realm, oddNames)...)
	case len(e.Label) == 0, d.looksSecret && ident.IsHidden(string(e.Label)) && !d.hidesName():
		e.Label = append(e.Label[:0], d.shownLabel(c.rule.label(&d.client))...)
	}
}
