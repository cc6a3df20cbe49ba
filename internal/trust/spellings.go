package trust

import (
	"encoding/binary"

	"github.com/slowdoor/slowdoor/internal/wire"
)

const spellingsVersion = 1

// Spellings counts the spellings of one name that have earned their first trust in a day.
type Spellings struct {
	Until int64 // the end of that day
	Count int
}

// Add counts one more and returns true, unless there have been as many as most.
func (s *Spellings) Add(most int, now int64) bool {
	if s.Until <= now || s.Until > now+2*day { // the latter after the clock has stepped back
		*s = Spellings{Until: now + day}
	}
	if s.Count >= most {
		return false
	}
	s.Count++
	return true
}

// Append appends the stored form of s to b.
func (s *Spellings) Append(b []byte) []byte {
	return binary.AppendUvarint(binary.AppendVarint(append(b, spellingsVersion), s.Until), uint64(s.Count))
}

// Decode replaces s with a stored count. A nil record is none.
func (s *Spellings) Decode(record []byte) error {
	if *s = (Spellings{}); record == nil {
		return nil
	}
	r := wire.Open(record, spellingsVersion)
	s.Until, s.Count = r.Int(), r.Small()
	return r.Close()
}
