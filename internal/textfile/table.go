package textfile

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"strings"
	"unicode"
)

// Separators are those that spreadsheets and databases put between cells.
const Separators = ",;\t|"

// A Table reads the rest of a file as CSV.
type Table struct {
	// Line is where the last row began.
	Line int

	lines *Lines
	csv   *csv.Reader
	row   bytes.Buffer // the text of the row that is being read
	given int          // how much of that the CSV reader has had
}

// Table returns the rows that come next.
func (l *Lines) Table(separator rune) *Table {
	t := &Table{lines: l}
	t.csv = newCSV(readerFunc(t.feed), separator)
	return t
}

func newCSV(r io.Reader, separator rune) *csv.Reader {
	c := csv.NewReader(r)
	c.Comma, c.TrimLeadingSpace, c.LazyQuotes, c.FieldsPerRecord = separator, separator != '\t', true, -1
	return c
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// feed gives the CSV reader one line at a time, so that a row's size can be bounded.
func (t *Table) feed(p []byte) (int, error) {
	for t.given == t.row.Len() {
		if t.row.Len() > MaxLine {
			return 0, t.unclosed()
		}
		line, err := t.lines.Next()
		if t.row.Len() == 0 {
			t.Line = t.lines.Number
		}
		if err != nil {
			return 0, err
		}
		if line != "" || t.row.Len() > 0 {
			t.row.WriteString(line + "\n")
		}
	}
	n := copy(p, t.row.Bytes()[t.given:])
	t.given += n
	return n, nil
}

// Next returns the cells of the next row, without the space around them, or [io.EOF].
func (t *Table) Next() ([]string, error) {
	t.row.Reset()
	t.given = 0
	cells, err := t.csv.Read()
	if err != nil {
		return nil, err
	}
	// A stray quote within a line is only text. One that has swallowed a line break must
	// follow the rules, or it might hide rows.
	if t.lines.Number > t.Line || strings.HasSuffix(cells[len(cells)-1], "\n") {
		strict := newCSV(&t.row, t.csv.Comma)
		strict.LazyQuotes = false
		if _, err := strict.Read(); err != nil {
			return nil, t.unclosed()
		}
	}
	return trimmed(cells), nil
}

func (t *Table) unclosed() error {
	return fmt.Errorf("a quote that opens in line %d is not closed at the end of its cell", t.Line)
}

// Cells splits one line, such as one that may have the headings.
func Cells(line string, separator rune) []string {
	cells, _ := newCSV(strings.NewReader(line), separator).Read() // only an empty line fails
	return trimmed(cells)
}

func trimmed(cells []string) []string {
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
	return cells
}

// Heading keeps only a name's letters and digits, in lower case, so that "IP address",
// ip_address and ipAddress are the same.
func Heading(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}
