package remote

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"
)

// A Link is the condition of one connection to the server. An outage ends it for good.
type Link struct {
	Alive context.Context
	End   context.CancelCauseFunc

	// Writable ends with Alive, or earlier if the server is full. Reading goes on then.
	Writable    context.Context
	StopWriting context.CancelCauseFunc
}

// NewLink returns a link that ends with ctx, or before.
func NewLink(ctx context.Context) *Link {
	var l Link
	l.Alive, l.End = context.WithCancelCause(ctx)
	return l.Renewed()
}

// FailedLink stands for a connection that could not be made.
func FailedLink(cause error) *Link {
	l := NewLink(context.Background())
	l.End(cause)
	return l
}

// Renewed returns a link for the same connection, on which writing may be tried again.
func (l *Link) Renewed() *Link {
	renewed := &Link{Alive: l.Alive, End: l.End}
	renewed.Writable, renewed.StopWriting = context.WithCancelCause(l.Alive)
	return renewed
}

// An Exchange is one request to the server and its reply.
type Exchange func(context.Context) error

// patienceSteps is how many pieces the second half of a timeout is waited in. It is several
// times as many turns at a processor as the goroutines of one exchange need between them.
const patienceSteps = 32

// Timed runs an exchange, and ends the link if the server is too slow for it.
//
// A plain deadline would also pass while this process is short of processor time, with
// the reply unread in its socket, and so any client could cause an outage by keeping the
// process busy. So the time is counted in steps, and after each the count goes to the back
// of the queue for a processor. However long it waits there, the exchange has had a turn too.
func (l *Link) Timed(timeout time.Duration, exchange Exchange) error {
	var answered atomic.Bool
	timer := time.AfterFunc(timeout/2, func() {
		for step := 0; step < patienceSteps && !answered.Load(); step++ {
			time.Sleep(timeout / 2 / patienceSteps)
			runtime.Gosched()
		}
		if !answered.Load() {
			l.End(fmt.Errorf("no answer within %v", timeout))
		}
	})
	defer timer.Stop()
	defer answered.Store(true)
	return exchange(l.Alive)
}

// MaxContention is how long an update may spend waiting for other updates of the
// same keys, and deciding again after them.
const MaxContention = 5 * time.Second

// ParseTimeout reads the option of a store's URL that bounds one round trip.
func ParseTimeout(text string) (time.Duration, error) {
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout < time.Millisecond || timeout > time.Minute {
		return 0, errors.New("has a timeout that is not a time from 1ms to 1m")
	}
	return timeout, nil
}
