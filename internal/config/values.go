package config

import (
	"cmp"
	"errors"
	"io"
	"iter"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/gate"
)

// A reader turns nodes into values. It keeps the first error and carries on
// with zeros, so that the code for each section is just a table of its settings.
type reader struct {
	err     *Error
	getenv  func(string) string
	offline bool

	// What many sites may have in common is read once.
	presets     map[string]*node
	expressions map[string]*regexp.Regexp

	// What the files that the settings name have given.
	listFiles    []ListFile
	fileWarnings []string

	// These are about the site that is being read. The maps are by guard.
	sitePath        string
	namesPerAccount map[string]int
	stepUps         map[string]gate.StepUp
}

func (r *reader) fail(n *node, hint, format string, args ...any) {
	r.err = cmp.Or(r.err, n.errorf(hint, format, args...))
}

// check takes the library's error, if it has one, about the settings under n.
func (r *reader) check(n *node, err error) {
	if bad, ok := errors.AsType[*slowdoor.ConfigError](err); ok {
		r.err = cmp.Or(r.err, n.locate(bad))
	}
}

// fields maps the name of each setting in a section to what reads it.
type fields map[string]func(*node)

// ignore stands for a setting that is read elsewhere.
func ignore(*node) {}

// into returns the field that stores what read returns.
func into[T any](dst *T, read func(*node) T) func(*node) {
	return func(n *node) { *dst = read(n) }
}

// section reads a mapping whose settings are those of all the tables together.
func (r *reader) section(n *node, tables ...fields) {
	known := fields{}
	for _, table := range tables {
		maps.Copy(known, table)
	}
	for _, child := range r.entries(n) {
		read, ok := known[child.key]
		if !ok {
			r.fail(child, suggest(child.key, slices.Sorted(maps.Keys(known))), "unknown setting")
			return
		}
		read(child)
	}
}

// entries returns the values of a mapping, which may be absent or empty.
func (r *reader) entries(n *node) []*node {
	switch {
	case n == nil:
		return nil
	case n.kind == scalar || n.kind == list:
		r.fail(n, "write its settings below it as name: value, with a space after the colon", "must be a set of settings")
		return nil
	}
	return n.items
}

// items returns the sections in a list, which may be absent or empty.
func (r *reader) items(n *node) []*node {
	switch {
	case n == nil:
		return nil
	case n.kind == scalar || n.kind == mapping:
		r.fail(n, "start each item with a dash, as in - match: POST /login", "must be a list")
		return nil
	}
	return n.items
}

// each reads every item of a list. A single value is a list of one.
func each[T any](r *reader, read func(*node) T) func(*node) []T {
	return func(n *node) []T {
		if n.kind != list {
			return []T{read(n)}
		}
		if len(n.items) == 0 {
			r.fail(n, "add an item, or remove the setting", "is an empty list")
		}
		var values []T
		for _, item := range n.items {
			values = append(values, read(item))
		}
		return values
	}
}

func (r *reader) text(n *node) string {
	switch {
	case n.kind == list || n.kind == mapping:
		r.fail(n, "write one value, in quotes if it has a colon and a space, or braces", "must be a single value")
	case strings.TrimSpace(n.text) == "":
		r.fail(n, "give it one, or remove the line", "has no value")
	}
	return strings.TrimSpace(n.text)
}

// word reads a value whose letter case does not matter.
func (r *reader) word(n *node) string { return strings.ToLower(r.text(n)) }

func (r *reader) oneOf(choices ...string) func(*node) string {
	return func(n *node) string {
		word := r.word(n)
		if !slices.Contains(choices, word) {
			r.fail(n, suggest(word, choices), "%q is not a known value", n.text)
		}
		return word
	}
}

// is reads one of two words, and reports whether it was the first.
func (r *reader) is(yes, no string) func(*node) bool {
	return func(n *node) bool { return r.oneOf(no, yes)(n) == yes }
}

func isOff(n *node) bool {
	return n.kind == scalar && slices.Contains([]string{"off", "false", "no"}, strings.ToLower(n.text))
}

func isOn(n *node) bool {
	return n.kind == scalar && slices.Contains([]string{"on", "true", "yes"}, strings.ToLower(strings.TrimSpace(n.text)))
}

func (r *reader) boolean(n *node) bool {
	word := r.word(n)
	yes := isOn(n) || word == "1"
	if !yes && !isOff(n) && word != "0" {
		r.fail(n, "write true or false", "%q is neither true nor false", n.text)
	}
	return yes
}

// number reads a whole number that may be zero.
func (r *reader) number(n *node) int {
	v, err := strconv.ParseUint(strings.ReplaceAll(r.text(n), "_", ""), 10, 31)
	if err != nil {
		r.fail(n, "write digits only, such as 10, up to 2147483647", "%q is not a whole number, or is out of range", n.text)
	}
	return int(v)
}

const zeroHint = "remove the setting for its default; to turn a rule off, set the whole rule to off"

func (r *reader) positive(n *node) int {
	v := r.number(n)
	if v == 0 {
		r.fail(n, zeroHint, "must be more than zero")
	}
	return v
}

// ParseDuration is [time.ParseDuration] with whole days too, such as 7d.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if days, ok := strings.CutSuffix(text, "d"); ok {
		count, err := strconv.ParseUint(days, 10, 16)
		return time.Duration(count) * 24 * time.Hour, err
	}
	return time.ParseDuration(text)
}

func (r *reader) duration(n *node) time.Duration {
	d, err := ParseDuration(r.word(n))
	switch {
	case err != nil:
		r.fail(n, "write a number and a unit, such as 30s, 5m, 24h or 7d", "%q is not a length of time", n.text)
	case d <= 0:
		r.fail(n, zeroHint, "must be more than zero")
	}
	return d
}

// compile is [regexp.Compile], once for each text.
func (r *reader) compile(text string) (pattern *regexp.Regexp, err error) {
	if r.expressions[text] == nil {
		r.expressions[text], err = regexp.Compile(text)
	}
	return r.expressions[text], err
}

// splitList reads a value that may be a list with commas or spaces.
func splitList(text string) iter.Seq[string] {
	return strings.FieldsSeq(strings.NewReplacer(",", " ", ";", " ").Replace(text))
}

// readFrom passes the file that a setting names to read.
func (r *reader) readFrom(n *node, hint string, read func(io.Reader) (warnings []string, err error)) {
	file, err := os.Open(r.text(n))
	if err != nil {
		r.fail(n, "give the path of a file that this user can read", "%v", err)
		return
	}
	defer file.Close()
	warnings, err := read(file)
	if err != nil {
		r.fail(n, hint, "%s: %v", n.text, err)
	}
	for _, warning := range warnings {
		if warning = n.text + ": " + warning; !slices.Contains(r.fileWarnings, warning) { // sites can share a file
			r.fileWarnings = append(r.fileWarnings, warning)
		}
	}
}

// secret returns the variable that a setting cannot do without.
func (r *reader) secret(n *node, variable, hint string) string {
	if r.offline {
		return "whsec_" + strings.Repeat("A", 32) // which every setting takes
	}
	value, _, err := fromEnvironment(variable, r.getenv)
	r.err = cmp.Or(r.err, err)
	if value == "" {
		r.fail(n, hint, "needs %s, or %[1]s_FILE", variable)
	}
	return value
}
