package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
)

var jsonStart = regexp.MustCompile(`^\s*(?:\{\s*(?:["}]|$)|\[\s*["{\[\]])`)

// StartsJSON reports whether a text begins as an object does, or a list of objects or strings.
func StartsJSON(text string) bool { return jsonStart.MatchString(text) }

// ErrLargeValue is the error for JSON that would take too much memory.
var ErrLargeValue = errors.New("a value is larger than 1 MiB")

// A JSON decodes the rest of a file as a stream. It fails once more than [MaxSmall] has
// been read since the last call of Mark.
type JSON struct {
	*json.Decoder

	lines    *Lines
	unmarked bytes.Buffer
	offset   int64 // of the last mark
	line     int   // that the last mark is in
}

// JSON returns the values that come next. Numbers keep their spelling.
func (l *Lines) JSON() *JSON {
	j := &JSON{lines: l, line: l.Number + 1}
	text := io.TeeReader(l.text, &j.unmarked)
	j.Decoder = json.NewDecoder(readerFunc(func(p []byte) (int, error) {
		if j.unmarked.Len() > MaxSmall {
			return 0, ErrLargeValue
		}
		return text.Read(p)
	}))
	j.UseNumber()
	return j
}

// Mark returns the line of the first value that has been decoded since the last call.
func (j *JSON) Mark() (line int) {
	text := j.unmarked.Next(int(j.InputOffset() - j.offset))
	newlines := func(b []byte) int { return bytes.Count(b, []byte{'\n'}) }
	j.offset, j.line = j.InputOffset(), j.line+newlines(text)
	j.lines.Number = j.line
	return j.line - newlines(bytes.TrimLeft(text, " \t\r\n,:[]"))
}

// Explain words an error of the decoder's. The end of the file is one if more was expected.
func (j *JSON) Explain(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the JSON stops before its end; save or download the file again")
	}
	j.Mark()
	return fmt.Errorf("the JSON cannot be read from line %d on: %w", j.line, err)
}
