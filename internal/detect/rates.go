package detect

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/slowdoor/slowdoor/internal/wire"
)

// recentMinutes is how far back a guard's recent rates look.
const recentMinutes = 5

// Rates are in millionths. A new server assumes these, which are high for
// honest users, and learns its own over a day or so.
const (
	whole                 = 1_000_000
	assumedFailures       = 200_000
	assumedUnknown        = 100_000
	minutesToLearn        = 24 * 60
	attemptsInAFullMinute = 10 // a minute with fewer teaches less
)

// outcomes count a guard's settled attempts.
type outcomes struct{ all, failed, unknown int64 }

func (o *outcomes) add(other outcomes) {
	o.all, o.failed, o.unknown = o.all+other.all, o.failed+other.failed, o.unknown+other.unknown
}

// rates are a guard's recent outcomes, and what is usual for it.
type rates struct {
	minute                      int64 // that of recent[0]
	recent                      [recentMinutes]outcomes
	usualFailures, usualUnknown int64
}

func (s *rates) numbers() (numbers [3 + 3*recentMinutes]*int64) {
	numbers[0], numbers[1], numbers[2] = &s.minute, &s.usualFailures, &s.usualUnknown
	for i := range s.recent {
		o := &s.recent[i]
		numbers[3+3*i], numbers[4+3*i], numbers[5+3*i] = &o.all, &o.failed, &o.unknown
	}
	return numbers
}

func (s *rates) encode() []byte {
	b := append(make([]byte, 0, 64), version)
	for _, n := range s.numbers() {
		b = binary.AppendVarint(b, *n)
	}
	return b
}

func decodeRates(record []byte) (s rates) {
	r := wire.Open(record, version)
	for _, n := range s.numbers() {
		*n = r.Int()
	}
	if r.Close() != nil {
		return rates{usualFailures: assumedFailures, usualUnknown: assumedUnknown}
	}
	return s
}

// advance learns from the minutes that are no longer recent. Each weighs the
// same however busy it was, so an attack takes days to become usual.
func (s *rates) advance(now int64) {
	if s.minute-now/minute > recentMinutes { // the clock has jumped back
		s.minute = now/minute - recentMinutes
	}
	for range min(now/minute-s.minute, recentMinutes) {
		old := s.recent[recentMinutes-1]
		copy(s.recent[1:], s.recent[:])
		s.recent[0] = outcomes{}
		if old.all > 0 {
			weight := min(old.all, attemptsInAFullMinute)
			s.usualFailures += (old.failed*whole/old.all - s.usualFailures) * weight / (attemptsInAFullMinute * minutesToLearn)
			s.usualUnknown += (old.unknown*whole/old.all - s.usualUnknown) * weight / (attemptsInAFullMinute * minutesToLearn)
		}
	}
	s.minute = max(s.minute, now/minute)
}

// minExcess is how many failures beyond the usual it takes to call a jump.
const minExcess = 50

// jumped reports whether n of all is double the usual rate, or half way from
// it to everything, and too many for chance.
func jumped(n, all, usual int64) bool {
	p := float64(usual) / whole
	expected := p * float64(all)
	return float64(n) >= min(2*p, (1+p)/2)*float64(all) && float64(n)-expected >= max(minExcess, 6*math.Sqrt(expected*(1-p)))
}

// stuffing returns the signal, if a rate has jumped.
func (s *rates) stuffing() (Signal, bool) {
	var sum outcomes
	for _, o := range s.recent {
		sum.add(o)
	}
	n, usual, what := sum.failed, s.usualFailures, "failed"
	if !jumped(n, sum.all, usual) {
		n, usual, what = sum.unknown, s.usualUnknown, "were for unknown users"
	}
	if !jumped(n, sum.all, usual) {
		return Signal{}, false
	}
	return Signal{
		Kind: Stuffing, Count: int(n),
		Evidence: fmt.Sprintf("%d of %d attempts in %d minutes %s, where %d%% is usual", n, sum.all, recentMinutes, what, usual*100/whole),
	}, true
}
