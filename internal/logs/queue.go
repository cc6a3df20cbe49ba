package logs

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"sync/atomic"
	"time"
)

const (
	// The most that may wait for the log's reader.
	maxQueuedLines = 16_384
	maxQueuedBytes = 4 << 20

	// flushTimeout is how long the end of the program waits for that reader.
	flushTimeout = 500 * time.Millisecond
)

// NewQueued is [New] for a server: logging never waits for w, which may be a pipe
// that nobody reads. Lines that cannot be queued or written are dropped, and a
// log_dropped line says how many once w works again. Call flush before exiting.
func NewQueued(w io.Writer, asJSON bool, level slog.Level) (_ *slog.Logger, flush func()) {
	q := &queue{
		out: w, direct: newHandler(w, asJSON, level), dropped: new(atomic.Int64),
		lines: make(chan []byte, maxQueuedLines), stop: make(chan struct{}), stopped: make(chan struct{}),
	}
	go q.run()
	return slog.New(throttle(newHandler(q, asJSON, level), q.dropped)), q.flush
}

// A queue holds lines for the one goroutine that writes them.
type queue struct {
	out    io.Writer
	direct slog.Handler // writes to out, for the queue's own line

	lines         chan []byte
	size          atomic.Int64 // of the lines, in bytes
	stop, stopped chan struct{}

	dropped    *atomic.Int64 // since the start
	unreported atomic.Int64
	lastReport time.Time
}

// Write takes one whole line, which is what slog's handlers give it.
func (q *queue) Write(line []byte) (int, error) {
	if q.size.Add(int64(len(line))) <= maxQueuedBytes {
		select {
		case q.lines <- bytes.Clone(line):
			return len(line), nil
		default:
		}
	}
	q.size.Add(-int64(len(line)))
	q.drop()
	return len(line), nil
}

func (q *queue) drop() {
	q.dropped.Add(1)
	q.unreported.Add(1)
}

func (q *queue) run() {
	defer close(q.stopped)
	for {
		select {
		case line := <-q.lines:
			q.write(line)
		case <-q.stop:
			for len(q.lines) > 0 {
				q.write(<-q.lines)
			}
			return
		}
	}
}

func (q *queue) write(line []byte) {
	_, err := q.out.Write(line)
	if q.size.Add(-int64(len(line))); err != nil {
		q.drop()
		return
	}
	// A reader that is slow all the time must not get a report for every line.
	if n := q.unreported.Load(); n > 0 && (len(q.lines) == 0 || time.Since(q.lastReport) >= time.Second) {
		q.lastReport = time.Now()
		// It is an error so that no log_level hides it.
		report := slog.NewRecord(q.lastReport, slog.LevelError, "log_dropped", 0)
		report.AddAttrs(slog.Int64(droppedKey, n))
		if q.direct.Handle(context.Background(), report) == nil {
			q.unreported.Add(-n)
		}
	}
}

func (q *queue) flush() {
	close(q.stop)
	select {
	case <-q.stopped:
	case <-time.After(flushTimeout):
	}
}
