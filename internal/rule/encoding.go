package rule

import (
	"encoding/binary"

	"github.com/slowdoor/slowdoor/internal/wire"
)

// An encoded entry is the version byte, a bit set of the parts present, Now,
// and those parts in the order below. Other times are relative to Now.
const version = 1

const (
	hasLock = 1 << iota
	hasFailures
	hasClearAt
	hasSpelling
	hasReservations
	hasFingerprints
	hasLabel

	allParts = 1<<iota - 1 // it fits the one byte that IsCalm reads
)

func bit(present bool, part uint64) uint64 {
	if present {
		return part
	}
	return 0
}

// Append appends the stored form of e to b.
func (e *Entry) Append(b []byte) []byte {
	parts := bit(e.Until != 0, hasLock) |
		bit(len(e.Failures) > 0, hasFailures) |
		bit(e.ClearAt != 0, hasClearAt) |
		bit(e.Spelling != 0, hasSpelling) |
		bit(len(e.Reservations) > 0, hasReservations) |
		bit(len(e.Prints) > 0, hasFingerprints) |
		bit(len(e.Label) > 0, hasLabel)
	b = binary.AppendUvarint(append(b, version), parts)
	b = binary.AppendVarint(b, e.Now)
	if parts&hasLock != 0 {
		b = binary.AppendVarint(b, e.Until-e.Now)
		b = binary.AppendUvarint(b, uint64(e.Cause))
		b = binary.AppendUvarint(b, uint64(e.Level))
	}
	if parts&hasFailures != 0 {
		b = binary.AppendUvarint(b, uint64(len(e.Failures)))
		for _, at := range e.Failures {
			b = binary.AppendVarint(b, at-e.Now)
		}
	}
	if parts&hasClearAt != 0 {
		b = binary.AppendVarint(b, e.ClearAt-e.Now)
	}
	if parts&hasSpelling != 0 {
		b = binary.BigEndian.AppendUint64(b, e.Spelling)
	}
	if parts&hasReservations != 0 {
		b = binary.AppendUvarint(b, uint64(len(e.Reservations)))
		for _, res := range e.Reservations {
			b = binary.BigEndian.AppendUint64(b, res.ID)
			b = binary.AppendVarint(b, res.Deadline-e.Now)
			b = binary.AppendUvarint(b, res.Spelling)
			b = binary.AppendUvarint(b, bit(res.Lead, 1))
		}
	}
	if parts&hasFingerprints != 0 {
		b = binary.AppendUvarint(b, uint64(len(e.Prints)))
		for _, p := range e.Prints {
			b = binary.AppendUvarint(b, uint64(p.Sum))
			b = binary.AppendVarint(b, p.Expires-e.Now)
		}
	}
	if parts&hasLabel != 0 {
		b = wire.AppendBytes(b, e.Label)
	}
	return b
}

// IsCalm reports whether a stored entry is sure to admit an attempt, and has no
// reservation that could lapse. It reads only the head, so that a refusal need
// not decode the entries that play no part in it.
func (r *Rule) IsCalm(record []byte) bool {
	switch {
	case len(record) < 2:
		return record == nil
	case record[0] != version || record[1] > allParts || record[1]&(hasLock|hasReservations) != 0:
		return false
	case record[1]&hasFailures == 0:
		return true
	}
	rest := wire.Read(record[2:])
	rest.Int() // Now
	return rest.Count() < r.MaxFailures
}

// Decode replaces e with a stored entry. A nil record is an empty entry.
func (e *Entry) Decode(record []byte) error {
	e.Reset()
	if record == nil {
		return nil
	}
	r := wire.Open(record, version)
	parts := r.Uint()
	if parts > allParts {
		r.Fail()
	}
	e.Now = r.Int()
	if parts&hasLock != 0 {
		e.Until, e.Cause, e.Level = e.Now+r.Int(), r.Small(), r.Small()
	}
	if parts&hasFailures != 0 {
		for range r.Count() {
			e.Failures = append(e.Failures, e.Now+r.Int())
		}
	}
	if parts&hasClearAt != 0 {
		e.ClearAt = e.Now + r.Int()
	}
	if parts&hasSpelling != 0 {
		e.Spelling = r.Uint64()
	}
	if parts&hasReservations != 0 {
		for range r.Count() {
			e.Reservations = append(e.Reservations, Reservation{
				ID: r.Uint64(), Deadline: e.Now + r.Int(), Spelling: r.Uint(), Lead: r.Uint() != 0,
			})
		}
	}
	if parts&hasFingerprints != 0 {
		for range r.Count() {
			e.Prints = append(e.Prints, Print{Sum: uint32(r.Uint()), Expires: e.Now + r.Int()})
		}
	}
	if parts&hasLabel != 0 {
		e.Label = append(e.Label, r.Bytes()...)
	}
	return r.Close()
}
