package authlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor/clientip"
)

// A Source is a log, plain or compressed.
type Source struct {
	Name string
	io.Reader
}

// Read passes the records of all the logs to use, earliest first, whatever their order in
// the logs. It is an error if there are none. The calls of use are made in another goroutine.
//
// Most logs are nearly in order, and are passed on while they are being read. If one turns
// out not to be, Read calls forget, and begins again by sorting them all. It sorts from the
// start if forget is nil, or if a log cannot be read twice, as a pipe cannot.
func Read(ctx context.Context, sources []Source, opts Options, use func(*Record) error, forget func() error) (Stats, error) {
	if rewind := rewinder(sources); rewind != nil && forget != nil {
		stats, err := readOnce(sources, opts, streamed, use)
		if !errors.Is(err, errUnordered) {
			return stats, err
		}
		if err := errors.Join(rewind(), forget()); err != nil {
			return stats, err
		}
	}
	return readOnce(sources, opts, func(files []*file) stream { return sorted(ctx, files) }, use)
}

// rewinder returns a function that puts the logs back where they are now, or nil.
func rewinder(sources []Source) func() error {
	offsets := make([]int64, len(sources))
	for i, s := range sources {
		seeker, ok := s.Reader.(io.Seeker)
		if !ok {
			return nil
		}
		var err error
		if offsets[i], err = seeker.Seek(0, io.SeekCurrent); err != nil {
			return nil
		}
	}
	return func() error {
		for i, s := range sources {
			if _, err := s.Reader.(io.Seeker).Seek(offsets[i], io.SeekStart); err != nil {
				return err
			}
		}
		return nil
	}
}

func readOnce(sources []Source, opts Options, inOrder func([]*file) stream, use func(*Record) error) (Stats, error) {
	stats := Stats{Fields: map[string][]string{}, Outcomes: []*Reading{}, Remarks: map[string]int{}, Examples: []string{}}
	// Whichever header a log has taken them from, it shows forwarded addresses as a list.
	clients, err := clientip.New(clientip.Config{TrustedProxies: opts.ClientIP.TrustedProxies, Hops: opts.ClientIP.Hops})
	if err != nil {
		return stats, err
	}
	files, shapes := make([]*file, len(sources)), candidates(opts)
	for i, s := range sources {
		files[i] = &file{name: s.Name, index: i, opts: opts, clients: clients, candidates: shapes, stats: &stats}
		if err := files[i].open(s.Reader); err != nil {
			return stats, fmt.Errorf("%s: %w", s.Name, err)
		}
	}
	stats.YearAssumed = assumeYears(files, opts.Now)

	var last Record
	err = pipe(inOrder(files), func(r *Record) error {
		// In sorted records the time goes back only where an hour is lived through again.
		if r.Shift = last.Shift; r.Order.Pass > last.Order.Pass && r.Time.Truncate(time.Hour).Equal(last.Time.Truncate(time.Hour)) {
			r.Shift += time.Hour
		}
		last = *r
		return use(r)
	})
	if last.Shift > 0 {
		stats.Remarks["Hours that come twice, taken for the clocks going back"] = int(last.Shift / time.Hour)
	}
	switch {
	case err != nil:
		return stats, err
	case len(opts.Fields) > 0 && len(stats.Fields) == 0 && last.Line > 0:
		return stats, errors.New("--field is for CSV and JSON, and no file is either")
	case last.Line > 0:
		return stats, nil
	case len(stats.Examples) > 0:
		return stats, fmt.Errorf("no line has a login that can be read; %s", stats.Examples[0])
	case len(stats.Outcomes) > 0:
		return stats, fmt.Errorf("no line is about a login: the outcomes are such as %q; name those that count with --field success=VALUE and failure=VALUE", stats.Outcomes[0].Value)
	case len(stats.Remarks) > 0:
		return stats, fmt.Errorf("no line is about a login that can be replayed. %s", strings.Join(slices.Sorted(maps.Keys(stats.Remarks)), ". "))
	}
	return stats, errors.New("no line is about a login")
}

const batchSize = 512

// pipe passes records to use in another goroutine, so that reading can go on meanwhile.
func pipe(records stream, use func(*Record) error) (readErr error) {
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
	send := func() bool {
		select {
		case batches <- batch:
			batch = make([]*Record, 0, batchSize)
			return true
		case <-done:
			return false
		}
	}
	for r, err := range records {
		if readErr = err; err != nil {
			break
		}
		if batch = append(batch, r); len(batch) == batchSize && !send() {
			break
		}
	}
	send()
	close(batches)
	<-done
	return cmp.Or(useErr, readErr)
}
