package slowdoor

import (
	"context"
	"slices"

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
		d.spellingsCell.Key.User = d.g.hashOddNames(d.realm)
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

// dropAddresses removes the trusted entries of addresses that are no longer known for an
// exact name. They limit nobody now, and a demotion must not outlast a revocation.
func (g *engine) dropAddresses(ctx context.Context, name [16]byte, addresses ...trust.Known) {
	var cells []store.Cell
	for _, k := range addresses {
		for i := range g.rules {
			r := &g.rules[i]
			key := r.key(&keyParts{exactName: name, trustedAddress: k.Key})
			if r.trusted() && r.by == ByUserIP && !slices.ContainsFunc(cells, func(c store.Cell) bool { return c.Key == key }) {
				cells = append(cells, store.Cell{Key: key})
			}
		}
	}
	if len(cells) == 0 {
		return
	}
	// If this fails they expire by themselves.
	_ = g.space.Update(ctx, cells, func(int64) {
		for i := range cells {
			cells[i] = store.Cell{Key: cells[i].Key, Changed: cells[i].Value != nil}
		}
	})
}
