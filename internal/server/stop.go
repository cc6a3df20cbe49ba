package server

import (
	"context"
	"net"
	"net/http"
	"sync"
)

// A stopper knows what a port has to close when it stops.
type stopper struct {
	unused sync.Map // of the connections that have sent nothing yet
}

// note is for [http.Server.ConnState].
func (s *stopper) note(c net.Conn, state http.ConnState) {
	if state == http.StateNew {
		s.unused.Store(c, true)
	} else {
		s.unused.Delete(c)
	}
}

// stop lets requests finish until ctx ends, and then cuts them off.
func (p *port) stop(ctx context.Context) {
	// Browsers and pools open connections ahead of need, and Shutdown would
	// wait five seconds for each, though it serves no new request on them.
	p.server.RegisterOnShutdown(func() {
		for c := range p.stopper.unused.Range {
			c.(net.Conn).Close()
		}
	})
	if p.server.Shutdown(ctx) != nil {
		p.server.Close()
	}
}
