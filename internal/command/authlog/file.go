package authlog

import (
	"bufio"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/textfile"
)

// A file is one log that is being read.
type file struct {
	name       string
	index      int // among the logs
	lines      *textfile.Lines
	read       func(*file) error // in its format; nil if it is empty
	opts       Options
	clients    *clientip.Resolver
	candidates []candidate
	clock      clock
	years      years
	stats      *Stats

	stamps  int // how many records have been begun
	yield   func(*Record, error) bool
	stopped bool
}

func (f *file) open(r io.Reader) (err error) {
	raw := bufio.NewReaderSize(r, textfile.MaxLine)
	switch magic, _ := raw.Peek(3); { // an error comes again with the next read
	case strings.HasPrefix(string(magic), "\x1f\x8b"):
		if r, err = gzip.NewReader(raw); err != nil {
			return err
		}
	case string(magic) == "BZh": // FreeBSD rotates its logs so
		r = bzip2.NewReader(raw)
	default:
		r = raw
	}
	if f.lines, err = textfile.NewLines(r); err != nil {
		return err
	}
	start := f.lines.Peek(textfile.MaxLine)
	if text := strings.TrimSpace(start); len(start) < textfile.MaxLine && (text == "" || text == "-- No entries --") {
		return nil // an empty log is normal just after a rotation
	}
	sample := strings.Split(start, "\n")
	f.years.findFirst(sample)
	f.read, err = f.recognise(sample)
	return err
}

// records yields the file's records in the order of its lines.
func (f *file) records(yield func(*Record, error) bool) {
	if f.read == nil {
		return
	}
	f.yield = yield
	if err := f.read(f); err != nil && !f.stopped {
		yield(nil, fmt.Errorf("%s: %w", f.name, err))
	}
	f.stats.Lines += f.lines.Number
}

// eachLine passes on the lines that have text. One that is well formed but is not about a
// login gives no record and no error.
func (f *file) eachLine(parse func(line string) error) error {
	for !f.stopped {
		line, err := f.lines.Next()
		switch {
		case err == nil && line != "":
			f.problem(f.lines.Number, parse(line))
		case errors.Is(err, textfile.ErrLongLine):
			f.problem(f.lines.Number, err)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
	return nil
}

// problem accounts for a line's error, if it has one.
func (f *file) problem(line int, err error) {
	if err == nil || f.stopped {
		return
	}
	if _, isFatal := errors.AsType[fatalError](err); isFatal {
		f.stopped = true
		f.yield(nil, fmt.Errorf("%s:%d: %w", f.name, line, err))
		return
	}
	if f.stats.NotUnderstood++; len(f.stats.Examples) < maxExamples {
		f.stats.Examples = append(f.stats.Examples, fmt.Sprintf("%s:%d: %v", f.name, line, err))
	}
}

// begin starts a record. It must be called in the order of the lines.
func (f *file) begin(line int, at time.Time, hasZone bool) Record {
	at = at.UTC()
	f.stamps++
	return Record{Time: at, File: f.name, Line: line, Order: Order{f.clock.see(at, hasZone), f.index, f.stamps}}
}

func (f *file) emit(r Record) {
	// Taken for Unix time, 203003051407 and Windows's counts of 100 ns fall before 1991.
	if year := r.Time.Year(); year < 1991 || year > 2200 {
		f.problem(r.Line, badValue("a likely time", r.Time.String()))
		return
	}
	if r.Outcome != Request && !r.IP.IsValid() {
		f.stats.Remarks["Logins with no address, which only the rules by user can stop"]++
	}
	if r.Outcome != Request && r.User == "" {
		f.stats.Remarks["Logins with no name, which only the rules by address can stop"]++
	}
	r.copyStrings()
	f.stopped = f.stopped || !f.yield(&r, nil)
}
