package breach

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sort"
)

// OpenFile returns the list that the Pwned Passwords downloader has saved: one file in the
// order of the hashes, or a directory with a file for each range. It is searched on disk
// and opened anew for each check, so it can be replaced while in use.
func OpenFile(path string) (List, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		_, err = directory(path).Count(context.Background(), Hash{})
		return directory(path), err
	default:
		return file(path), file(path).withLines(checkOrder)
	}
}

type directory string

func (d directory) Count(_ context.Context, h Hash) (count int, err error) {
	text, err := os.ReadFile(filepath.Join(string(d), string(h.digits()[:prefixLength])+".txt"))
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // drop the file's name, which is the start of the password's hash
	}
	if err == nil {
		count, err = countInRange(text, h)
	}
	if err != nil {
		return 0, fmt.Errorf("reading a range in %s: %w", d, err)
	}
	return count, nil
}

type file string

func (f file) withLines(use func(lines) error) error {
	opened, err := os.Open(string(f))
	if err != nil {
		return err
	}
	defer opened.Close()
	info, err := opened.Stat()
	if err == nil {
		l := lines{opened, info.Size()}
		err = cmp.Or(checkEnd(l), use(l))
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", f, err)
	}
	return nil
}

func (f file) Count(_ context.Context, h Hash) (found int, err error) {
	want := h.digits()
	err = f.withLines(func(l lines) (failed error) {
		at := sort.Search(int(l.size), func(offset int) bool {
			digits, _, err := l.after(int64(offset))
			failed = cmp.Or(failed, err)
			return digits == nil || bytes.Compare(digits, want) >= 0
		})
		digits, count, err := l.after(int64(at))
		if bytes.Equal(digits, want) {
			found = count
		}
		return cmp.Or(failed, err)
	})
	if err != nil {
		return 0, err
	}
	return found, nil
}

// lines reads a list from any point.
type lines struct {
	io.ReaderAt
	size int64
}

// after returns the first line that starts at or after an offset, or nil digits.
func (l lines) after(offset int64) (digits []byte, count int, err error) {
	const longestLine = 256
	from := max(0, offset-1)
	scanner := bufio.NewScanner(io.NewSectionReader(l, from, l.size-from))
	scanner.Buffer(nil, longestLine)
	if offset > 0 {
		scanner.Scan() // the rest of the line before
	}
	for scanner.Scan() {
		if !isBlank(scanner.Bytes()) {
			return parseLine(scanner.Bytes(), 2*len(Hash{}))
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return nil, 0, errFormat
	}
	return nil, 0, scanner.Err()
}

// checkEnd notices a file that is still being written. Hashes are spread evenly,
// so the last of thousands are sure to start with F.
func checkEnd(l lines) error {
	const thousandsOfLines, lastLines = 100 << 10, 200
	first, _, err := l.after(0)
	if first == nil {
		return cmp.Or(err, errors.New("it is empty"))
	}
	if l.size < thousandsOfLines {
		return nil
	}
	if last, _, err := l.after(l.size - lastLines); err == nil && last != nil && last[0] != 'F' {
		return errors.New("it is cut short, or not in the order of the hashes")
	}
	return nil
}

// checkOrder samples a file to check that it is sorted by hash. A binary search of a file
// sorted by count would give no error, and find nearly every password clean.
func checkOrder(l lines) error {
	const samples = 256
	var last []byte
	for i := range int64(samples) {
		digits, _, err := l.after(l.size * i / samples)
		switch {
		case err != nil:
			return err
		case digits != nil && bytes.Compare(digits, last) < 0:
			return errors.New("it is not in the order of the hashes")
		}
		last = digits
	}
	return nil
}
