package authlog

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"container/heap"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/slowdoor/slowdoor/internal/textfile"
)

const (
	maxLine = 64 << 10

	// Logs are not quite in order, so records are sorted in a buffer. A record leaves it once
	// the log has moved on by reorderSpan, or once the buffer holds maxWaiting.
	reorderSpan = 10 * time.Minute
	maxWaiting  = 20_000
)

// A file gives one log's records in order.
type file struct {
	name   string
	lines  *bufio.Reader
	parser parser
	years  years
	stats  *Stats

	number  int
	ended   bool
	newest  time.Time
	waiting recordHeap
}

func openFile(name string, r io.Reader, opts Options, stats *Stats) (*file, error) {
	raw := bufio.NewReaderSize(r, maxLine)
	r = raw
	if magic, _ := raw.Peek(2); string(magic) == "\x1f\x8b" {
		var err error
		if r, err = gzip.NewReader(raw); err != nil {
			return nil, err
		}
	}
	f := &file{name: name, stats: stats, lines: bufio.NewReaderSize(textfile.Decode(r), maxLine)}
	start, err := f.lines.Peek(maxLine)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if text := string(bytes.TrimSpace(start)); err != nil && (text == "" || text == "-- No entries --") {
		f.ended = true
		return f, nil // an empty log is normal just after a rotation
	}
	sample := strings.Split(string(start), "\n")
	if strings.Contains(strings.TrimSpace(sample[0]), "\r") {
		return nil, errors.New("its lines end in CR alone; save it with LF or CRLF")
	}
	format, err := recognise(sample, opts)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(stats.Formats, format) {
		stats.Formats = append(stats.Formats, format)
	}
	f.years.findFirst(sample)
	f.parser = newParser(format, opts, &f.years)
	return f, nil
}

func newParser(format string, opts Options, y *years) parser {
	switch format {
	case "sshd":
		return &syslog{years: y}
	case "journald":
		return &journald{}
	case "combined":
		return combined{}
	case "slowdoor":
		return ownLog{}
	case "jsonl":
		return jsonLines{dateOrder: opts.DateOrder}
	default:
		return &table{dateOrder: opts.DateOrder}
	}
}

// recognise returns the format of the first line that is in any known format.
func recognise(sample []string, opts Options) (string, error) {
	if opts.Format != "" {
		return opts.Format, nil
	}
	for _, line := range sample {
		line = strings.TrimSpace(line)
		_, _, isSyslog := splitSyslog(line)
		switch isJSON := strings.HasPrefix(line, "{"); {
		case isJSON && strings.Contains(line, `"__REALTIME_TIMESTAMP"`):
			return "journald", nil
		case isJSON && slices.ContainsFunc(sample, ownLine.MatchString):
			return "slowdoor", nil
		case isJSON:
			return "jsonl", nil
		case isSyslog:
			return "sshd", nil
		case combinedLine.MatchString(line):
			return "combined", nil
		case new(table).readHeading(line):
			return "csv", nil
		}
	}
	return "", errors.New("its format is not recognised: it is not an sshd, nginx, Apache or slowdoor JSON log, " +
		"nor CSV or JSON lines with the headings time, user, address and outcome")
}

// fill reads until the earliest waiting record is sure to be the next.
func (f *file) fill() error {
	emit := f.add
	for !f.ended && (len(f.waiting) == 0 || len(f.waiting) < maxWaiting && f.newest.Sub(f.waiting[0].Time) < reorderSpan) {
		raw, err := f.lines.ReadSlice('\n')
		line, problem := strings.TrimRightFunc(string(raw), unicode.IsSpace), error(nil)
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = f.lines.ReadSlice('\n')
			problem = errors.New("it is longer than 64 KiB")
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return fmt.Errorf("%s: %w", f.name, err)
		}
		if len(raw) > 0 {
			f.number++
			f.stats.Lines++
		}
		if problem == nil && line != "" {
			problem = f.parser.parse(line, f.number, emit)
		}
		if problem != nil {
			if _, isFatal := errors.AsType[fatalError](problem); isFatal {
				return fmt.Errorf("%s:%d: %w", f.name, f.number, problem)
			}
			f.notUnderstood(problem)
		}
		if err != nil {
			f.ended = true
			if err := f.parser.end(emit); err != nil {
				return fmt.Errorf("%s: %w", f.name, err)
			}
		}
	}
	return nil
}

func (f *file) notUnderstood(problem error) {
	f.stats.NotUnderstood++
	if len(f.stats.Examples) < maxExamples {
		f.stats.Examples = append(f.stats.Examples, fmt.Sprintf("%s:%d: %v", f.name, f.number, problem))
	}
}

func (f *file) add(r Record) {
	if year := r.Time.Year(); year < 1971 || year > 2200 {
		f.notUnderstood(badValue("a likely time", r.Time.String()))
		return
	}
	r.copyStrings()
	r.File, r.Time, f.newest = f.name, r.Time.UTC(), r.Time
	heap.Push(&f.waiting, &r)
}

// A recordHeap has the earliest record first.
type recordHeap []*Record

func (h recordHeap) Len() int      { return len(h) }
func (h recordHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *recordHeap) Push(r any)   { *h = append(*h, r.(*Record)) }

func (h recordHeap) Less(i, j int) bool {
	return h[i].Time.Before(h[j].Time) || h[i].Time.Equal(h[j].Time) && h[i].Line < h[j].Line
}

func (h *recordHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
