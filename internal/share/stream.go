package share

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"
)

// A stream is one request on an HTTP/2 connection, and the writer of its answer. It gives
// the request the time limits that it would have on a connection of its own.
type stream struct {
	holder
	http.ResponseWriter
	wrote bool // some of the answer's body

	timing       sync.Mutex
	control      *http.ResponseController // nil once the handler has returned
	readDeadline time.Time
	isReading    bool
	readOver     *time.Timer
	writeOver    *time.Timer
}

// serveStream counts a request against its client for as long as the handler runs, which for
// a login may be long after the client has reset the stream.
func (c *conn) serveStream(handler http.Handler, w http.ResponseWriter, r *http.Request, memory int64) {
	s := &stream{ResponseWriter: w, control: http.NewResponseController(w)}
	s.listener, s.number, s.ctx = c.listener, c.number, r.Context()
	c.change(func(a *account) {
		a.backlog.remove(memory)
		a.streams, a.stage = a.streams+1, busy
		s.account = account{kind: http2Stream, peer: a.peer, isProxy: a.isProxy, buffers: SentAhead(r.ContentLength, streamWindow)}
	})
	// A reset frees nothing if the client does not read it, so a client of its own loses
	// the whole connection. A trusted proxy loses only the one request.
	if s.cut = c.cut; s.account.isProxy {
		s.cut = func() { go s.reset() }
	}
	if r.Trailer != nil {
		memory += trailersCost
	}
	s.touch()
	c.listener.room.enter(&s.holder)
	defer c.endStream(s)
	s.begin(r, memory)

	r = r.WithContext(context.WithValue(r.Context(), holderKey{}, &s.holder))
	r.Body = streamBody{r.Body, s}
	handler.ServeHTTP(s, r)
	s.endTurn()
	if s.wrote {
		// net/http would send the rest later, with no time limit and out of the account.
		_ = s.FlushError() // fails only if the client has left
	}
}

func (c *conn) endStream(s *stream) {
	s.endTurn()
	s.timing.Lock()
	s.control = nil
	s.timing.Unlock()
	c.awaitWrite() // if the client has stopped reading, net/http still holds the request
	c.listener.room.leave(&s.holder)
	c.change(func(a *account) {
		if a.streams--; a.streams == 0 {
			a.stage = waiting
		}
	})
}

// longAgo is a deadline that takes effect at once.
var longAgo = time.Unix(1, 0)

func (s *stream) reset() { s.expire((*http.ResponseController).SetWriteDeadline) }

func (s *stream) endBody() { s.expire((*http.ResponseController).SetReadDeadline) }

func (s *stream) expire(setDeadline func(*http.ResponseController, time.Time) error) {
	s.timing.Lock()
	defer s.timing.Unlock()
	if s.control != nil {
		_ = setDeadline(s.control, longAgo) // HTTP/2 has both deadlines
	}
}

func (s *stream) Write(b []byte) (int, error) {
	s.wrote = true
	defer s.startWrite().Stop()
	return s.ResponseWriter.Write(b)
}

// FlushError is for [http.ResponseController].
func (s *stream) FlushError() error {
	defer s.startWrite().Stop()
	return http.NewResponseController(s.ResponseWriter).Flush()
}

// startWrite returns a timer that resets the stream unless it is stopped.
func (s *stream) startWrite() *time.Timer {
	s.endTurn()
	s.touch()
	if timeout := s.listener.cfg.WriteTimeout; s.writeOver == nil {
		s.writeOver = time.AfterFunc(timeout, s.reset)
	} else {
		s.writeOver.Reset(timeout)
	}
	return s.writeOver
}

// SetReadDeadline is for [http.ResponseController]. As on a connection, the deadline counts
// only during a Read. net/http's own would end an upload while it waits for a slow app.
func (s *stream) SetReadDeadline(t time.Time) error {
	s.timeRead(func() { s.readDeadline = t })
	return nil
}

// timeRead makes a change, and then starts or stops the timer to suit.
func (s *stream) timeRead(change func()) {
	s.timing.Lock()
	defer s.timing.Unlock()
	change()
	switch runs := s.isReading && !s.readDeadline.IsZero(); {
	case runs && s.readOver == nil:
		s.readOver = time.AfterFunc(time.Until(s.readDeadline), s.endBody)
	case runs:
		s.readOver.Reset(time.Until(s.readDeadline))
	case s.readOver != nil:
		s.readOver.Stop()
	}
}

type streamBody struct {
	io.ReadCloser
	stream *stream
}

func (b streamBody) Read(p []byte) (int, error) {
	s := b.stream
	s.endTurn() // nobody may keep a turn while waiting for a client
	s.timeRead(func() { s.isReading = true })
	defer s.timeRead(func() { s.isReading = false })
	defer s.touch()
	return b.ReadCloser.Read(p)
}
