package share

import (
	"context"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor/internal/ident"
)

// A holder has a claim in the room, and takes turns at the processor. It is a connection,
// or one request on an HTTP/2 connection.
type holder struct {
	listener *Listener
	number   uint64          // the connection's
	ctx      context.Context // ends when the holder does
	cut      func()          // ends a holder that has been shed, without waiting

	lastActive atomic.Int64         // nanoseconds since the listener's start
	turn       atomic.Pointer[turn] // at the processor, if it has one

	mu      sync.Mutex
	account account
	claimed claim
}

// A kind is a kind of holder.
type kind int

const (
	http1Conn kind = iota
	http2Conn
	http2Stream
)

// An account is what a holder's claim is worked out from.
type account struct {
	kind    kind
	peer    netip.Addr // invalid until it is known
	isProxy bool
	behind  netip.Addr // the client of a proxy's current request

	stage      stage
	request    int64 // the memory that the current request takes
	buffers    int64 // for its body and its answer, where those go over HTTP/2
	tlsBuffers int64 // beyond tlsCost

	// These are for an HTTP/2 connection, whose request is the headers being decoded.
	streams        int // that are being handled
	backlog        backlog
	decoderBuffers int64
}

// change edits the account, and tells the room if that changes the claim.
func (h *holder) change(edit func(*account)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	a := &h.account
	edit(a)

	next := claim{client: client{alone: h.number}, ip: a.peer, stage: a.stage, carriesOthers: a.isProxy && a.streams > 0}
	if a.behind.IsValid() {
		next.client, next.ip = client{address: ident.Client(a.behind)}, a.behind
	} else if a.peer.IsValid() && !a.isProxy {
		next.client = client{address: ident.Client(a.peer)}
	}
	next.weight[Connections] = h.listener.size.weigh(a.kind, a.stage, a.buffers+a.backlog.ordinary())
	next.weight[RequestMemory] = beyondOrdinary(a.request) + a.tlsBuffers + a.backlog.large + a.decoderBuffers
	if next != h.claimed {
		h.claimed = next
		h.listener.room.update(h, next)
	}
}

// charge adds to the memory of the current request, and returns the sum.
func (h *holder) charge(memory int64) (sum int64) {
	h.change(func(a *account) {
		a.request += memory
		sum = a.request
	})
	return sum
}

func (h *holder) touch() { h.lastActive.Store(int64(time.Since(h.listener.start))) }

// takeTurn waits for the processor. It reports false if the holder has ended.
func (h *holder) takeTurn() bool {
	if h.turn.Load() != nil {
		return true
	}
	h.mu.Lock()
	who, large := h.claimed.client, h.account.request > ordinaryRequest
	h.mu.Unlock()
	t := h.listener.cfg.Processor.queueFor(large).take(h.ctx, who)
	h.turn.Store(t)
	return t != nil
}

func (h *holder) endTurn() {
	if t := h.turn.Swap(nil); t != nil {
		t.end()
	}
}
