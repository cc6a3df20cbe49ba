// Package meter is the arithmetic of the limiter's algorithms: pure functions
// of a rule, a key's state and the time. Times are Unix milliseconds, spans are
// milliseconds, and every product stays below 2^53, so that a store can repeat
// the sums exactly in floating point.
package meter

import (
	"encoding/binary"
	"math"
	"slices"
	"time"
)

// An Algorithm is a way to count requests.
type Algorithm string

// The algorithms.
const (
	SlidingLog     Algorithm = "sliding_log"
	SlidingCounter Algorithm = "sliding_counter"
	TokenBucket    Algorithm = "token_bucket"
	FixedWindow    Algorithm = "fixed_window"
	LeakyBucket    Algorithm = "leaky_bucket"

	// Calendar is a fixed window that is a [Day] or a [Month] in a time zone.
	Calendar Algorithm = "calendar"
)

// An algorithm's place here, from 1, is its number in a [Packed] rule, so the
// order must not change.
var numbered = []string{string(SlidingLog), string(SlidingCounter), string(TokenBucket), string(FixedWindow), string(LeakyBucket), string(Calendar)}

// Algorithms lists those that users choose by name. [Calendar] follows from a rate.
var Algorithms = numbered[:5:5]

// MaxProduct bounds a rule's count, and its burst, times its window. A [Calendar]
// rule multiplies nothing, and is exempt.
const MaxProduct = 1 << 53

const lowerHalf = math.MaxUint32

// A Spec is a limit's settings.
type Spec struct {
	Algorithm     Algorithm
	Count, Window int64
	Burst         int64 // the buckets only
	Delay         int64 // the leaky bucket only: how many early requests pass with no delay

	Zone *time.Location // the calendar only; nil is UTC
}

// most is the largest count that the arithmetic is exact for.
func (s Spec) most() int64 {
	switch s.Algorithm {
	case Calendar:
		return lowerHalf
	case SlidingCounter: // each count moves on to the upper half of a signed number
		return min(math.MaxInt32, MaxProduct/s.Window)
	default:
		return MaxProduct / s.Window
	}
}

// IsValid reports whether these settings can be packed, and are safe to compute with.
func (s Spec) IsValid() bool {
	return slices.Contains(numbered, string(s.Algorithm)) && s.Count > 0 && s.Window > 0 && s.Burst >= 0 &&
		s.Window < 1<<40 && max(s.Count, s.Burst) <= min(math.MaxUint32, s.most())
}

// A State is what a rule knows about one key. The zero State is a new key.
type State struct {
	At   int64 // when the last request was admitted
	Used int64 // what this counts depends on the algorithm; see each one's type
	Log  *Log  // for a sliding log that has had requests at more than one time
}

// A Rule is a Spec made ready for use.
type Rule struct {
	Spec
	capacity int64  // the most that can count at once
	bucket   bucket // zero unless the algorithm is one of the buckets
	packed   Packed
}

// Packed is a rule in the form in which stores keep it beside a key's state: the
// algorithm's number, and then the count, the window and the burst, little-endian.
// It leaves out Delay and Zone, which have no bearing on what a state means.
type Packed [1 + 4 + 5 + 4]byte

// IsValid reports whether bytes from a store are a rule that is safe to unpack.
func (p *Packed) IsValid() bool { return p[0] >= 1 && int(p[0]) <= len(numbered) && p.spec().IsValid() }

func (p *Packed) spec() Spec {
	return Spec{
		Algorithm: Algorithm(numbered[p[0]-1]),
		Count:     int64(binary.LittleEndian.Uint32(p[1:])),
		Window:    int64(binary.LittleEndian.Uint64(p[5:]) % (1 << 40)),
		Burst:     int64(binary.LittleEndian.Uint32(p[10:])),
	}
}

// New returns the rule for a valid spec.
func New(spec Spec) *Rule {
	r := &Rule{Spec: spec}
	r.packed[0] = byte(slices.Index(numbered, string(spec.Algorithm)) + 1)
	binary.LittleEndian.PutUint32(r.packed[1:], uint32(spec.Count))
	binary.LittleEndian.PutUint64(r.packed[5:], uint64(spec.Window)) // the burst overwrites its top three bytes
	binary.LittleEndian.PutUint32(r.packed[10:], uint32(spec.Burst))
	r.prepare()
	return r
}

// Packed returns the rule's stored form.
func (r *Rule) Packed() *Packed { return &r.packed }

// Unpack sets r to a stored rule. It costs next to nothing if r is that rule
// already, so a loop over many keys should reuse one Rule.
func (r *Rule) Unpack(p *Packed) {
	if r.packed == *p {
		return
	}
	*r = Rule{packed: *p, Spec: p.spec()}
	r.prepare()
}

func (r *Rule) prepare() {
	switch r.Algorithm {
	case TokenBucket:
		r.capacity, r.bucket = r.Burst, tokenBucket(r.Spec)
	case LeakyBucket:
		r.capacity, r.bucket = r.Burst+1, leakyBucket(r.Spec)
	default:
		r.capacity = r.Count
	}
}

// IsSafe reports whether a state from a store can be computed with and not overflow. The
// bounds are far beyond anything that requests can reach.
func (r *Rule) IsSafe(s State) bool {
	const largest = 1 << 62
	if s.At < 0 || s.At > MaxProduct || s.Used < 0 {
		return false
	}
	if r.Algorithm == SlidingCounter {
		return max(s.Used>>32, s.Used&lowerHalf) <= min(math.MaxInt32, largest/r.Window)
	}
	return s.Used <= largest
}

