package share

// What a connection takes in memory, in bytes, rounded up from measurements.
const (
	// ordinaryRequest is the part of a request that comes with its connection. A request
	// with 20 header lines can have about 6 KB before it takes more.
	ordinaryRequest = 16 << 10

	connectionCost = 20<<10 + ordinaryRequest // its goroutine and buffers
	tlsCost        = 32 << 10
	handlingCost   = 16 << 10
	forwardingCost = 80 << 10                 // a connection to the app, and the buffers for a WebSocket
	http2Cost      = 96 << 10                 // more goroutines, buffers for frames, and tables for headers
	streamCost     = 16<<10 + ordinaryRequest // its goroutine and buffers

	// A header line takes a place in a map, and in each copy of the map. That is why
	// 64 KB of short lines take a megabyte or more.
	lineCost = 200
	byteCost = 2 // buffers grow by doubling
)

// beyondOrdinary returns the part of a request's memory that counts as [RequestMemory].
func beyondOrdinary(request int64) int64 { return max(0, request-ordinaryRequest) }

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

// A size is a listener's limits, and what its holders weigh against them.
type size struct {
	limit [resources]int64

	place, file int64 // the weight of one among maxConnections, and of one file
	connection  int64 // the memory of an idle one
	forwards    bool
}

// sizeFor gives connections a third of the memory, and large requests an eighth. The rest
// is for the store, and for garbage.
func sizeFor(cfg Config) size {
	const enough = 1 << 40 // and far from overflowing
	memory := min(cfg.Budget.Memory, enough)
	total := memory / 3
	s := size{
		limit: [resources]int64{total, min(max(memory/8, minRequestMemory), maxRequestMemory)},
		place: total / maxConnections, file: total / max(cfg.Budget.Files, 1),
		connection: connectionCost, forwards: cfg.Forwards,
	}
	if cfg.TLS != nil {
		s.connection += tlsCost
	}
	return s
}

// weigh returns a holder's weight among [Connections]. That is its memory, its files or its
// place among maxConnections, whichever is the largest part of what there is.
func (s *size) weigh(k kind, at stage, extraMemory int64) int64 {
	memory, files := s.connection, int64(1)
	switch k {
	case http2Conn:
		memory += http2Cost
	case http2Stream:
		memory, files = streamCost, 0
	}
	if at == busy && k != http2Conn {
		memory += handlingCost
		if s.forwards {
			memory, files = memory+forwardingCost, files+1
		}
	}
	return max(memory+extraMemory, s.place, files*s.file)
}
