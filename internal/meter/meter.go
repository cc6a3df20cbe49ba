// Package meter is the arithmetic of the limiter's algorithms: pure functions
// of a rule, a key's state and the time. Times are Unix milliseconds, spans are
// milliseconds, and every product stays below 2^53, so that a store can repeat
// the sums exactly in floating point.
package meter

import "slices"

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

// Algorithms lists their names.
var Algorithms = []string{string(SlidingLog), string(SlidingCounter), string(TokenBucket), string(FixedWindow), string(LeakyBucket)}

// MaxProduct bounds a rule's count, and its burst, times its window.
const MaxProduct = 1 << 53

// A Spec is a limit's settings.
type Spec struct {
	Algorithm     Algorithm
	Count, Window int64
	Burst         int64 // the buckets only
	Delay         int64 // the leaky bucket only: the excess that passes undelayed
}

// IsValid reports whether a rule's arithmetic is safe with these settings.
func (s Spec) IsValid() bool {
	return slices.Contains(Algorithms, string(s.Algorithm)) && s.Count > 0 && s.Window > 0 && s.Burst >= 0 &&
		max(s.Count, s.Burst) <= MaxProduct/s.Window
}

// A State is what a rule knows about one key. The zero State is a new key.
type State struct {
	At   int64 // when the last request was admitted
	Used int64 // each algorithm says what this counts
	Log  *Log  // the sliding log only, and not always
}

// An algorithm's methods never get a time before the state's own.
type algorithm interface {
	// used returns how many requests count at now, rounded up.
	used(s State, now int64) int64
	// fallsTo returns when used will first be n or less. It is now more.
	fallsTo(s State, now, n int64) int64
	// add returns Used, and the log, after a request.
	add(s State, now, cost int64) State
}

// A Rule is a Spec made ready for use.
type Rule struct {
	Spec
	capacity  int64 // the most that can count at once
	algorithm algorithm
	bucket    bucket // if that is the algorithm
}

// New returns the rule for a valid spec.
func New(spec Spec) *Rule {
	r := &Rule{Spec: spec, capacity: spec.Count}
	switch spec.Algorithm {
	case SlidingLog:
		r.algorithm = slidingLog{spec.Window}
	case SlidingCounter:
		r.algorithm = slidingCounter{spec.Window}
	case FixedWindow:
		r.algorithm = fixedWindow{spec.Window}
	case TokenBucket:
		r.bucket = tokenBucket(spec)
		r.capacity, r.algorithm = spec.Burst, r.bucket
	case LeakyBucket:
		r.bucket = leakyBucket(spec)
		r.capacity, r.algorithm = spec.Burst+1, r.bucket
	}
	return r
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
	at := max(now, s.At)
	used := r.algorithm.used(s, at)
	v := Verdict{Remaining: max(0, r.capacity-used)}
	switch {
	case cost > r.capacity:
		v.Wait = r.Window // the limit was lowered after the cost was checked
	case cost > v.Remaining:
		v.Wait = r.algorithm.fallsTo(s, at, r.capacity-cost) - now
	case r.Algorithm == LeakyBucket:
		v.Delay = r.bucket.delay(s, at, cost, r.Delay)
	}
	return v
}

// Add records an admitted request. It may change the log that s points to.
func (r *Rule) Add(s State, now, cost int64) State {
	now = max(now, s.At)
	s = r.algorithm.add(s, now, cost)
	s.At = now
	return s
}

// Take is Judge, and then Add if the request fits. The verdict's Remaining is
// what is left after that.
func (r *Rule) Take(s State, now, cost int64) (State, Verdict) {
	if b := &r.bucket; r.Algorithm == TokenBucket && cost <= r.capacity && now >= s.At {
		// The same sums, with the level worked out once.
		level := b.level(s, now)
		room := r.capacity*b.unit - level
		if room < cost*b.unit {
			return s, Verdict{Remaining: max(0, room) / b.unit, Wait: b.fallsTo(s, now, r.capacity-cost) - now}
		}
		return State{At: now, Used: level + cost*b.unit}, Verdict{Remaining: room/b.unit - cost}
	}
	v := r.Judge(s, now, cost)
	if v.Wait == 0 {
		s, v.Remaining = r.Add(s, now, cost), v.Remaining-cost
	}
	return s, v
}

// Used returns how many requests count at now. At zero the state can be
// forgotten, and from [Rule.Capacity] on the key has to wait.
func (r *Rule) Used(s State, now int64) int64 { return r.algorithm.used(s, max(now, s.At)) }

// Expires returns when a state that counts at now will stop counting.
func (r *Rule) Expires(s State, now int64) int64 { return r.algorithm.fallsTo(s, max(now, s.At), 0) }

// Adopt carries a key's history over from the rule that r replaces. Where the
// state cannot be kept as it is, what counted is counted afresh, as of now.
func (r *Rule) Adopt(old *Rule, s State, now int64) State {
	now = max(now, s.At)
	used := old.Used(s, now)
	switch most := r.capacity + r.Count; {
	case used == 0:
		return State{}
	case r.bucket.unit != 0 && used > most:
		// What was within a higher limit could take days to drain at a lower rate.
		return r.Add(State{}, now, min(most, MaxProduct/r.Window))
	case r.algorithm == old.algorithm:
		return s
	case r.Algorithm == SlidingLog && old.Algorithm == SlidingLog:
		return old.Add(s, now, 0) // without what had aged out
	case r.bucket.unit != 0 && r.bucket.unit == old.bucket.unit:
		return old.Add(s, now, 0) // drained at the old rate so far
	default:
		return r.Add(State{}, now, min(used, MaxProduct/r.Window))
	}
}

func divideUp(a, b int64) int64 { return (a + b - 1) / b }