// Capacity is the highest cost that can ever be admitted.
func (r *Rule) Capacity() int64 { return r.capacity }

// IsSlowerThan compares two rules' rates.
func (r *Rule) IsSlowerThan(other *Rule) bool {
	return float64(r.Count)/float64(r.Window) < float64(other.Count)/float64(other.Window)
}

// A Verdict is a rule's answer to a request.
type Verdict struct {
	Remaining int64 // before this request
	Wait      int64 // if not zero, the request is refused, and would fit after this long
	Delay     int64 // an admitted request has to be held back for this long
	Reset     int64 // see [Rule.UntilWhole]
}

// Judge says whether a request fits.
func (r *Rule) Judge(s State, now, cost int64) Verdict {
	v := r.judge(s, now, cost)
	v.Reset = r.UntilWhole(s, now)
	return v
}

func (r *Rule) judge(s State, now, cost int64) Verdict {
	v := Verdict{Remaining: max(0, r.capacity-r.Used(s, now))}
	switch {
	case cost > r.capacity:
		v.Wait = r.Window // the limit was lowered after the cost was checked
	case cost > v.Remaining:
		v.Wait = r.FallsTo(s, now, r.capacity-cost) - now
	case r.Algorithm == LeakyBucket:
		v.Delay = r.bucket.delay(s, max(now, s.At), cost, r.Delay)
	}
	return v
}

// Add records an admitted request. It may change the log that s points to.
func (r *Rule) Add(s State, now, cost int64) State {
	now = max(now, s.At)
	switch r.Algorithm {
	case SlidingLog:
		s = slidingLog{r.Window}.add(s, now, cost)
	case SlidingCounter:
		s = slidingCounter{r.Window}.add(s, now, cost)
	case FixedWindow:
		s = fixedWindow{r.Window}.add(s, now, cost)
	case Calendar:
		s = calendar{r}.add(s, now, cost)
	default:
		s = r.bucket.add(s, now, cost)
	}
	s.At = now
	return s
}

// Take is Judge, and then Add if the request fits. The verdict's Remaining and Reset
// are those after that.
func (r *Rule) Take(s State, now, cost int64) (State, Verdict) {
	if b := &r.bucket; r.Algorithm == TokenBucket && cost <= r.capacity && now >= s.At {
		// A fast path with the same result, which works the level out only once.
		level := b.level(s, now)
		room := r.capacity*b.unit - level
		if room < cost*b.unit {
			return s, Verdict{Remaining: max(0, room) / b.unit, Wait: b.fallsTo(s, r.capacity-cost) - now, Reset: b.timeToDrain(level)}
		}
		level += cost * b.unit
		return State{At: now, Used: level}, Verdict{Remaining: room/b.unit - cost, Reset: b.timeToDrain(level)}
	}
	v := r.judge(s, now, cost)
	if v.Wait == 0 {
		s, v.Remaining = r.Add(s, now, cost), v.Remaining-cost
		if r.Algorithm == SlidingLog { // its newest request is this one, so there is no need to search
			v.Reset = s.At + r.Window - now
			return s, v
		}
	}
	v.Reset = r.UntilWhole(s, now)
	return s, v
}

// UntilWhole returns how long it is until the key has its whole budget again. Under
// a fixed window that is the window's end, even for a key that has used nothing.
func (r *Rule) UntilWhole(s State, now int64) int64 {
	switch {
	case r.Used(s, now) > 0:
		return r.FallsTo(s, now, 0) - now
	case r.Algorithm == FixedWindow:
		return r.Window - now%r.Window
	case r.Algorithm == Calendar:
		return r.PeriodEnd(now) - now
	}
	return 0
}

// Used returns how many requests count at now, rounded up. At zero the state can
// be forgotten, and from [Rule.Capacity] on the key has to wait.
func (r *Rule) Used(s State, now int64) int64 {
	now = max(now, s.At)
	switch r.Algorithm {
	case SlidingLog:
		return slidingLog{r.Window}.used(s, now)
	case SlidingCounter:
		return slidingCounter{r.Window}.used(s, now)
	case FixedWindow:
		return fixedWindow{r.Window}.used(s, now)
	case Calendar:
		return calendar{r}.used(s, now)
	default:
		return r.bucket.used(s, now)
	}
}

// FallsTo returns when Used, which at now must be more than n, will first be n or less.
func (r *Rule) FallsTo(s State, now, n int64) int64 {
	now = max(now, s.At)
	switch r.Algorithm {
	case SlidingLog:
		return slidingLog{r.Window}.fallsTo(s, n)
	case SlidingCounter:
		return slidingCounter{r.Window}.fallsTo(s, now, n)
	case FixedWindow:
		return windowStart(now, r.Window) + r.Window
	case Calendar:
		return calendar{r}.end(s)
	default:
		return r.bucket.fallsTo(s, n)
	}
}

// Due returns how much to charge to a shared store for the requests that one process
// admitted without it. Own is how many of those still count, and doubtful how many of them
// the store may have recorded. Behind is how much less the store has used of the key's
// budget than the process has.
func (r *Rule) Due(own, doubtful, behind int64) int64 {
	// A bucket that was kept full has drained in the store meanwhile, and the requests that
	// kept it full have drained from own. For the other algorithms behind is only an upper
	// bound, since a process does not know when the store's requests came.
	if r.bucket == (bucket{}) {
		behind = min(behind, own)
	}
	return max(0, own-doubtful, behind)
}

func divideUp(a, b int64) int64 { return (a + b - 1) / b }
