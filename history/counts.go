package history

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/slowdoor/slowdoor/internal/wire"
)

// Counts are attempts by their outcome. They are exact, as the server's metrics are.
type Counts struct {
	Successes, Failures, Refusals int

	// DryRunRefusals went on regardless, so each is also counted under its outcome.
	DryRunRefusals int

	Pending, Held, Inconclusive int
}

// A column is one thing that is counted. The order is part of the stored format.
type column int

const (
	successes column = iota
	failures
	refusals
	dryRunRefusals
	pending
	held
	inconclusive

	// Then comes one for each topic of the journal, which counts its entries, kept or not.
	firstTopicColumn
	columnCount = firstTopicColumn + column(topicCount)
)

func columnOf(o Outcome, dryRun bool) (_ column, isCounted bool) {
	switch o {
	case Failed:
		return failures, true
	case Refused:
		if dryRun {
			return dryRunRefusals, true
		}
		return refusals, true
	case Succeeded:
		return successes, true
	case Pending:
		return pending, true
	case Held:
		return held, true
	default:
		return inconclusive, o == Inconclusive
	}
}

type tally [columnCount]int

func (t *tally) add(other *tally) {
	for c, n := range other {
		t[c] += n
	}
}

func (t *tally) counts() Counts {
	return Counts{t[successes], t[failures], t[refusals], t[dryRunRefusals], t[pending], t[held], t[inconclusive]}
}

// A resolution is one of the ways in which time is cut up: into periods that have one
// record each, and those into slots.
type resolution struct {
	kind         recordKind
	period, slot int64
}

const tickLength = 5 * second

// tickLife is how long the counts of every five seconds are kept, for a chart that is live.
const tickLife = 15 * minute

var (
	byTick   = resolution{tickCounts, 5 * minute, tickLength}
	byMinute = resolution{minuteCounts, hour, minute}
	byHour   = resolution{hourCounts, day, hour}
)

// A series is one scope's counts in one period, by slot.
type series struct{ slots map[int]*tally }

func (s *series) at(slot int) *tally {
	if s.slots == nil {
		s.slots = map[int]*tally{}
	}
	if s.slots[slot] == nil {
		s.slots[slot] = new(tally)
	}
	return s.slots[slot]
}

func (s *series) Add(other *series) {
	for slot, counts := range other.slots {
		s.at(slot).add(counts)
	}
}

// Append writes each slot as its number, a bit for each column that is not zero, and those.
func (s *series) Append(b []byte) []byte {
	for _, slot := range slices.Sorted(maps.Keys(s.slots)) {
		var present uint64
		var numbers []byte
		for c, n := range s.slots[slot] {
			if n != 0 {
				present, numbers = present|1<<c, appendNumbers(numbers, n)
			}
		}
		b = append(binary.AppendUvarint(appendNumbers(b, slot), present), numbers...)
	}
	return b
}

func (s *series) Decode(r *wire.Reader) {
	for r.More() {
		slot, present := r.Small(), r.Uint()
		if slot >= 60 || present>>columnCount != 0 {
			r.Fail()
		}
		for c := range columnCount {
			if present&(1<<c) != 0 {
				s.at(slot)[c] = readNumber(r)
			}
		}
	}
}
