// Package meter is the arithmetic of the limiter's algorithms: pure functions
// of a rule, a key's state and the time. Times are Unix milliseconds, spans are
// milliseconds, and every product stays below 2^53, so that a store can repeat
// the sums exactly in floating point.
package meter

import (
	"encoding/binary"
	"math"
	"slices"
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
)

// Algorithms lists their names. An algorithm's place here, from 1, is its number
// in a [Packed] rule, so the order must not change.
var Algorithms = []string{string(SlidingLog), string(SlidingCounter), string(TokenBucket), string(FixedWindow), string(LeakyBucket)}

// MaxProduct bounds a rule's count, and its burst, times its window.
const MaxProduct = 1 << 53

// A Spec is a limit's settings.
type Spec struct {
	Algorithm     Algorithm
	Count, Window int64
	Burst         int64 // the buckets only
	Delay         int64 // the leaky bucket only: how many early requests pass with no delay
}

// IsValid reports whether these settings can be packed, and are safe to compute with.
func (s Spec) IsValid() bool {
	return slices.Contains(Algorithms, string(s.Algorithm)) && s.Count > 0 && s.Window > 0 && s.Burst >= 0 &&
		s.Window < 1<<40 && max(s.Count, s.Burst) <= min(math.MaxUint32, MaxProduct/s.Window)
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
// It leaves out Delay, which has no bearing on what a state means.
type Packed [1 + 4 + 5 + 4]byte

// New returns the rule for a valid spec.
func New(spec Spec) *Rule {
	r := &Rule{Spec: spec}
	r.packed[0] = byte(slices.Index(Algorithms, string(spec.Algorithm)) + 1)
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
	*r = Rule{packed: *p, Spec: Spec{
		Algorithm: Algorithm(Algorithms[p[0]-1]),
		Count:     int64(binary.LittleEndian.Uint32(p[1:])),
		Window:    int64(binary.LittleEndian.Uint64(p[5:]) % (1 << 40)),
		Burst:     int64(binary.LittleEndian.Uint32(p[10:])),
	}}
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

// Capacity is the highest cost that can ever be admitted.
func (r *Rule) Capacity() int64 { return r.capacity }

// A Verdict is a rule's answer to a request.
type Verdict struct {
	Remaining int64 // before this request
	Wait      int64 // if not zero, the request is refused, and would fit after this long
	Delay     int64 // an admitted request has to be held back for this long
}

// Judge says whether a request fits.
func (r *Rule) Judge(s State, now, cost int64) Verdict {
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
	default:
		s = r.bucket.add(s, now, cost)
	}
	s.At = now
	return s
}

// Take is Judge, and then Add if the request fits. The verdict's Remaining is
// what is left after that.
func (r *Rule) Take(s State, now, cost int64) (State, Verdict) {
	if b := &r.bucket; r.Algorithm == TokenBucket && cost <= r.capacity && now >= s.At {
		// A fast path with the same result, which works the level out only once.
		level := b.level(s, now)
		room := r.capacity*b.unit - level
		if room < cost*b.unit {
			return s, Verdict{Remaining: max(0, room) / b.unit, Wait: b.fallsTo(s, r.capacity-cost) - now}
		}
		return State{At: now, Used: level + cost*b.unit}, Verdict{Remaining: room/b.unit - cost}
	}
	v := r.Judge(s, now, cost)
	if v.Wait == 0 {
		s, v.Remaining = r.Add(s, now, cost), v.Remaining-cost
	}
	return s, v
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
	default:
		return r.bucket.fallsTo(s, n)
	}
}

// clockSlack is how far a state's time may be ahead of the clock and be waited for.
// A clock that flaps by less lets nothing more through.
const clockSlack = 10 * 60 * 1000

// IsFromTheFuture reports a state that was written before the clock jumped back. It
// needs [Rule.Rewind], or its key would have to wait until the clock has caught up.
func (s State) IsFromTheFuture(now int64) bool { return s.At-now > clockSlack }

// Rewind counts what counted at the state's own time as if it had all come now.
func (r *Rule) Rewind(s State, now int64) State {
	used := r.Used(s, s.At)
	if used == 0 {
		return State{}
	}
	return r.Add(State{}, now, min(used, MaxProduct/r.Window))
}

// Adopt converts a state that was written under another rule into one for r.
// Where it cannot be kept as it is, what still counts under the old rule is
// counted under the new one as if it had all come now.
func (r *Rule) Adopt(old *Rule, s State, now int64) State {
	now = max(now, s.At)
	used, isBucket := old.Used(s, now), r.bucket != bucket{}
	switch most := r.capacity + r.Count; {
	case used == 0:
		return State{}
	case isBucket && used > most:
		// What was within a higher limit could take days to drain at a lower rate.
		return r.Add(State{}, now, min(most, MaxProduct/r.Window))
	case isBucket && r.bucket == old.bucket, !isBucket && r.Algorithm == old.Algorithm && r.Window == old.Window:
		return s
	case r.Algorithm == SlidingLog && old.Algorithm == SlidingLog:
		return old.Add(s, now, 0) // drops the requests that have left the old window
	case isBucket && r.bucket.unit == old.bucket.unit:
		return old.Add(s, now, 0) // drains it at the old rate until now
	default:
		return r.Add(State{}, now, min(used, MaxProduct/r.Window))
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
