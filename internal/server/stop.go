package server

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A server stops in one of two ways. If its sockets close with it, it closes them at once, so
// that clients go elsewhere. If a service manager keeps them, it hands them over.
const (
	// stopGrace bounds both ways. With noticeGrace it is under the 10 s that Docker
	// allows before it kills.
	stopGrace = 8 * time.Second
	// lastCallGrace is the part of that in which a handover makes new clients wait.
	lastCallGrace = 3 * time.Second

	// A request may be on its way on a connection that is new or idle. These say how long
	// each way waits for it. A handover can afford more, since it still serves meanwhile.
	closingPatience  = 500 * time.Millisecond
	handoverPatience = 2 * time.Second

	// goodbyeGrace is for what is left to say on a connection that has no request.
	goodbyeGrace = 50 * time.Millisecond
	stopPoll     = 5 * time.Millisecond
)

func (s *Server) stopPorts() {
	if s.manager != nil && s.manager.keepsSockets {
		handOver(s.ports())
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), stopGrace)
	defer cancel()
	var proxyStopped sync.WaitGroup
	if s.proxyPort != nil {
		proxyStopped.Go(func() { s.proxyPort.stop(ctx) })
	}
	// The API stays open meanwhile, to take outcomes and to say that it is not ready.
	s.api.Drain(ctx)
	proxyStopped.Wait()
	s.apiPort.stop(ctx)
}

// stop closes a port, and lets requests finish until ctx ends.
func (p *port) stop(ctx context.Context) {
	p.stopper.begin()
	p.stopAccepting()
	waitWhile(ctx, []*port{p}, (*stopper).expectsARequest)
	p.shutDown(ctx)
}

// handOver stops ports whose new connections will queue for the next process. That cannot
// start before this one has ended, so the ports accept for as long as they can.
func handOver(ports []*port) {
	for _, p := range ports {
		p.stopper.begin()
	}
	// First the connections from before the stop get time to finish. Nobody waits for them.
	ctx, cancel := context.WithTimeout(context.Background(), stopGrace-lastCallGrace)
	defer cancel()
	waitWhile(ctx, ports, (*stopper).hasOldWork)

	// Then clients begin to queue, so only what has begun since the stop is waited for.
	// A download that is still running from before it is cut off.
	for _, p := range ports {
		p.stopAccepting()
	}
	ctx, cancel = context.WithTimeout(context.Background(), lastCallGrace)
	defer cancel()
	waitWhile(ctx, ports, (*stopper).hasNewWork)

	ctx, cancel = context.WithTimeout(context.Background(), goodbyeGrace)
	defer cancel()
	var stopped sync.WaitGroup
	for _, p := range ports {
		stopped.Go(func() { p.shutDown(ctx) })
	}
	stopped.Wait()
}

// waitWhile returns once a condition holds for none of the ports, or ctx has ended.
func waitWhile(ctx context.Context, ports []*port, holds func(*stopper) bool) {
	for ctx.Err() == nil && slices.ContainsFunc(ports, func(p *port) bool { return holds(&p.stopper) }) {
		time.Sleep(stopPoll)
	}
}

// serve starts to accept connections, and reports to failed if that ends before a stop.
func (p *port) serve(failed chan<- error) {
	p.server.Handler = p.stopper.announce(p.server.Handler)
	p.stopper.accepting.Go(func() {
		if err := p.server.Serve(p.listener); !p.stopper.stopping.Load() {
			failed <- fmt.Errorf("serving on %s: %w", addressOf(p.listener), err)
		}
	})
}

// stopAccepting returns once the stopper knows of every connection that was accepted.
// [http.Server.Shutdown] would not do: it drops any request that arrives after it.
func (p *port) stopAccepting() {
	p.listener.Close()
	p.stopper.accepting.Wait()
}

// shutDown closes the connections that have no request, and the rest when ctx ends.
func (p *port) shutDown(ctx context.Context) {
	p.server.RegisterOnShutdown(p.stopper.closeUnused)
	if p.server.Shutdown(ctx) != nil {
		p.server.Close()
	}
}

// A stopper knows what a port's connections are doing, and so when the port can stop.
type stopper struct {
	stopping  atomic.Bool
	accepting sync.WaitGroup
	// lateRequests are in flight, and have begun since the stop. With HTTP/2, one can be
	// on a connection that has been busy since before it.
	lateRequests atomic.Int64

	mu    sync.Mutex
	conns map[net.Conn]activity
}

// An activity is what one connection is doing.
type activity struct {
	isUnused bool      // no request has come on it yet
	isBusy   bool      // it has a request
	isOld    bool      // neither it nor a request on it has begun since the stop
	since    time.Time // when its state last changed, or the stop if that was later
}

// isDue reports whether a request could still be on its way.
func (a activity) isDue(patience time.Duration) bool {
	return !a.isBusy && time.Since(a.since) < patience
}

// note is for [http.Server.ConnState].
func (s *stopper) note(c net.Conn, state http.ConnState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if state == http.StateClosed || state == http.StateHijacked {
		delete(s.conns, c)
		return
	}
	if s.conns == nil {
		s.conns = map[net.Conn]activity{}
	}
	a := activity{isUnused: state == http.StateNew, isBusy: state == http.StateActive}
	if s.stopping.Load() {
		a.isOld, a.since = state == http.StateIdle && s.conns[c].isOld, time.Now()
	}
	s.conns[c] = a
}

// begin starts the stop. From now on, each answer is the last on its connection.
func (s *stopper) begin() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopping.Store(true)
	now := time.Now()
	for c, a := range s.conns {
		a.isOld, a.since = true, now
		s.conns[c] = a
	}
}

// announce tells clients during a stop not to use their connections again. An upgrade's
// answer is left alone, since it needs that header to say Upgrade.
func (s *stopper) announce(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.stopping.Load() && r.Header.Get("Upgrade") == "" {
			w.Header().Set("Connection", "close") // net/http makes a GOAWAY of it in HTTP/2
			s.lateRequests.Add(1)
			defer s.lateRequests.Add(-1)
		}
		next.ServeHTTP(w, r)
	})
}

func (s *stopper) expectsARequest() bool {
	return s.has(func(a activity) bool { return a.isDue(closingPatience) })
}

func (s *stopper) hasOldWork() bool {
	return s.has(func(a activity) bool { return a.isOld && (a.isBusy || a.isDue(handoverPatience)) })
}

func (s *stopper) hasNewWork() bool {
	return s.lateRequests.Load() > 0 || s.has(func(a activity) bool { return !a.isOld && (a.isBusy || a.isDue(handoverPatience)) })
}

func (s *stopper) has(matches func(activity) bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.conns {
		if matches(a) {
			return true
		}
	}
	return false
}

// closeUnused is for the connections that browsers and pools open ahead of need.
// [http.Server.Shutdown] would wait five seconds for each, and serve no request on them.
func (s *stopper) closeUnused() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c, a := range s.conns {
		if a.isUnused {
			go c.Close() // TLS may wait to say goodbye
		}
	}
}
