package postgres

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/slowdoor/slowdoor/internal/store/remote"
)

// A queue has the calls that wait for a batch. It has one batch under way at a time, so the
// calls of one process never race for a row, and however many there are they share one commit.
//
// It has no goroutine. The first caller in the queue runs a batch, and the last of that batch's
// callers to leave wakes the next. If the leader did so at once, callers who come straight back
// would just miss the next batch, and there would be twice as many commits.
type queue struct {
	mu      sync.Mutex
	waiting []*call
	busy    bool
	taken   int // the calls of the current batch that have yet to leave
}

// A call is one decision on some rows.
type call struct {
	keys [][]byte

	// decide gets the rows of the keys, as the earlier calls of its batch have left them, and
	// reports whether it has changed any. It may run again. If it fails it must change none.
	decide func(now int64, rows []*row) (changed bool, err error)

	giveUp   time.Time
	wake     chan struct{} // it has been answered, or it leads
	leads    bool
	answered bool
	err      error
}

func (c *call) answer(err error) {
	if !c.answered {
		c.answered, c.err = true, err
		c.wake <- struct{}{}
	}
}

// batchKeys bounds a batch, unless its first call alone has more keys.
const batchKeys = 512

// errAbandoned is for the other calls of a batch in which a decision has panicked.
var errAbandoned = errors.New("another decision of the same batch has panicked")

// submit returns a call's error once its changes are stored. ctx only ends the wait for a batch.
func (s *Store) submit(ctx context.Context, q *queue, c *call) error {
	if err := s.MayRead(s.conn.Load().Link); err != nil {
		return err
	}
	c.giveUp, c.wake = time.Now().Add(remote.MaxContention), make(chan struct{}, 1)
	if !q.join(c) {
		select {
		case <-c.wake:
		case <-ctx.Done():
			if q.withdraw(c) {
				return ctx.Err()
			}
			<-c.wake
		}
	}
	defer q.leave()
	if c.leads {
		calls := q.take()
		defer func() {
			for _, c := range calls {
				c.answer(errAbandoned)
			}
		}()
		s.runBatch(slices.Clone(calls))
	}
	return c.err
}

// join adds a call, and reports whether it leads at once.
func (q *queue) join(c *call) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting, c.leads, q.busy = append(q.waiting, c), !q.busy, true
	return c.leads
}

// withdraw removes a call, unless it is in a batch or has to lead one.
func (q *queue) withdraw(c *call) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.waiting, c)
	if i < 0 || c.leads {
		return false
	}
	q.waiting = slices.Delete(q.waiting, i, i+1)
	return true
}

// take removes the calls of the next batch, of which the first is the leader's.
func (q *queue) take() []*call {
	q.mu.Lock()
	defer q.mu.Unlock()
	n, keys := 1, len(q.waiting[0].keys)
	for ; n < len(q.waiting) && keys+len(q.waiting[n].keys) <= batchKeys; n++ {
		keys += len(q.waiting[n].keys)
	}
	calls := slices.Clone(q.waiting[:n])
	q.waiting, q.taken = slices.Delete(q.waiting, 0, n), n
	return calls
}

// leave is for each call that has been in a batch. The last one starts the next batch.
func (q *queue) leave() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.taken--; q.taken > 0 {
		return
	}
	if q.busy = len(q.waiting) > 0; q.busy {
		q.waiting[0].leads = true
		q.waiting[0].wake <- struct{}{}
	}
}
