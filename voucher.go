package slowdoor

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// A voucher is good for one use by one user. The client keeps it, sealed, and
// the store has a cell for it only once it is spent.
type voucher struct {
	id, user [16]byte
	expires  int64

	// An unlock link's only.
	revoked     int64 // the account's last revocation when it was made
	realm, name string
}

const (
	voucherVersion = 1

	// spentRule stands in a spent voucher's key. Rules have odd ids.
	spentRule = 2
)

func newVoucher(user [16]byte, now int64, life time.Duration) voucher {
	return voucher{id: randomID(), user: user, expires: now + life.Milliseconds()}
}

func (g *engine) sealVoucher(purpose keyring.Purpose, v voucher) string {
	b := append(append([]byte{voucherVersion}, v.id[:]...), v.user[:]...)
	b = binary.AppendVarint(binary.AppendVarint(b, v.expires), v.revoked)
	return g.ring.SealText(purpose, wire.AppendBytes(wire.AppendBytes(b, v.realm), v.name))
}

func (g *engine) openVoucher(purpose keyring.Purpose, text string) (v voucher, ok bool) {
	record, ok := g.ring.OpenText(purpose, text)
	r := wire.Open(record, voucherVersion)
	r.Fill(v.id[:])
	r.Fill(v.user[:])
	v.expires, v.revoked, v.realm, v.name = r.Int(), r.Int(), string(r.Bytes()), string(r.Bytes())
	return v, ok && r.Close() == nil
}

// addVoucher adds a voucher's cell, after all others.
func (d *decision) addVoucher(v voucher, quota store.Quota) {
	d.voucher = &v
	d.cells = append(d.cells, store.Cell{Key: store.Key{User: v.user, Addr: v.id, Rule: spentRule, Quota: quota}})
}

// spender is the value of a spent voucher's cell, by which a step that runs
// again knows its own doing.
func (d *decision) spender() []byte {
	return binary.BigEndian.AppendUint64([]byte{voucherVersion}, d.id)
}

func (d *decision) canSpend() bool {
	if d.voucher == nil || d.voucher.expires <= d.now {
		return false
	}
	spent := d.cells[len(d.cells)-1].Value
	return spent == nil || bytes.Equal(spent, d.spender())
}

// spend marks the voucher as used, and returns its cell.
func (d *decision) spend() *store.Cell {
	cell := &d.cells[len(d.cells)-1]
	*cell = store.Cell{Key: cell.Key, Value: d.spender(), Changed: true, Expires: d.voucher.expires, PinnedUntil: d.voucher.expires}
	return cell
}
