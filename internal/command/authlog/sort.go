package authlog

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"slices"
	"unsafe"
)

// maxRun is about the most memory that records take before they are written to disk.
const maxRun = 16 << 20

// sorted gives the records of logs in any order. It sorts as many as fit in memory, writes
// each such run to a temporary file, and merges the runs.
func sorted(ctx context.Context, files []*file) stream {
	return func(yield func(*Record, error) bool) {
		s := sorter{files: files}
		defer s.close()
		for _, f := range files {
			for r, err := range f.records {
				if err = cmp.Or(err, ctx.Err()); err == nil {
					err = s.add(r)
				}
				if err != nil {
					yield(nil, err)
					return
				}
			}
		}
		s.sort()
		merged(append(s.runs, s.inMemory))(yield)
	}
}

type sorter struct {
	files   []*file
	records []*Record
	size    int // of those, in bytes

	disk *os.File
	end  int64
	runs []stream
}

func (s *sorter) add(r *Record) error {
	s.records, s.size = append(s.records, r), s.size+int(unsafe.Sizeof(*r))
	for _, text := range r.texts() {
		s.size += len(*text)
	}
	if s.size < maxRun {
		return nil
	}
	s.sort()
	if err := s.writeRun(); err != nil {
		return fmt.Errorf("the logs cannot be sorted; set TMPDIR to a directory with room for them: %w", err)
	}
	s.records, s.size = nil, 0
	return nil
}

func (s *sorter) sort() {
	for _, r := range s.records {
		if s.files[r.Order.File].clock.runsBackwards() {
			r.Order.Entry = -r.Order.Entry
		}
	}
	slices.SortFunc(s.records, compare)
}

func (s *sorter) writeRun() (err error) {
	if s.disk == nil {
		if s.disk, err = os.CreateTemp("", "slowdoor-replay-"); err != nil {
			return err
		}
		_ = os.Remove(s.disk.Name()) // where an open file can be removed, not even a crash leaves users' names behind
	}
	buffer := bufio.NewWriter(s.disk)
	encoder := gob.NewEncoder(buffer)
	for _, r := range s.records {
		if err := encoder.Encode(r); err != nil {
			return err
		}
	}
	if err := buffer.Flush(); err != nil {
		return err
	}
	start, count := s.end, len(s.records)
	if s.end, err = s.disk.Seek(0, io.SeekCurrent); err != nil {
		return err
	}
	run := io.NewSectionReader(s.disk, start, s.end-start)
	s.runs = append(s.runs, func(yield func(*Record, error) bool) {
		decoder := gob.NewDecoder(run)
		for range count {
			r := new(Record)
			if err := decoder.Decode(r); !yield(r, err) || err != nil {
				return
			}
		}
	})
	return nil
}

func (s *sorter) inMemory(yield func(*Record, error) bool) {
	for _, r := range s.records {
		if !yield(r, nil) {
			return
		}
	}
}

func (s *sorter) close() {
	if s.disk != nil {
		s.disk.Close()
		os.Remove(s.disk.Name())
	}
}
