package slowdoor

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"time"

	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// A voucher is a challenge's ID or an unlock token: it is good for one use by one
// user. The client keeps it, sealed, and the store has a cell for it only once it
// is spent. The restart of a memory store therefore makes a spent one good again.
type voucher struct {
	id, user [16]byte
	expires  int64

	// Only an unlock token has these.
	revoked     int64 // the account's last revocation when it was made
	realm, name string
}

const (
	voucherVersion = 1

	// spentRule takes the place of a rule's id in a voucher's key. Real ones are odd.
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

func (d *decision) addVoucher(v voucher, quota store.Quota) {
	d.voucher, d.voucherCell = &v, d.addCell()
	d.voucherCell.Key = store.Key{User: v.user, Addr: v.id, Rule: spentRule, Quota: quota}
}

// spentByUs is the value that this decision gives a voucher's cell. It holds the
// decision's id, so that a step that runs again can tell that it spent it itself.
func (d *decision) spentByUs() []byte {
	return binary.BigEndian.AppendUint64([]byte{voucherVersion}, d.id)
}

func (d *decision) canSpendVoucher() bool {
	cell := d.voucherCell
	return cell != nil && d.now < d.voucher.expires && (cell.Value == nil || bytes.HasPrefix(cell.Value, d.spentByUs()))
}

// spendVoucher marks the voucher as used, and returns its cell. A note is kept at the
// end of the cell's value.
func (d *decision) spendVoucher(note ...byte) *store.Cell {
	cell := d.voucherCell
	*cell = store.Cell{Key: cell.Key, Value: append(d.spentByUs(), note...), Changed: true, Expires: d.voucher.expires, PinnedUntil: d.voucher.expires}
	return cell
}

func randomID() (id [16]byte) {
	rand.Read(id[:])
	return id
}
