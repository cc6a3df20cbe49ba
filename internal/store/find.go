package store

import (
	"bytes"
	"cmp"
)

// This file has what the admin calls ask of a [Space]. Each question says which cells
// a store has to visit. It may visit others too, and in any order, so the caller checks
// what it is shown, and [Space.Scan] is a correct but slow answer to all of them.

// A Visitor is shown a live cell, with no lock held. The value is valid during the call.
type Visitor func(now int64, key Key, value []byte)

// Compare orders keys by rule, user and address.
func (k *Key) Compare(other *Key) int {
	if k.Rule != other.Rule {
		return cmp.Compare(k.Rule, other.Rule)
	}
	if k.User != other.User {
		return bytes.Compare(k.User[:], other.User[:])
	}
	return bytes.Compare(k.Addr[:], other.Addr[:])
}

// A Pattern is a key of which one half may be left open.
type Pattern struct {
	Key              Key
	AnyUser, AnyAddr bool // never both
}

// Matches reports whether a key fits the pattern.
func (p *Pattern) Matches(key *Key) bool {
	return key.Rule == p.Key.Rule && (p.AnyUser || key.User == p.Key.User) && (p.AnyAddr || key.Addr == p.Key.Addr)
}

// A Rule is what a store has to know about one of a guard's rules to find its locks.
type Rule struct {
	Key Key // what all its keys have in common, with no user or address

	// Limit is the number of failures that locks. A lock is nearly always pinned. But
	// lowering a limit also locks cells that were written under the higher one, and
	// those can only be told by a weight that has reached it.
	Limit int
}

// MayLockUntil returns the time until which a stored cell may be a lock under a limit.
func (c *Cell) MayLockUntil(limit int) int64 {
	if c.PinnedUntil == 0 && c.Weight >= min(limit, MaxWeight) {
		return c.Expires
	}
	return c.PinnedUntil
}

// A LockQuery asks for the cells of some rules that may be locks now, by
// [Cell.MayLockUntil], except those that were stored as [Cell.OnlyReserved].
type LockQuery struct {
	Rules []Rule // in the order of their keys
	After Key    // only the keys that come after this one

	// IsPast reports whether the caller has no use for a key, or for any later one. The
	// answer changes as cells are visited, so a store that goes in order can stop early.
	// It is quick and takes no lock, so it may be called with one held.
	IsPast func(*Key) bool
}

// ExactUpTo is the number of keys up to which [Space.Sample] visits every cell.
const ExactUpTo = 30_000
