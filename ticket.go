package slowdoor

import (
	"encoding/binary"
	"fmt"

	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// A ticket is all that is needed to settle an attempt, in any process.
type ticket struct {
	client
	id       uint64
	lane     laneSet // empty if the attempt passes uncounted
	deadline int64
	revoked  int64 // the account's last revocation, as Begin saw it
	places   int64 // how many it holds in entries that the store has to keep
	earlier  int64 // the failures to report if it succeeds
	shape    int64 // that of the policy under which it began
	shadow   bool  // a dry run would have refused it, so no dry rule counts it
	local    bool  // it is decided on the standby, because of an outage
}

const ticketVersion = 1

// ID returns a string from which [Guard.Resume] restores the attempt, so that
// another request or another process can settle it. It is encrypted, cannot be
// forged, and is safe in a URL. Whoever holds it can decide the outcome, so
// keep it from the client.
func (a *Attempt) ID() string {
	return a.g.ring.SealText(keyring.AttemptID, a.encode())
}

// Resume returns the attempt that has the given [Attempt.ID], or [ErrNotFound]
// if no guard with this name and one of these secrets made it.
func (guard *Guard) Resume(id string) (*Attempt, error) {
	g := guard.live.Load()
	record, ok := g.ring.OpenText(keyring.AttemptID, id)
	a := &Attempt{g: g}
	if !ok || a.decode(record) != nil {
		return nil, errNoAttempt
	}
	return a, nil
}

var errNoAttempt = fmt.Errorf("resuming an attempt: %w", ErrNotFound)

func (t *ticket) encode() []byte {
	b := binary.BigEndian.AppendUint64([]byte{ticketVersion}, t.id)
	for _, n := range []int64{int64(t.lane), t.deadline, t.revoked, t.places, t.shape, flag(t.shadow), flag(t.local), flag(t.allowed), t.earlier, int64(t.print), t.token.Issued} {
		b = binary.AppendVarint(b, n)
	}
	for _, hash := range t.hashes() {
		b = append(b, hash[:]...)
	}
	for _, text := range t.texts() {
		b = wire.AppendBytes(b, *text)
	}
	return wire.AppendBytes(b, t.ip.AsSlice())
}

func (t *ticket) decode(record []byte) error {
	r := wire.Open(record, ticketVersion)
	t.id = r.Uint64()
	t.lane, t.deadline, t.revoked = laneSet(r.Int()), r.Int(), r.Int()
	t.places, t.shape, t.shadow, t.local = r.Int(), r.Int(), r.Int() != 0, r.Int() != 0
	t.allowed, t.earlier = r.Int() != 0, r.Int()
	t.print, t.token.Issued = uint32(r.Int()), r.Int()
	for _, hash := range t.hashes() {
		r.Fill(hash[:])
	}
	for _, text := range t.texts() {
		*text = string(r.Bytes())
	}
	if err := t.ip.UnmarshalBinary(r.Bytes()); err != nil {
		return err
	}
	return r.Close()
}

func (t *ticket) hashes() []*[16]byte {
	return []*[16]byte{&t.folded, &t.exact, &t.token.ID, &t.secretMark, &t.deviceMark}
}

func (t *ticket) texts() []*string {
	return []*string{&t.realm, &t.name, &t.email, &t.foldedLabel, &t.exactLabel, &t.otherTokens}
}

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}
