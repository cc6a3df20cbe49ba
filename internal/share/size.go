package share

// What a connection takes in memory, in bytes, rounded up from measurements.
const (
	// ordinaryRequest is the part of a request that comes with its connection. A request
	// with 20 header lines can have about 6 KB before it takes more.
	ordinaryRequest = 16 << 10

	connectionCost = 20<<10 + ordinaryRequest // its goroutine and buffers
	tlsCost        = 32 << 10
	handlingCost   = 16 << 10
	forwardingCost = 80 << 10 // a connection to the app, and the buffers for a WebSocket

	// A header line takes a place in a map, and in each copy of the map. That is why
	// 64 KB of short lines take a megabyte or more.
	lineCost = 200
	byteCost = 2 // buffers grow by doubling
)

const (
	maxConnections   = 16_384
	minRequestMemory = 4 << 20 // the costliest single request fits
	maxRequestMemory = 64 << 20
)

// A Budget is what a process has, or the part of it that one listener may count on.
type Budget struct {
	Memory int64 // in bytes
	Files  int64
}

// Part returns some quarters of a budget.
func (b Budget) Part(quarters int64) Budget {
	return Budget{Memory: b.Memory / 4 * quarters, Files: b.Files / 4 * quarters}
}

// A size is a listener's limits, and what one connection weighs against them.
type size struct {
	limit      [resources]int64
	connection [stages]int64
}

// sizeFor gives connections a third of the memory, and large requests an eighth. The rest
// is for the store, and for garbage. A connection weighs as much as its memory, its files
// or its place among maxConnections, whichever is the largest part of what there is.
func sizeFor(cfg Config) size {
	const enough = 1 << 40 // and far from overflowing
	memory := min(cfg.Budget.Memory, enough)
	total := memory / 3
	place, file := total/maxConnections, total/max(cfg.Budget.Files, 1)

	cost := int64(connectionCost)
	if cfg.TLS != nil {
		cost += tlsCost
	}
	s := size{limit: [resources]int64{total, min(max(memory/8, minRequestMemory), maxRequestMemory)}}
	s.connection[waiting] = max(cost, place, file)
	s.connection[busy] = max(cost+handlingCost, place, file)
	if cfg.Forwards {
		s.connection[busy] = max(cost+handlingCost+forwardingCost, place, 2*file)
	}
	return s
}
