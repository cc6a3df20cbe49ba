package authlog

import (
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

// merge is [Read] in one goroutine.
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
			stats.OutOfOrder++ // at the clock's time, these would look like a burst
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
