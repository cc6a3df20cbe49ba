package slowdoor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/trust"
)

// Each exact name has an account record, with its trust, and a profile, with its account's
// other names and its list of devices. This file changes those of several names together.

// These take the place of a rule's id in the keys of a profile and of a [trust.Alike].
const profileRule, alikeRule = 6, 8

func accountKey(name [16]byte) store.Key { return store.Key{User: name, Quota: store.Accounts} }

func profileKey(name [16]byte) store.Key {
	return store.Key{User: name, Rule: profileRule, Quota: store.Profiles}
}

// One account can log in under many spellings of its name, if the app allows them. A full
// store drops their records before those of plain names, and of names that are linked.
func recordWeight(isPlain bool, p *trust.Profile) int { return int(flag(isPlain || p.Owner.Exists())) }

func accountCell(key store.Key, a *trust.Account, value []byte, weight int) store.Cell {
	return store.Cell{Key: key, Value: value, Changed: true, Expires: a.Expires(), PinnedUntil: a.PinnedUntil(), Weight: weight}
}

func profileCell(key store.Key, p *trust.Profile, value []byte, weight int) store.Cell {
	cell := store.Cell{Key: key, Value: value, Changed: true, Optional: true, Weight: weight}
	if p.Used != 0 {
		cell.Expires = p.Expires()
	}
	return cell
}

// A recordUpdate is one call of [engine.changeRecords].
type recordUpdate struct {
	g       *engine
	realm   string
	names   []string
	cells   []store.Cell // each name's account record, and then its profile
	records trust.Records
	revoked []int64 // each record's last revocation, as it was read
	damaged error

	durable bool // the change revokes single devices or addresses
	standBy bool // it only reads, and this process's copies will do in an outage
}

// changeRecords has change work atomically on the records of some exact names and of all
// the other names of their accounts, and stores those that it has changed. Change may run
// more than once.
func (g *engine) changeRecords(ctx context.Context, realm string, names []string, change func(rs trust.Records, now int64)) error {
	return (&recordUpdate{g: g, realm: realm}).run(ctx, names, change)
}

func (u *recordUpdate) run(ctx context.Context, names []string, change func(rs trust.Records, now int64)) (err error) {
	u.add(names)
	asked := len(u.names)
	// Only the profiles tell the other names, so this takes a second round if there are any.
	for missing := names; len(missing) > 0 && err == nil; u.add(missing) {
		step := func(now int64) {
			if missing = u.decode(asked); len(missing) == 0 && u.damaged == nil {
				change(u.records, now)
				u.encode()
			}
		}
		if u.standBy {
			err = u.g.space.UpdateOrStandBy(ctx, u.cells, new(false), step)
		} else {
			err = u.g.space.Update(ctx, u.cells, step)
		}
	}
	if err == nil && u.damaged != nil {
		return fmt.Errorf("slowdoor: reading the state of guard %s: %w", u.g.cfg.Name, u.damaged)
	}
	for i := 0; i < len(u.records) && (err == nil || errors.Is(err, store.ErrUnsaved)); i++ {
		u.g.dropAddresses(ctx, u.cells[2*i].Key.User, u.records[i].Replaced...)
	}
	return publicError(err)
}

func (u *recordUpdate) add(names []string) {
	for _, name := range names {
		if !slices.Contains(u.names, name) {
			hash := u.g.hashName(u.realm, name)
			u.names, u.cells = append(u.names, name), append(u.cells, store.Cell{Key: accountKey(hash)}, store.Cell{Key: profileKey(hash)})
		}
	}
}

// decode returns the names that the first few profiles have, and that have not been read.
func (u *recordUpdate) decode(first int) (missing []string) {
	u.records, u.revoked, u.damaged = nil, nil, nil
	for i, name := range u.names {
		r := &trust.Record{Name: name}
		u.damaged = errors.Join(u.damaged, r.Account.Decode(u.cells[2*i].Value), r.Profile.Decode(u.cells[2*i+1].Value))
		u.records, u.revoked = append(u.records, r), append(u.revoked, r.Account.Revoked)
		for _, other := range r.Profile.Owner.Names {
			if i < first && !slices.Contains(u.names, other) {
				missing = append(missing, other)
			}
		}
	}
	return missing
}

var emptyAccount, emptyProfile = new(trust.Account).Append(nil), new(trust.Profile).Append(nil)

func (u *recordUpdate) encode() {
	isChanged := func(c *store.Cell, value, empty []byte) bool {
		return !bytes.Equal(value, c.Value) && (c.Value != nil || !bytes.Equal(value, empty))
	}
	for i, r := range u.records {
		weight := recordWeight(u.g.names().Counted(r.Name) == r.Name, &r.Profile)
		if c, value := &u.cells[2*i], r.Account.Append(nil); isChanged(c, value, emptyAccount) {
			revokes := u.durable || r.Account.Revoked != u.revoked[i]
			*c = accountCell(c.Key, &r.Account, value, weight)
			c.Durable, c.Optional = revokes, !revokes
		}
		if c, value := &u.cells[2*i+1], r.Profile.Append(nil); isChanged(c, value, emptyProfile) {
			*c = profileCell(c.Key, &r.Profile, value, weight)
		}
	}
}
