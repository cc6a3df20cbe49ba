package trust

import (
	"cmp"
	"slices"
)

// Merge adds to a, a shared store's account, the trust that was earned on one replica
// without the store. An address that became known before a revocation stays forgotten,
// even if that replica had not heard of the revocation.
func (a *Account) Merge(own *Account) {
	a.Revoked, a.Issued = max(a.Revoked, own.Revoked), max(a.Issued, own.Issued)
	for _, t := range own.Voided {
		a.Void(t)
	}
	all := slices.Clone(a.Addresses)
	for _, k := range own.Addresses {
		if own.Revoked == a.Revoked || k.LastUsed() > a.Revoked {
			all = append(all, k)
		}
	}
	slices.SortStableFunc(all, func(x, y Known) int { return cmp.Compare(x.Expires, y.Expires) })
	a.Addresses = a.Addresses[:0]
	for _, k := range all {
		a.Learn(k.Key, k.LastUsed())
	}
}
