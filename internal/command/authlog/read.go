package authlog

import (
	"cmp"
	"container/heap"
	"errors"
	"fmt"
	"io"
	"time"
)

// A Source is a log, plain or gzipped.
type Source struct {
	Name string
	io.Reader
}

const batchSize = 512

// Read passes the records of all the logs to use, earliest first, whatever the
// order of the logs. Their times never go backwards. It is an error if there are none.
//
// The calls of use are made in another goroutine, while reading goes on.
func Read(sources []Source, opts Options, use func(*Record) error) (Stats, error) {
	var useErr error
	batches, done := make(chan []*Record, 4), make(chan struct{})
	go func() {
		defer close(done)
		for batch := range batches {
			for _, r := range batch {
				if useErr = use(r); useErr != nil {
					return
				}
			}
		}
	}()

	var batch []*Record
	send := func() error {
		select {
		case batches <- batch:
			batch = make([]*Record, 0, batchSize)
			return nil
		case <-done:
			return useErr
		}
	}
	stats, err := merge(sources, opts, func(r *Record) error {
		if batch = append(batch, r); len(batch) < batchSize {
			return nil
		}
		return send()
	})
	err = cmp.Or(err, send())
	close(batches)
	<-done
	return stats, cmp.Or(useErr, err)
}

// merge does the reading for [Read]: it passes on the earliest record of any log, until none is left.
func merge(sources []Source, opts Options, use func(*Record) error) (Stats, error) {
	stats := Stats{Examples: []string{}}
	var files []*file
	for _, s := range sources {
		f, err := openFile(s.Name, s.Reader, opts, &stats)
		if err != nil {
			return stats, fmt.Errorf("%s: %w", s.Name, err)
		}
		files = append(files, f)
	}
	stats.YearAssumed = assumeYears(files, opts.Now)

	var (
		clock   time.Time
		records int
	)
	for {
		var next *file
		for _, f := range files {
			if err := f.fill(); err != nil {
				return stats, err
			}
			if len(f.waiting) > 0 && (next == nil || f.waiting[0].Time.Before(next.waiting[0].Time)) {
				next = f
			}
		}
		if next == nil {
			break
		}
		r := heap.Pop(&next.waiting).(*Record)
		records++
		if clock.Sub(r.Time) > reorderSpan {
			stats.OutOfOrder++ // moved up to the clock's time, such records would look like a burst
			continue
		}
		if r.Time.Before(clock) {
			r.Time = clock
		}
		clock = r.Time
		if err := use(r); err != nil {
			return stats, err
		}
	}
	switch {
	case stats.OutOfOrder*100 > records:
		return stats, fmt.Errorf("%d of %d records are out of order by more than 10 minutes; sort them by time, or give joined files one by one", stats.OutOfOrder, records)
	case records > 0:
		return stats, nil
	case len(stats.Examples) > 0:
		return stats, fmt.Errorf("no line has a login that can be read; %s", stats.Examples[0])
	default:
		return stats, errors.New("no line is about a login")
	}
}
