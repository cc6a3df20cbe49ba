package meter

import "math/bits"

// A bucket serves both bucket algorithms. Used is its level at At: a request
// adds unit to it, and flow drains out every span milliseconds. It holds what has
// been used rather than what is left, so it still means something under a new rate.
type bucket struct{ unit, flow, span int64 }

// tokenBucket is exact: its units make the flow a whole number.
func tokenBucket(spec Spec) bucket { return bucket{unit: spec.Window, flow: spec.Count, span: 1} }

// leakyBucket rounds as nginx's limit_req does, to thousandths of a request a
// second. Rates that nginx cannot express are exact, since that rounding would
// turn ten a day into none.
func leakyBucket(spec Spec) bucket {
	const second = 1000
	if spec.Window != second && spec.Window != minute {
		return tokenBucket(spec)
	}
	return bucket{unit: 1000, flow: spec.Count * 1000 * second / spec.Window, span: second}
}

func (b bucket) timeToDrain(amount int64) int64 { return divideUp(amount*b.span, b.flow) }

func (b bucket) level(s State, now int64) int64 {
	// A key may have been idle for years, so the product can overflow.
	overflow, drained := bits.Mul64(uint64(b.flow), uint64(now-s.At))
	if b.span > 1 { // spares the token bucket a division
		drained /= uint64(b.span)
	}
	if overflow != 0 || drained >= uint64(s.Used) {
		return 0
	}
	return s.Used - int64(drained)
}

func (b bucket) used(s State, now int64) int64 { return divideUp(b.level(s, now), b.unit) }

func (b bucket) fallsTo(s State, n int64) int64 { return s.At + b.timeToDrain(s.Used-n*b.unit) }

func (b bucket) add(s State, now, cost int64) State {
	return State{Used: b.level(s, now) + cost*b.unit}
}

// delay is how long a request is held back: until no more than the undelayed
// number of requests are ahead of it in the bucket.
func (b bucket) delay(s State, now, cost, undelayed int64) int64 {
	return max(0, b.level(s, now)+(cost-1-undelayed)*b.unit) * b.span / b.flow
}
