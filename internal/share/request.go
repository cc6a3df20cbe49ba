package share

import (
	"context"
	"io"
	"net/http"
)

// MaxHeaderLines bounds the work of copying and forwarding a request's headers, which is
// done without a turn. Browsers send about 20.
const MaxHeaderLines = 1000

// Handler charges each request that net/http has read to its client, and sets its TLS field.
// It passes the request to next, or to tooLarge if it has more than [MaxHeaderLines].
func Handler(next, tooLarge http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := r.Context().Value(connKey{}).(*conn)
		r.TLS = c.tlsState
		lines, memory := weighHeaders(r)
		handler := next
		if lines > MaxHeaderLines {
			handler = tooLarge
		}
		if c.isHTTP2.Load() {
			c.serveStream(handler, w, r, memory)
			return
		}
		c.begin(r, memory)
		handler.ServeHTTP(w, r)
	})
}

func weighHeaders(r *http.Request) (lines int, memory int64) {
	// A trailer that is announced takes a place in a map, as a header does.
	lines, size := len(r.Trailer), len(r.Method)+len(r.RequestURI)
	if r.Header["Host"] == nil { // HTTP/2 can leave it among the headers
		size += len(r.Host)
	}
	for name, values := range r.Header {
		lines += len(values)
		for _, value := range values {
			size += len(name) + len(value)
		}
	}
	return lines, int64(byteCost*size + lineCost*lines)
}

// begin starts the account of a request whose headers take some memory.
func (h *holder) begin(r *http.Request, memory int64) {
	h.change(func(a *account) {
		a.stage, a.request = busy, memory
		if a.isProxy {
			a.behind = h.listener.cfg.ClientOf(r)
		}
	})
}

// Buffer charges a request for memory that its body or its answer takes on the way through.
func Buffer(ctx context.Context, size int64) {
	if h := holderOf(ctx); h != nil {
		h.change(func(a *account) { a.buffers += size })
	}
}

// SentAhead returns how much of a body an HTTP/2 peer can send before any is read. The
// length is negative if it is not known.
func SentAhead(length, window int64) int64 {
	if length < 0 {
		return window
	}
	return min(length, window)
}

// TakeTurn waits until a request may use the processor, for work whose cost its client can
// choose. Call [EndTurn] before anything else that may wait. If the request is shed or reset
// meanwhile, it ends the handler by a panic with [http.ErrAbortHandler].
//
// Like the functions below, it takes the request's context, and works too for a request
// that did not come through a [Listener].
func TakeTurn(ctx context.Context) {
	if h := holderOf(ctx); h != nil && !h.takeTurn() {
		panic(http.ErrAbortHandler)
	}
}

// EndTurn gives up the request's turn, if it has one.
func EndTurn(ctx context.Context) {
	if h := holderOf(ctx); h != nil {
		h.endTurn()
	}
}

// ReadAll is [io.ReadAll] for a request's body, whose memory it charges to the client. A
// request that has a turn gives it up meanwhile, and then waits for another.
func ReadAll(ctx context.Context, body io.Reader) ([]byte, error) {
	h := holderOf(ctx)
	if h == nil {
		return io.ReadAll(body)
	}
	hadTurn := h.turn.Load() != nil
	h.endTurn()
	h.change(func(a *account) { a.stage = waiting })
	data, err := io.ReadAll(chargedBody{body, h})
	h.change(func(a *account) { a.stage = busy })
	if hadTurn {
		TakeTurn(ctx)
	}
	return data, err
}

type chargedBody struct {
	io.Reader
	holder *holder
}

func (b chargedBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	b.holder.charge(byteCost * int64(n))
	return n, err
}
