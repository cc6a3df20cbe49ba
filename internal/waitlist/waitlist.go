// Package waitlist queues the attempts that wait for others in flight, and the
// requests that wait for room in a limit.
//
// Only the first waiter on a key is woken. When it leaves, the next one tries
// at once, so a settlement costs a few decisions however long the queue is.
package waitlist

import (
	"context"
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"
)

// The most waiters on one key, and in one list.
const (
	MaxPerKey = 1024
	MaxTotal  = 4096
)

// pollInterval is how often the first waiter tries again unprompted. Nothing
// wakes it when a reservation lapses or is settled by another process.
const pollInterval = 50 * time.Millisecond

var seed = maphash.MakeSeed()

// A List is a set of queues by key. The zero value is empty.
type List[K comparable] struct {
	waiting atomic.Int64
	shards  [16]shard[K]
}

type shard[K comparable] struct {
	mu     sync.Mutex
	queues map[K]*queue
}

type queue struct {
	length int
	turn   chan struct{} // full while a waiter is first
	wake   chan struct{}
}

func (l *List[K]) shard(key K) *shard[K] {
	return &l.shards[maphash.Comparable(seed, key)%uint64(len(l.shards))]
}

// Wait queues on a key and calls try whenever that may be worth it, until try
// returns true or ctx ends. It returns false at once if there is no room.
func (l *List[K]) Wait(ctx context.Context, key K, try func() bool) bool {
	return l.WaitPaced(ctx, key, func() (time.Duration, bool) { return pollInterval, try() })
}

// WaitPaced is [List.Wait] for a try that knows how soon another is worth it.
func (l *List[K]) WaitPaced(ctx context.Context, key K, try func() (pause time.Duration, done bool)) bool {
	q := l.join(key)
	if q == nil {
		return false
	}
	defer l.leave(key, q)

	select {
	case q.turn <- struct{}{}:
		defer func() { <-q.turn }()
	case <-ctx.Done():
		return true
	}
	for ctx.Err() == nil {
		pause, done := try()
		if done {
			break
		}
		select {
		case <-q.wake:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	return true
}

// Has reports whether anything waits on a key.
func (l *List[K]) Has(key K) bool {
	sh := l.shard(key)
	sh.mu.Lock()
	defer sh.mu.Unlock()
	return sh.queues[key] != nil
}

func (l *List[K]) join(key K) *queue {
	sh := l.shard(key)
	sh.mu.Lock()
	defer sh.mu.Unlock()
	q := sh.queues[key]
	if l.waiting.Add(1) > MaxTotal || q != nil && q.length >= MaxPerKey {
		l.waiting.Add(-1)
		return nil
	}
	if sh.queues == nil {
		sh.queues = map[K]*queue{}
	}
	if q == nil {
		q = &queue{turn: make(chan struct{}, 1), wake: make(chan struct{}, 1)}
		sh.queues[key] = q
	}
	q.length++
	return q
}

func (l *List[K]) leave(key K, q *queue) {
	sh := l.shard(key)
	sh.mu.Lock()
	defer sh.mu.Unlock()
	l.waiting.Add(-1)
	if q.length--; q.length == 0 {
		delete(sh.queues, key)
	}
}

// Wake prompts the first waiter on a key, if there is one.
func (l *List[K]) Wake(key K) {
	if l.waiting.Load() == 0 {
		return
	}
	sh := l.shard(key)
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if q := sh.queues[key]; q != nil {
		select {
		case q.wake <- struct{}{}:
		default:
		}
	}
}
