package authlog

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/textfile"
)

// A row is one entry of CSV or JSON.
type row struct {
	line    int
	names   []string
	columns map[string]int // by [textfile.Heading] of the name
	cells   []string
}

func newRow(names []string) *row {
	r := &row{names: names, columns: make(map[string]int, len(names))}
	for i, name := range slices.Backward(names) {
		r.columns[textfile.Heading(name)] = i
	}
	return r
}

// get returns the cells of some fields, without the empty ones at the end.
func (r *row) get(fields []string) []string {
	cells := make([]string, len(fields))
	for i, field := range fields {
		if column, ok := r.columns[field]; ok {
			cells[i] = nth(r.cells, column)
		}
	}
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// maxHeld bounds the text of the rows that wait for a file's shape to be known.
const maxHeld = 2 << 20

// rows turns a file's rows into records. The first row that is a login or a request in any
// shape decides the shape of all.
type rows struct {
	*file
	format string // for a file that is no known export
	shape  *shape
	held   []*row
	size   int
}

func (t *rows) add(r *row) {
	if t.shape != nil {
		t.problem(r.line, t.parse(r))
		return
	}
	t.held, t.size = append(t.held, r), t.size+len(strings.Join(r.names, ""))+len(strings.Join(r.cells, ""))+50*(1+len(r.cells))
	if c, ok := t.likeliest(r); ok && c.recognised.isLoginOrRequest(r) {
		t.settle(c.read)
	} else if t.size > maxHeld {
		if err := t.end(); err != nil {
			t.problem(r.line, fatalError{err})
		}
	}
}

// likeliest returns the first shape whose fields a row has. A program's own log may have an
// export's by chance, as in {"type":"login","success":false}, so the usual names are preferred
// where they find an outcome in another field.
func (t *rows) likeliest(r *row) (best candidate, ok bool) {
	for _, c := range t.candidates {
		s := c.recognised
		if len(s.lacks(r)) > 0 {
			continue
		}
		if !ok || s.name == "" && best.recognised.choices["outcome"] != nil && nth(s.pick("outcome", r), 0) != nth(best.recognised.pick("outcome", r), 0) {
			best, ok = c, true
		}
	}
	return best, ok
}

// end settles for a shape whose fields the rows have, though none of them has been a login.
func (t *rows) end() error {
	if len(t.held) == 0 {
		return nil
	}
	names := map[string]bool{}
	for _, r := range t.held {
		for _, name := range r.names {
			names[name] = true
		}
	}
	all := newRow(slices.Sorted(maps.Keys(names)))
	c, ok := t.likeliest(all)
	if !ok {
		return t.missingField(all.names)
	}
	t.settle(c.read)
	return nil
}

func (t *rows) settle(s *shape) {
	held := t.held
	t.shape, t.held = s, nil
	t.stats.addFormat(cmp.Or(s.name, t.format))
	if last := held[len(held)-1]; slices.ContainsFunc(s.lacks(last), func(role string) bool { return t.opts.Fields[role] != "" }) && s.name != "" {
		t.problem(last.line, fatalError{t.missingField(last.names)})
	}
	for _, r := range held {
		t.add(r)
	}
}

// take returns a row's cells for a role, and notes which fields those are.
func (t *rows) take(role string, r *row) []string {
	fields := t.shape.pick(role, r)
	for _, field := range fields {
		if column, ok := r.columns[field]; ok {
			t.stats.addField(role, r.names[column])
		}
	}
	return r.get(fields)
}

func (t *rows) text(role string, r *row) string { return nth(t.take(role, r), 0) }

var outcomes = map[string]Outcome{asSuccess: Success, asFailure: Failure, asUnknown: UnknownUser}

func (t *rows) parse(r *row) error {
	if t.shape.choices["target"] != nil {
		return t.parseRequest(r)
	}
	outcome := t.take("outcome", r)
	value := strings.Join(outcome, "+")
	as, _ := t.shape.kindOf(outcome)
	if event := t.otherEvent(r); event != "" {
		value, as = event, asOther
	}
	switch {
	case value == "" && t.shape.pick("user", r) == nil && t.shape.pick("address", r) == nil:
		t.stats.Remarks["Entries with no user, address or outcome, left out"]++
		return nil
	case value == "" && (as == asFailure || as == ""):
		return errors.New("it has no outcome")
	case as == "":
		return badValue("an outcome, such as success or failure; say which values are with --field success=VALUE", value)
	case as == asOther:
		t.stats.addReading(value, as)
		return nil
	}
	record, err := t.beginRow(r)
	if err != nil {
		return err
	}
	address := t.text("address", r)
	if record.IP, err = clientip.Parse(address); err != nil && address != "" && address != "-" {
		return badValue("an address; if another field has it, say so with --field address=NAME", address)
	}
	record.Outcome = outcomes[as]
	t.stats.addReading(value, as)
	t.emit(record)
	return nil
}

var loginEvent = regexp.MustCompile(`(?i)(log|sign)(ged|ed)?.?[io]n|(^|[^a-z])auth(n|enticat[a-z]+)?$|attempt`)

// otherEvent returns what a row says has happened, if that is no login. An audit log has
// successes and failures of logouts and page views too.
func (t *rows) otherEvent(r *row) string {
	event := nth(r.get(t.shape.pick("event", r)), 0)
	if _, isOutcome := t.shape.kindOf([]string{event}); isOutcome || loginEvent.MatchString(event) {
		return ""
	}
	return event
}

func (t *rows) beginRow(r *row) (Record, error) {
	cells := t.take("time", r)
	at, hasZone, err := t.parseTime(nth(cells, 0))
	if _, isFatal := errors.AsType[fatalError](err); err != nil && len(cells) > 1 && !isFatal {
		if strings.Contains(cells[0], ":") {
			slices.Reverse(cells) // the date goes first
		}
		at, hasZone, err = t.parseTime(strings.Join(cells, " "))
	}
	if err != nil {
		return Record{}, err
	}
	record := t.begin(r.line, at, hasZone)
	record.User = t.text("user", r)
	return record, nil
}

func (t *rows) parseRequest(r *row) error {
	if t.shape.pick("target", r) == nil || t.shape.pick("status", r) == nil {
		t.stats.Remarks["Entries that are not requests, left out"]++
		return nil
	}
	record, err := t.beginRow(r)
	if err != nil {
		return err
	}
	record.Method, record.Host, record.Target = t.text("method", r), t.text("host", r), t.text("target", r)
	if record.Method == record.Target || strings.Contains(record.Target, " HTTP/") {
		if record.Method, record.Target, err = splitRequest(record.Target); err != nil {
			return err
		}
	}
	// Caddy logs that there was such a header, but no name unless the password was right.
	if header := t.shape.pick("credentials", r); header != nil {
		record.Credentials = t.shape.name == "caddy" || strings.Trim(nth(r.get(header), 0), "-") != ""
	}
	address, forwarded := t.text("address", r), t.text("forwarded", r)
	if i := strings.LastIndexByte(address, ','); i >= 0 { // Traefik has put X-Forwarded-For in its place
		address, forwarded = address[i+1:], address[:i]
	}
	return t.emitRequest(record, t.text("status", r), address, forwarded)
}
