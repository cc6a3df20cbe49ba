package slowdoor

import (
	"encoding/binary"
	"fmt"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// A ticket is all that is needed to settle an attempt, in any process. An
// attempt's ID is its ticket, sealed.
type ticket struct {
	client
	id            uint64  // that of its reservations
	lane          laneSet // empty if the attempt passes uncounted
	deadline      int64   // when it lapses
	revoked       int64   // the account's last revocation, as Begin saw it
	reservations  int64   // how many it holds, leaving out those in optional entries
	priorFailures int64   // the Count of its event, if it succeeds
	keyLayout     int64   // that of the engine on which it began
	wouldRefuse   bool    // only a dry run has let it in
}

// isIgnoredBy reports whether a rule counts nothing for the attempt. A rule in a dry
// run ignores one that would have been refused, as it would if it were enforced.
func (t *ticket) isIgnoredBy(r *compiledRule) bool { return t.wouldRefuse && r.mode != enforced }

// Version 2 has the same fields as version 1, and says that the name is odd. Version 3
// adds that flag and the site as fields. An attempt is written in the lowest version that
// can hold it, so that replicas of any release can settle an ordinary one.
const ticketVersion, oddTicketVersion, siteTicketVersion = 1, 2, 3

// unusedField is a place in the format that has no meaning now. It has to be zero, or a
// replica of the first release would look for the attempt in its own memory.
const unusedField = 0

func (t *ticket) version() byte {
	switch {
	case t.site != "":
		return siteTicketVersion
	case t.oddName:
		return oddTicketVersion
	}
	return ticketVersion
}

// ID returns a string from which [Guard.Resume] restores the attempt, so that
// another request or another process can settle it. It is encrypted, cannot be
// forged, and is safe in a URL. Whoever holds it can decide the outcome, so
// keep it from the client.
func (a *Attempt) ID() string {
	return a.g.ring.SealText(keyring.AttemptID, a.encode())
}

// Resume returns the attempt that has the given [Attempt.ID], or [ErrNotFound]
// if no guard with this name, these users and one of these secrets made it.
func (guard *Guard) Resume(id string) (*Attempt, error) {
	g := guard.live.Load()
	record, ok := g.ring.OpenText(keyring.AttemptID, id)
	a := &Attempt{g: g}
	if !ok || a.decode(record) != nil {
		return nil, fmt.Errorf("resuming an attempt: %w", ErrNotFound)
	}
	return a, nil
}

func (t *ticket) encode() []byte {
	b := binary.BigEndian.AppendUint64([]byte{t.version()}, t.id)
	for _, n := range []int64{
		int64(t.lane), t.deadline, t.revoked, t.reservations, t.keyLayout, flag(t.wouldRefuse), unusedField,
		flag(t.allowListed), t.priorFailures, int64(t.fingerprint), t.token.Issued,
	} {
		b = binary.AppendVarint(b, n)
	}
	for _, hash := range t.hashes() {
		b = append(b, hash[:]...)
	}
	for _, text := range t.texts() {
		b = wire.AppendBytes(b, *text)
	}
	if b = wire.AppendBytes(b, t.ip.AsSlice()); t.version() == siteTicketVersion {
		b = wire.AppendBytes(binary.AppendVarint(b, flag(t.oddName)), t.site)
	}
	return b
}

func (t *ticket) decode(record []byte) error {
	version := byte(ticketVersion)
	if len(record) > 0 && (record[0] == oddTicketVersion || record[0] == siteTicketVersion) {
		version = record[0]
	}
	r := wire.Open(record, version)
	t.id = r.Uint64()
	t.lane, t.deadline, t.revoked = laneSet(r.Int()), r.Int(), r.Int()
	t.reservations, t.keyLayout, t.wouldRefuse, _ = r.Int(), r.Int(), r.Int() != 0, r.Int()
	t.allowListed, t.priorFailures = r.Int() != 0, r.Int()
	t.fingerprint, t.token.Issued = uint32(r.Int()), r.Int()
	for _, hash := range t.hashes() {
		r.Fill(hash[:])
	}
	for _, text := range t.texts() {
		*text = string(r.Bytes())
	}
	t.looksSecret = ident.LooksSecret(t.name)
	if err := t.ip.UnmarshalBinary(r.Bytes()); err != nil {
		return err
	}
	if t.oddName = version == oddTicketVersion; version == siteTicketVersion {
		t.oddName, t.site = r.Int() != 0, string(r.Bytes())
	}
	return r.Close()
}

func (t *ticket) hashes() []*[16]byte {
	return []*[16]byte{&t.folded, &t.exact, &t.token.ID, &t.secretHash, &t.deviceHash}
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
