package slowdoor

import (
	"context"

	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/trust"
)

// Trust takes room: an account record, and an entry for each trusted address or device
// that fails. Were there no end to that, whoever has one account could push out others'
// known addresses, or fill the trusted lanes with demotions, which cannot be dropped. So
// one account's spellings and addresses are bounded here. Its devices need no bound,
// since the rule user_device limits how many of them can fail.

const (
	// newSpellingsPerDay is how many spellings of a name, besides the plain one, can earn
	// their first trust in a day. Many apps take mara, Mara and "mARA " for one account.
	newSpellingsPerDay = 4

	// Any odd name may be any account's, so they all share one count. It is a
	// thousandth of the store's room.
	keysPerOddName = 1000

	// spellingsRule takes the place of a rule's id in the key of that count.
	spellingsRule = 4
)

// addSpellings adds the count of the name's new spellings, if this may be one. A
// client in a trusted lane has earned its first trust already.
func (d *decision) addSpellings() {
	if d.accountCell == nil || d.lane&inTrusted != 0 || d.isPlainName() {
		return
	}
	d.spellingsCell = d.addCell()
	d.spellingsCell.Key = store.Key{User: d.folded, Rule: spellingsRule, Quota: store.Accounts}
	if d.oddName {
		d.spellingsCell.Key.User = d.g.hashName(d.realm, oddNames)
	}
}

func (c *client) isPlainName() bool { return c.exact == c.folded && !c.oddName }

// countSpelling reports whether this spelling may earn trust, and counts it if it is new.
// One that has a record or a token always may, so look-alikes can take nothing from it.
func (d *decision) countSpelling() bool {
	cell := d.spellingsCell
	if cell == nil || d.accountCell.Value != nil || d.account.Accepts(d.token, d.now) {
		return true
	}
	most := newSpellingsPerDay
	if d.oddName {
		most = max(most, d.g.cfg.MaxKeys/keysPerOddName)
	}
	var spellings trust.Spellings
	if err := spellings.Decode(cell.Value); err != nil {
		d.damaged = err
	}
	if !spellings.Add(most, d.now) {
		return false
	}
	// It has the weight of a plain name's record, so that those which it counts go first.
	*cell = store.Cell{Key: cell.Key, Value: spellings.Append(nil), Changed: true, Optional: true, Expires: spellings.Until, Weight: 1}
	return true
}

// dropReplacedAddress removes the trusted entries of the address that a newly known
// one has replaced, if there is one. They limit nobody now.
func (d *decision) dropReplacedAddress(ctx context.Context) {
	if d.replaced == (trust.Known{}) {
		return
	}
	drop := d.g.newDecision()
	defer drop.close()
	drop.parts[exactName], drop.parts[trustedAddress] = d.exact, d.replaced.Key
	for i := range d.g.rules {
		if r := &d.g.rules[i]; r.trusted() && r.by == ByUserIP {
			r.setKey(&drop.addCell().Key, &drop.parts)
		}
	}
	// If this fails they expire by themselves, and the login has succeeded all the same.
	_ = drop.update(ctx, func(d *decision) {
		for i := range d.cells {
			d.cells[i] = store.Cell{Key: d.cells[i].Key, Changed: d.cells[i].Value != nil}
		}
	})
}
