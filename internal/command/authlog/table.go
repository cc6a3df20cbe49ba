package authlog

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/textfile"
)

// maxTitleRows bounds the lines above a table's headings.
const maxTitleRows = 100

// A heading is a table's row of names.
type heading struct {
	row
	separator rune
}

// readHeading returns nil unless a line names the fields of some shape.
func (f *file) readHeading(line string) *heading {
	for _, separator := range textfile.Separators {
		if r := newRow(textfile.Cells(line, separator)); f.fitsSomeShape(r) {
			return &heading{*r, separator}
		}
	}
	return nil
}

func (f *file) fitsSomeShape(r *row) bool {
	return slices.ContainsFunc(f.candidates, func(c candidate) bool { return len(c.recognised.lacks(r)) == 0 })
}

// mayBeHeadings reports whether no cell starts with a digit, as a time or an address would.
func mayBeHeadings(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return cell != "" && isNumber(cell[:1]) })
}

// readTable reads CSV. The lines above the headings are titles.
func readTable(f *file) error {
	var head *heading
	for sample := f.lines.Peek(textfile.MaxLine); head == nil; {
		line, err := f.lines.Next()
		if err != nil || f.lines.Number > maxTitleRows {
			return f.whyNotRecognised(strings.Split(sample, "\n"))
		}
		head = f.readHeading(line)
	}
	table, entries := f.lines.Table(head.separator), rows{file: f, format: "csv"}
	for !f.stopped {
		cells, err := table.Next()
		switch {
		case errors.Is(err, io.EOF):
			return entries.end()
		case errors.Is(err, textfile.ErrLongLine):
			f.problem(table.Line, err)
		case err != nil:
			return err
		case !slices.ContainsFunc(cells, func(cell string) bool { return cell != "" }):
		case mayBeHeadings(cells) && f.fitsSomeShape(newRow(cells)): // as when two exports have been joined
			head.row = *newRow(cells)
		default:
			if len(cells) > len(head.names) && strings.Join(cells[len(head.names):], "") != "" {
				f.stats.Remarks["Rows with more cells than there are headings, whose fields may have shifted"]++
			}
			entries.add(&row{table.Line, head.names, head.columns, cells})
		}
	}
	return nil
}
