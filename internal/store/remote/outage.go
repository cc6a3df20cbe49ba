package remote

import (
	"context"
	"fmt"
	"time"

	"github.com/slowdoor/slowdoor/internal/store"
)

const (
	// redialInterval is the pause before each try to end an outage.
	redialInterval = 500 * time.Millisecond

	// If an outage begins within lastingRecovery of the last one's end, the first
	// pause is twice what it was then, up to longestPause.
	lastingRecovery = 5 * time.Second
	longestPause    = 30 * time.Second

	// handoverWait is how long the report of a recovery, and closing the store, wait for
	// the handover of what was counted alone. After a recovery the rest follows.
	handoverWait = 2 * time.Second
)

// MayRead returns an error if the server cannot even be read.
func (s *Supervisor) MayRead(link *Link) error {
	if link.Alive.Err() != nil {
		return s.Unavailable(link)
	}
	if link.Writable.Err() != nil {
		s.failures.Add(1) // whatever this call decides, the server will not store it
	}
	return nil
}

// MayWrite returns the error of any outage.
func (s *Supervisor) MayWrite(link *Link) error {
	if link.Writable.Err() != nil {
		return s.Unavailable(link)
	}
	return nil
}

// Unavailable counts a call that has met an outage, and returns its error.
func (s *Supervisor) Unavailable(link *Link) error {
	s.failures.Add(1)
	return store.Unavailable(context.Cause(link.Writable))
}

// supervise reports each outage and ends it, until the store is closed. It is
// the only goroutine that reports, so the reports are in order.
func (s *Supervisor) supervise() {
	var pause time.Duration
	for {
		link, since := s.driver.Link(), time.Now()
		if link.Writable.Err() == nil {
			go s.keepHandingOver(link)
			s.watchReplicas(link)
		}
		message := "%s is unavailable (%v); each guard and limit decides by its on_outage until it is back"
		if link.Alive.Err() == nil {
			message = "%s takes no writes (%v); what it holds is still obeyed, and beyond that each guard and limit decides by its on_outage"
		}
		s.tell(store.Failed, fmt.Sprintf(message, s.driver.Name, context.Cause(link.Writable)))
		if time.Since(since) >= lastingRecovery {
			pause = 0
		}
		pause = min(max(2*pause, redialInterval), longestPause)
		if !s.awaitRecovery(pause) {
			return
		}
		s.handOverBriefly()
		s.tell(store.Recovered, "")
	}
}

// tell reports, unless the store has been closed.
func (s *Supervisor) tell(kind, message string) {
	if s.open.Err() == nil {
		s.report(kind, message)
	}
}

// awaitRecovery returns true once the server takes writes again, and false if the store
// is closed first. Meanwhile it keeps a connection to a server that can be read.
func (s *Supervisor) awaitRecovery(pause time.Duration) bool {
	for warned := false; ; pause = redialInterval {
		select {
		case <-s.open.Done():
			return false
		case <-time.After(pause):
		}
		err := s.connect()
		if err == nil && !s.Health().Down {
			return true
		}
		s.failures.Add(1)
		if hint := s.driver.SetupHint(err); hint != "" && !warned {
			warned = true
			s.tell(store.Warning, fmt.Sprintf("%s answers, but the outage goes on (%v); %s", s.driver.Name, err, hint))
		}
	}
}

// WhileUp implements [store.Shared].
func (s *Supervisor) WhileUp(handOver func(context.Context)) { s.handOver.Store(&handOver) }

func (s *Supervisor) handOverBriefly() {
	ctx, cancel := context.WithTimeout(s.driver.Link().Writable, handoverWait)
	defer cancel()
	(*s.handOver.Load())(ctx)
}

// keepHandingOver runs until the next outage. It has work only after one.
func (s *Supervisor) keepHandingOver(link *Link) {
	for {
		(*s.handOver.Load())(link.Writable)
		select {
		case <-link.Writable.Done():
			return
		case <-time.After(announceInterval):
		}
	}
}

// Reached implements [store.Shared].
func (s *Supervisor) Reached() bool { return s.reached.Load() }

// Health implements [store.Backend].
func (s *Supervisor) Health() store.Health {
	return store.Health{Down: s.driver.Link().Writable.Err() != nil, Failures: s.failures.Load()}
}
