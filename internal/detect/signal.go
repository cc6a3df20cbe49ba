package detect

import (
	"encoding/binary"
	"slices"

	"github.com/slowdoor/slowdoor/internal/wire"
)

// A Kind is a kind of signal. The values are stored.
type Kind byte

// The kinds.
const (
	Spray Kind = iota
	AccountAttacked
	Stuffing
	SuspiciousSuccess
	KindCount
)

// A Scope is what a subject is. The values are stored.
type Scope byte

// The scopes.
const (
	Everyone Scope = iota
	Address
	Subnet
	Device
	Secret
	Name
)

// A Subject is what a tally or a signal is about.
type Subject struct {
	Scope Scope
	ID    [16]byte
}

// A Signal is an attack that is going on.
type Signal struct {
	Kind     Kind
	Subject  Subject
	User     string // the label of the name concerned, if one is
	Count    int
	Evidence string
	Until    int64 // when it ends, unless there is more
}

func (s *Signal) longestLife() int64 {
	if s.Kind == Stuffing {
		return (mostDebt - waveEnd) * failure
	}
	return Window * minute
}

// maxActive bounds the signals of each kind, so that a flood of one kind cannot
// hide another.
const maxActive = 100

// signals are those that have started and not ended, for all replicas. The
// replica that changes the list reports it, so each start and end is one event.
type signals []Signal

// raise adds or prolongs a signal, and reports whether it has started.
func (ss *signals) raise(s Signal) (started bool) {
	alike := 0
	for i, have := range *ss {
		if have.Kind != s.Kind {
			continue
		}
		alike++
		if have.Subject == s.Subject && (s.Kind != SuspiciousSuccess || have.User == s.User) {
			if s.Until >= have.Until+minute { // at most once a minute, to spare the store
				(*ss)[i] = s
			}
			return false
		}
	}
	if alike < maxActive {
		*ss = append(*ss, s)
	}
	return alike < maxActive
}

// end removes the signals whose time is up, and returns them. One that has longer to run
// than any is given is from before the clock jumped back, and ends too.
func (ss *signals) end(now int64) (ended []Signal) {
	*ss = slices.DeleteFunc(*ss, func(s Signal) bool {
		over := s.Until <= now || s.Until > now+2*s.longestLife()
		if over {
			ended = append(ended, s)
		}
		return over
	})
	return ended
}

func (ss signals) encode() []byte {
	b := append(make([]byte, 0, 128*len(ss)), version)
	for _, s := range ss {
		b = append(append(b, byte(s.Kind), byte(s.Subject.Scope)), s.Subject.ID[:]...)
		b = wire.AppendBytes(wire.AppendBytes(b, s.User), s.Evidence)
		b = binary.AppendVarint(binary.AppendVarint(b, int64(s.Count)), s.Until)
	}
	return b
}

func decodeSignals(record []byte) (ss signals) {
	r := wire.Open(record, version)
	for r.More() {
		s := Signal{Kind: Kind(r.Uint()), Subject: Subject{Scope: Scope(r.Uint())}}
		r.Fill(s.Subject.ID[:])
		s.User, s.Evidence, s.Count, s.Until = string(r.Bytes()), string(r.Bytes()), int(r.Int()), r.Int()
		if s.Kind < KindCount {
			ss = append(ss, s)
		}
	}
	return ss
}
