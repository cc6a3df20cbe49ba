package web

import (
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// These limit how long a client may take over a body. The errors that this file
// ignores come from writers that have no connection to time out.
const (
	// SmallBodyTimeout is how long the whole of a login's or an API call's body may take.
	SmallBodyTimeout = 10 * time.Second
	// StallTimeout is how long an upload may go without a byte.
	StallTimeout = time.Minute
)

// SetBodyTimeout sets a deadline for the whole body. It also covers a body that the
// handler does not want, which net/http reads in order to reuse the connection.
// net/http lifts the deadline once the body has been read.
func SetBodyTimeout(w http.ResponseWriter, r *http.Request, d time.Duration) {
	if r.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(d))
	}
}

// An Upload is a body that may take any time, so long as it keeps moving.
type Upload struct {
	io.ReadCloser
	left    atomic.Int64 // bytes; negative if unknown
	stalled atomic.Bool
	mayRest bool // it is a gRPC stream, which can be silent for as long as it likes
	mu      sync.Mutex
	conn    *http.ResponseController // nil once detached
}

// NewUpload wraps a request's body. Call Detach before the handler returns.
func NewUpload(w http.ResponseWriter, r *http.Request) *Upload {
	u := &Upload{ReadCloser: r.Body, conn: http.NewResponseController(w), mayRest: IsGRPC(r)}
	u.left.Store(r.ContentLength)
	return u
}

// Done reports whether the whole body has been read.
func (u *Upload) Done() bool { return u.left.Load() == 0 }

// Stalled reports whether the client has gone for too long without sending.
func (u *Upload) Stalled() bool { return u.stalled.Load() }

func (u *Upload) Read(b []byte) (int, error) {
	if u.mayRest {
		u.set(time.Time{})
	} else {
		u.set(time.Now().Add(StallTimeout))
	}
	n, err := u.ReadCloser.Read(b)
	u.left.Add(int64(-n))
	if errors.Is(err, http.ErrBodyReadAfterClose) && u.Done() {
		// A transport reads once more after the last byte. If the app is quick, its answer has
		// begun by then, and net/http has closed the body. An error would cut that answer short.
		err = io.EOF
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		u.stalled.Store(true)
	}
	if errors.Is(err, io.EOF) {
		u.left.Store(0)
		u.set(time.Time{})
	}
	return n, err
}

func (u *Upload) set(t time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.conn != nil {
		_ = u.conn.SetReadDeadline(t)
	}
}

// Detach lets go of the connection. A transport may go on reading after the
// handler has returned, when the connection belongs to the next request.
func (u *Upload) Detach() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.conn = nil
}
