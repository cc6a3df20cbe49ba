package slowdoor

import (
	"errors"
	"slices"

	"github.com/slowdoor/slowdoor/internal/rule"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/trust"
)

// merge is the guard's [store.Merge]: it adds to a shared store's cell what this process
// counted during an outage.
func (g *engine) merge(now int64, base, own []byte, stored *store.Cell) bool {
	if stored.Key.Rule == 0 {
		return mergeAccount(base, own, stored)
	}
	r := g.ruleByID(stored.Key.Rule)
	var sum, baseEntry, ownEntry, scratch rule.Entry
	if r == nil || errors.Join(sum.Decode(stored.Value), baseEntry.Decode(base), ownEntry.Decode(own)) != nil {
		return false
	}
	r.Merge(&sum, &baseEntry, &ownEntry, now)
	keep := r.keep(&sum, &scratch)
	stored.Value, stored.Expires, stored.PinnedUntil, stored.Weight = sum.Append(nil), keep.Expires, keep.PinnedUntil, keep.Weight
	return true
}

func mergeAccount(base, own []byte, stored *store.Cell) bool {
	var sum, baseAccount, ownAccount trust.Account
	if errors.Join(sum.Decode(stored.Value), baseAccount.Decode(base), ownAccount.Decode(own)) != nil {
		return false
	}
	// An address that was only copied from the store may have been revoked there since.
	if stored.Value != nil {
		ownAccount.Addresses = slices.DeleteFunc(ownAccount.Addresses, func(k trust.Known) bool { return slices.Contains(baseAccount.Addresses, k) })
	}
	sum.Merge(&ownAccount)
	stored.Value, stored.Expires, stored.PinnedUntil = sum.Append(nil), sum.Expires(), sum.PinnedUntil()
	return true
}

// assumesSpent reports whether a counter is a ceiling whose history this process cannot
// know, because it started during the outage. Were that taken for a fresh ceiling, every
// restart would grant one.
func (d *decision) assumesSpent(c *counter) bool {
	return d.unreached && c.rule.by == ByUser && !c.rule.trusted()
}

// ask returns a counter's answer to a new attempt.
func (d *decision) ask(c *counter) rule.Verdict {
	if d.assumesSpent(c) {
		return c.rule.JudgeAsSpent(d.entry(c))
	}
	return c.rule.Judge(d.entry(c))
}
