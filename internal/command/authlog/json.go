package authlog

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slowdoor/slowdoor/internal/textfile"
)

// A JSON object's members are read down to maxDepth, under paths of up to maxPath bytes.
const (
	maxDepth = 8
	maxPath  = 200
)

// caddyConsole is what Caddy's format console puts before a request's JSON.
var caddyConsole = regexp.MustCompile(`^(\d[^\t]*)\t[^\t]+\t(?:[^\t]+\t){1,2}\{`)

// readJSON reads an object on each line, where a damaged line spoils no other, or else JSON
// in any layout.
func readJSON(f *file) error {
	entries := &rows{file: f, format: "jsonl"}
	start := strings.TrimSpace(f.lines.Peek(textfile.MaxLine))
	first, _, _ := strings.Cut(start, "\n")
	if r, err := parseObject(first); textfile.StartsJSON(start) && (err != nil || !entries.hasTime(r)) {
		if err := (&document{rows: entries, text: f.lines.JSON()}).read(); err != nil {
			return err
		}
		return entries.end()
	}
	err := f.eachLine(func(line string) error {
		if m := caddyConsole.FindStringSubmatch(line); m != nil {
			line = `{"ts":` + strconv.Quote(m[1]) + "," + line[len(m[0]):]
		}
		r, err := parseObject(line)
		if err == nil {
			r.line = f.lines.Number
			entries.add(r)
		}
		return err
	})
	if err != nil {
		return err
	}
	return entries.end()
}

func parseObject(line string) (*row, error) {
	var object map[string]any
	decoder := json.NewDecoder(strings.NewReader(line))
	decoder.UseNumber()
	if decoder.Decode(&object) != nil || strings.TrimSpace(line[decoder.InputOffset():]) != "" {
		return nil, errors.New("it is not one JSON object")
	}
	return flatten(object), nil
}

func (t *rows) hasTime(r *row) bool {
	return slices.ContainsFunc(t.candidates, func(c candidate) bool { return c.read.pick("time", r) != nil })
}

// flatten makes a row of an object, with paths such as client.ip or target.0.id for names. A
// list of strings is one cell, with commas.
func flatten(object map[string]any) *row {
	var names, cells []string
	var visit func(path string, value any, depth int)
	visit = func(path string, value any, depth int) {
		if depth > maxDepth || len(path) > maxPath {
			return
		}
		var texts []string
		switch value := value.(type) {
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(value)) {
				visit(path+"."+key, value[key], depth+1)
			}
			return
		case []any:
			for i, item := range value {
				if text, ok := item.(string); ok {
					texts = append(texts, text)
				} else {
					visit(path+"."+strconv.Itoa(i), item, depth+1)
				}
			}
		case nil:
		default:
			texts = []string{fmt.Sprint(value)}
		}
		names, cells = append(names, path[1:]), append(cells, strings.TrimSpace(strings.Join(texts, ",")))
	}
	visit("", object, 0)
	r := newRow(names)
	r.cells = cells
	return r
}

// A document is JSON whose entries follow one another, or are in a list. That list may be in
// an object, as Graph's is under "value", and may be far too large for memory.
type document struct {
	*rows
	text  *textfile.JSON
	lists int  // of entries, so far
	first *row // of any list, in case none turns out to have entries
}

func (d *document) read() error {
	for !d.stopped {
		if !d.text.More() {
			if _, err := d.text.Token(); !errors.Is(err, io.EOF) {
				return d.text.Explain(err)
			}
			break
		}
		lists := d.lists
		value, err := d.value(0)
		if err != nil && d.shape == nil && d.lists == 0 && d.first != nil && errors.Is(err, textfile.ErrLargeValue) {
			return d.missingField(d.first.names)
		} else if err != nil {
			return d.text.Explain(err)
		}
		if line := d.text.Mark(); lists == d.lists {
			d.entry(value, line)
		}
	}
	if d.shape == nil && d.lists == 0 && d.first != nil && len(d.held) == 1 && !d.hasTime(d.held[0]) {
		return d.missingField(d.first.names)
	}
	return nil
}

func (d *document) entry(value any, line int) {
	object, ok := value.(map[string]any)
	if !ok {
		d.problem(line, errors.New("it is not a JSON object"))
		return
	}
	r := flatten(object)
	r.line = line
	d.add(r)
}

// value returns the next value, without the entries that it has read from lists in it.
func (d *document) value(depth int) (value any, err error) {
	if depth > maxDepth {
		err = d.text.Decode(&value)
		return value, err
	}
	switch value, err = d.text.Token(); value {
	case json.Delim('['):
		value, err = d.list(depth == 0)
	case json.Delim('{'):
		object := map[string]any{}
		for value = object; err == nil && d.text.More() && !d.stopped; {
			var key json.Token
			if key, err = d.text.Token(); err == nil {
				object[fmt.Sprint(key)], err = d.value(depth + 1)
			}
		}
	default:
		return value, err
	}
	if err == nil && !d.stopped {
		_, err = d.text.Token()
	}
	return value, err
}

// list reads a list's items as entries if the first has a time, and otherwise returns them.
func (d *document) list(ofEntries bool) (items []any, _ error) {
	for d.text.More() && !d.stopped {
		var item any
		if err := d.text.Decode(&item); err != nil {
			return nil, err
		}
		if object, ok := item.(map[string]any); ok && !ofEntries && items == nil {
			d.first = flatten(object)
			ofEntries = d.hasTime(d.first)
		}
		if !ofEntries {
			items = append(items, item)
			continue
		}
		d.entry(item, d.text.Mark())
	}
	if ofEntries {
		d.lists++
	}
	return items, nil
}
