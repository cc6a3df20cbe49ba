package share

import (
	"context"
	"io"
	"net/http"
)

// MaxHeaderLines bounds the work of copying and forwarding a request's headers, which is
// done without a turn. Browsers send about 20.
const MaxHeaderLines = 1000

// Begin charges a request that net/http has read to its client. It reports false if the
// request has more than [MaxHeaderLines].
func Begin(r *http.Request) bool {
	lines, size := 0, len(r.Method)+len(r.RequestURI)+len(r.Host)
	for name, values := range r.Header {
		lines += len(values)
		for _, value := range values {
			size += len(name) + len(value)
		}
	}
	c := connOf(r.Context())
	c.change(func(a *account) {
		a.stage, a.request = busy, int64(byteCost*size+lineCost*lines)
		if a.isProxy {
			a.behind = c.listener.cfg.ClientOf(r)
		}
	})
	return lines <= MaxHeaderLines
}

// TakeTurn waits until a request may use the processor, for work whose cost its client can
// choose. Call [EndTurn] before anything else that may wait. If the connection is shed
// meanwhile, it ends the handler by a panic with [http.ErrAbortHandler].
//
// Like the functions below, it takes the request's context, and works too for a request
// that did not come through a [Listener].
func TakeTurn(ctx context.Context) {
	if c := connOf(ctx); c != nil && !c.takeTurn() {
		panic(http.ErrAbortHandler)
	}
}

// EndTurn gives up the request's turn, if it has one.
func EndTurn(ctx context.Context) {
	if c := connOf(ctx); c != nil {
		c.endTurn()
	}
}

// ReadAll is [io.ReadAll] for a request's body, whose memory it charges to the client. A
// request that has a turn gives it up meanwhile, and then waits for another.
func ReadAll(ctx context.Context, body io.Reader) ([]byte, error) {
	c := connOf(ctx)
	if c == nil {
		return io.ReadAll(body)
	}
	hadTurn := c.turn.Load() != nil
	c.endTurn()
	c.change(func(a *account) { a.stage = waiting })
	data, err := io.ReadAll(chargedBody{body, c})
	c.change(func(a *account) { a.stage = busy })
	if hadTurn {
		TakeTurn(ctx)
	}
	return data, err
}

type chargedBody struct {
	io.Reader
	conn *conn
}

func (b chargedBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	b.conn.charge(byteCost * int64(n))
	return n, err
}
