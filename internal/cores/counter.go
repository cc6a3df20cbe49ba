package cores

import (
	"sync"
	"sync/atomic"
)

// A Counter is a sum that several cores add to. With one atomic integer, each addition would
// have to fetch its memory from the core that made the last. The zero value is zero.
type Counter struct {
	parts [StripeCount]struct {
		atomic.Int64
		_ [56]byte // the rest of a cache line
	}
}

var (
	partsGiven atomic.Uint32
	ownPart    = sync.Pool{New: func() any { return new(partsGiven.Add(1) % StripeCount) }} // a pool has an item for each core
)

// Increment adds one.
func (c *Counter) Increment() {
	part := ownPart.Get().(*uint32)
	c.parts[*part].Add(1)
	ownPart.Put(part)
}

// Load returns the sum.
func (c *Counter) Load() (sum int64) {
	for i := range c.parts {
		sum += c.parts[i].Load()
	}
	return sum
}

// Take returns the sum, and starts again from zero.
func (c *Counter) Take() (sum int64) {
	for i := range c.parts {
		sum += c.parts[i].Swap(0)
	}
	return sum
}
