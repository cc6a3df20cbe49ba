package rule

// MostFailures returns the most attempts that the rule admits on one key within
// less than a span, if they all fail, however they are timed.
func (r *Rule) MostFailures(span int64) int64 {
	if r.IsWindow() {
		return r.mostInWindows(span - 1)
	}
	// The debt grows until the wait is a whole drain. From then on it takes one
	// forgiven failure to make another.
	debt := int64(r.Free)
	for n := 0; doubled(r.Wait, n, r.Drain) < r.Drain; n++ {
		debt++
	}
	return debt + (span-1)/r.Drain
}

// mostInWindows assumes the best strategy. A guesser can sit through some locks,
// stop one failure short of the next, and wait a window for the doubling to start
// over. The first loop finds the best rate of such rounds. The second adds a last
// round, which needs no such wait and so goes through as many locks as still fit.
func (r *Rule) mostInWindows(span int64) (most int64) {
	each := int64(r.MaxFailures)
	rate := float64(each) / float64(r.MaxLock) // from the longest locks alone
	for locks, locked := 0, int64(0); locks <= 64 && locked+r.Window <= span; locks++ {
		rate = max(rate, float64(int64(locks+1)*each-1)/float64(locked+r.Window))
		locked += doubled(r.Lock, locks, r.MaxLock)
	}
	for locks, locked := 0, int64(0); locks <= 64 && locked <= span; locks++ {
		n := int64(locks+1) * each
		if left := span - locked; left >= min(r.Window, r.MaxLock) {
			n += int64(rate * float64(left))
		}
		most = max(most, n)
		locked += doubled(r.Lock, locks, r.MaxLock)
	}
	return most
}
