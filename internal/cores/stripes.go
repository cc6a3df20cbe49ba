package cores

import "sync"

// StripeCount is the most callers that hold a stripe at once.
const StripeCount = 4

// Stripes are locks for a table that is kept in several copies, which are added up when it is
// read. A core stays with one stripe for as long as no other wants it, so that its copy stays in
// that core's cache. Until two callers meet, only the first is used. The zero value is ready.
type Stripes struct {
	locks [StripeCount]struct {
		sync.Mutex
		_ [56]byte // the rest of a cache line
	}
	last sync.Pool // for each core, a *int with the stripe that it had last
}

// Lock locks any stripe, and returns its number.
func (s *Stripes) Lock() int {
	last, ok := s.last.Get().(*int)
	if !ok {
		last = new(int)
	}
	i := *last
	for tries := 1; !s.locks[i].TryLock(); tries++ {
		i = (i + 1) % StripeCount
		if *last = i; tries == StripeCount {
			s.locks[i].Lock()
			break
		}
	}
	s.last.Put(last)
	return i
}

// Unlock unlocks a stripe.
func (s *Stripes) Unlock(i int) { s.locks[i].Unlock() }

// Each calls visit with each stripe in turn, while that is locked.
func (s *Stripes) Each(visit func(i int)) {
	for i := range s.locks {
		s.locks[i].Lock()
		visit(i)
		s.locks[i].Unlock()
	}
}
