package authlog

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/slowdoor/slowdoor/clientip"
)

// A row has the columns that matter, in this order.
type row [columnCount]string

const (
	dateColumn = iota
	timeColumn
	userColumn
	addressColumn
	outcomeColumn
	columnCount
)

// normalize keeps only a text's letters and digits, in lower case.
func normalize(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, text)
}

// headings are the names that each column may have. If a file has two of them, the one
// that comes first here is used.
var headings = [columnCount][]string{
	dateColumn:    {"date"},
	timeColumn:    {"timestamp", "datetime", "time", "timeutc", "ts", "when", "createdat"},
	userColumn:    {"user", "username", "account", "userid", "email", "login", "name"},
	addressColumn: {"address", "ip", "ipaddress", "clientip", "sourceip", "srcip", "remoteip", "remoteaddr", "addr", "source"},
	outcomeColumn: {"outcome", "result", "success", "status"},
}

// findColumns returns where each column is among some names, or -1.
func findColumns(names []string) (places [columnCount]int) {
	plainNames := make([]string, len(names))
	for i, name := range names {
		plainNames[i] = normalize(name)
	}
	for column, words := range headings {
		places[column] = -1
		for _, word := range words {
			if places[column] < 0 {
				places[column] = slices.Index(plainNames, word)
			}
		}
	}
	return places
}

func newRow(cells []string, places [columnCount]int) (r row) {
	for column, place := range places {
		if 0 <= place && place < len(cells) {
			r[column] = cells[place]
		}
	}
	return r
}

// outcomes are the words for each outcome.
var outcomes = map[string]Outcome{
	"success": Success, "succeeded": Success, "successful": Success, "ok": Success,
	"accepted": Success, "true": Success, "yes": Success, "1": Success,
	"failure": Failure, "failed": Failure, "fail": Failure, "denied": Failure,
	"rejected": Failure, "wrong": Failure, "false": Failure, "no": Failure, "0": Failure,
	"unknownuser": UnknownUser, "invaliduser": UnknownUser,
}

func (r *row) emit(number int, dateOrder string, emit func(Record)) error {
	at, err := parseTime(r[timeColumn], dateOrder)
	if err != nil && r[dateColumn] != "" {
		at, err = parseTime(r[dateColumn]+" "+r[timeColumn], dateOrder)
	}
	if err != nil {
		return err
	}
	outcome, ok := outcomes[normalize(r[outcomeColumn])]
	if !ok {
		return badValue("an outcome, such as success or failure", r[outcomeColumn])
	}
	ip, err := clientip.Parse(r[addressColumn])
	if err != nil && strings.TrimSpace(r[addressColumn]) != "" {
		return badValue("an address", r[addressColumn])
	}
	emit(Record{Time: at, Outcome: outcome, User: strings.TrimSpace(r[userColumn]), IP: ip, Line: number})
	return nil
}

// table reads CSV. Rows before the headings are titles.
type table struct {
	dateOrder string
	separator rune // zero until the headings are found
	places    [columnCount]int

	open     string // the start of a row with a line break in a cell
	openedAt int
}

func split(line string, separator rune) ([]string, error) {
	if !strings.Contains(line, `"`) {
		return strings.Split(line, string(separator)), nil
	}
	r := csv.NewReader(strings.NewReader(line))
	r.Comma, r.TrimLeadingSpace, r.LazyQuotes = separator, separator != '\t', true
	return r.Read()
}

// readHeading reports whether a line names the four columns.
func (t *table) readHeading(line string) bool {
	for _, separator := range ",;\t|" {
		cells, _ := split(line, separator) // what is malformed is no heading
		places := findColumns(cells)
		if max(places[dateColumn], places[timeColumn]) >= 0 && min(places[userColumn], places[addressColumn], places[outcomeColumn]) >= 0 {
			t.separator, t.places = separator, places
			return true
		}
	}
	return false
}

const maxTitleRows = 100

func (t *table) parse(line string, number int, emit func(Record)) error {
	if t.separator == 0 {
		if !t.readHeading(line) && number > maxTitleRows {
			return fatalError{errors.New("no row has the headings time, user, address and outcome")}
		}
		return nil
	}
	if t.open != "" {
		line, number, t.open = t.open+"\n"+line, t.openedAt, ""
	}
	if endsInQuotes(line, t.separator) {
		t.open, t.openedAt = line, number
		if len(line) > maxLine {
			return fatalError{t.end(emit)}
		}
		return nil
	}
	cells, err := split(line, t.separator)
	if err != nil {
		return err
	}
	r := newRow(cells, t.places)
	if normalize(strings.Join(r[:], "")) == "" {
		return nil
	}
	if err = r.emit(number, t.dateOrder, emit); err != nil && t.readHeading(line) {
		return nil // the headings again, as when two exports have been concatenated
	}
	return err
}

func (t *table) end(func(Record)) error {
	if t.open == "" {
		return nil
	}
	return fmt.Errorf("a quote that opens in line %d is not closed", t.openedAt)
}

// endsInQuotes reports whether a quoted cell goes on past the text's end. A
// quote in the middle of a bare cell is only text.
func endsInQuotes(text string, separator rune) (inside bool) {
	quoteWouldOpen := true
	for _, r := range text {
		switch {
		case r == '"' && (inside || quoteWouldOpen):
			inside, quoteWouldOpen = !inside, true
		case !inside:
			quoteWouldOpen = r == separator || quoteWouldOpen && r == ' '
		}
	}
	return inside
}

// jsonLines reads an object on each line, with the names of a table's headings.
type jsonLines struct {
	stateless
	dateOrder string
}

func (j jsonLines) parse(line string, number int, emit func(Record)) error {
	var members map[string]json.RawMessage
	if json.Unmarshal([]byte(line), &members) != nil {
		return errors.New("it is not a JSON object on one line")
	}
	names := slices.Sorted(maps.Keys(members))
	cells := make([]string, len(names))
	for i, name := range names {
		if json.Unmarshal(members[name], &cells[i]) != nil {
			cells[i] = string(members[name]) // a number, true or false
		}
	}
	places := findColumns(names)
	if places[userColumn] < 0 && places[addressColumn] < 0 {
		return errors.New("it has neither user nor address")
	}
	r := newRow(cells, places)
	return r.emit(number, j.dateOrder, emit)
}
