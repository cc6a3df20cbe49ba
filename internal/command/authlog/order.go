package authlog

import (
	"cmp"
	"container/heap"
	"errors"
	"iter"
	"time"
)

// A stream ends with its first error.
type stream = iter.Seq2[*Record, error]

// Order places a record where its time alone does not.
type Order struct {
	Pass  int // through an hour that comes twice; the higher is the later
	File  int
	Entry int // in the file; it is negated if the file runs backwards
}

func compare(a, b *Record) int {
	if a.Order.Pass != b.Order.Pass && a.Time.Truncate(time.Hour).Equal(b.Time.Truncate(time.Hour)) {
		return a.Order.Pass - b.Order.Pass
	}
	return cmp.Or(a.Time.Compare(b.Time), a.Order.File-b.Order.File, a.Order.Entry-b.Order.Entry)
}

// Logs are not quite in order, so a streamed record waits until its log has moved on by
// reorderSpan, or until maxWaiting records are waiting.
const (
	reorderSpan = 10 * time.Minute
	maxWaiting  = 20_000
)

var errUnordered = errors.New("a log is too far out of order to be streamed")

// streamed gives the records of logs that are nearly in order, or fails with errUnordered.
func streamed(files []*file) stream {
	streams := make([]stream, len(files))
	for i, f := range files {
		streams[i] = f.straightened
	}
	return merged(streams)
}

func (f *file) straightened(yield func(*Record, error) bool) {
	var (
		waiting queue
		last    time.Time
	)
	release := func() bool {
		r := heap.Pop(&waiting).(*Record)
		if r.Time.Before(last) || f.clock.runsBackwards() || f.clock.hasChanged() {
			yield(nil, errUnordered)
			return false
		}
		last = r.Time
		return yield(r, nil)
	}
	for r, err := range f.records {
		if err != nil {
			yield(nil, err)
			return
		}
		heap.Push(&waiting, r)
		for newest := r.Time; len(waiting) >= maxWaiting || newest.Sub(waiting[0].Time) >= reorderSpan; {
			if !release() {
				return
			}
		}
	}
	for len(waiting) > 0 {
		if !release() {
			return
		}
	}
}

// merged gives the records of sorted streams as one.
func merged(streams []stream) stream {
	if len(streams) == 1 {
		return streams[0]
	}
	return func(yield func(*Record, error) bool) {
		var firsts queue
		rest := map[*Record]func() (*Record, error, bool){} // of each of those records' streams
		advance := func(next func() (*Record, error, bool)) bool {
			r, err, ok := next()
			if err != nil {
				yield(nil, err)
			} else if ok {
				rest[r] = next
				heap.Push(&firsts, r)
			}
			return err == nil
		}
		for _, s := range streams {
			next, stop := iter.Pull2(s)
			defer stop()
			if !advance(next) {
				return
			}
		}
		for len(firsts) > 0 {
			r := heap.Pop(&firsts).(*Record)
			next := rest[r]
			if delete(rest, r); !yield(r, nil) || !advance(next) {
				return
			}
		}
	}
}

// A queue is a heap with the earliest record first.
type queue []*Record

func (q queue) Len() int           { return len(q) }
func (q queue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q queue) Less(i, j int) bool { return compare(q[i], q[j]) < 0 }
func (q *queue) Push(r any)        { *q = append(*q, r.(*Record)) }

func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
