package textfile

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"unicode"
)

// MaxLine bounds a line, and a row of a table.
const MaxLine = 64 << 10

// ErrLongLine is the error for a line that has been skipped. Reading can go on after it.
var ErrLongLine = errors.New("it is longer than 64 KiB")

// Lines reads a text file one line at a time. A [Table] or a [JSON] can take over at any line.
type Lines struct {
	// Number is that of the last line read, from 1.
	Number int

	text *bufio.Reader
}

// NewLines returns the lines of a file, or an error that says why it has none.
func NewLines(r io.Reader) (*Lines, error) {
	l := &Lines{text: bufio.NewReaderSize(Decode(r), MaxLine)}
	start, err := l.text.Peek(MaxLine)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	// Taken for one line, such a file could be all comment.
	if first, _, _ := strings.Cut(string(start), "\n"); strings.Contains(strings.TrimSpace(first), "\r") {
		return nil, errors.New("its lines end in CR alone, or it is not plain text; save it as UTF-8 text or CSV, with LF or CRLF")
	}
	return l, nil
}

// Peek returns up to n of the bytes that come next, where n is at most MaxLine.
func (l *Lines) Peek(n int) string {
	start, _ := l.text.Peek(n) // Next will meet the same error
	return string(start)
}

// Next returns a line without the white space at its end, or [io.EOF] after the last.
func (l *Lines) Next() (string, error) {
	raw, err := l.text.ReadSlice('\n')
	if len(raw) == 0 {
		return "", err
	}
	l.Number++
	var tooLong error
	for ; err != nil && errors.Is(err, bufio.ErrBufferFull); _, err = l.text.ReadSlice('\n') {
		raw, tooLong = nil, ErrLongLine
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	// Where files have been joined, each may have brought its byte order mark.
	return strings.TrimRightFunc(strings.TrimPrefix(string(raw), "\ufeff"), unicode.IsSpace), tooLong
}
