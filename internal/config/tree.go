package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/textfile"
)

// An Error is a setting that cannot be used.
type Error struct {
	Where   string // "slowdoor.yaml:14", a variable or a flag
	Setting string
	Problem string
	Hint    string
}

func (e *Error) Error() string {
	parts := []string{e.Where, e.Setting, shorten(e.Problem)}
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ": ")
}

// shorten leaves out the middle of a problem that quotes a very long value.
func shorten(problem string) string {
	const kept = 250
	if len(problem) <= 2*kept {
		return problem
	}
	return strings.ToValidUTF8(problem[:kept]+"..."+problem[len(problem)-kept:], "")
}

// A node is a setting and where it came from. The file, the environment and
// the flags are laid into one tree of nodes, so all are checked alike.
type node struct {
	where string
	path  string
	key   string // its name in its parent
	kind  kind
	text  string
	items []*node // a list's items, or a mapping's values
}

type kind int

const (
	empty kind = iota
	scalar
	list
	mapping
)

func (n *node) errorf(hint, format string, args ...any) *Error {
	return &Error{Where: n.where, Setting: n.path, Problem: fmt.Sprintf(format, args...), Hint: hint}
}

func (n *node) childPath(key string) string { return strings.TrimPrefix(n.path+"."+key, ".") }

// get returns a mapping's value, or nil. It can be chained.
func (n *node) get(key string) *node {
	if n == nil || n.kind != mapping {
		return nil
	}
	if i := slices.IndexFunc(n.items, func(c *node) bool { return c.key == key }); i >= 0 {
		return n.items[i]
	}
	return nil
}

// nearest returns the node at a dotted path, or the closest one above it.
func (n *node) nearest(path string) *node {
	for key := range strings.SplitSeq(path, ".") {
		if n.get(key) == nil {
			break
		}
		n = n.get(key)
	}
	return n
}

// locate gives the library's complaint about a setting under n its place.
func (n *node) locate(bad *slowdoor.ConfigError) *Error {
	return &Error{Where: n.nearest(bad.Setting).where, Setting: n.childPath(bad.Setting), Problem: bad.Problem, Hint: bad.Hint}
}

// set puts a scalar at a dotted path, in place of whatever is in the way.
func (n *node) set(path, text, where string) {
	for key := range strings.SplitSeq(path, ".") {
		if n.kind != mapping {
			n.kind, n.items, n.where = mapping, nil, where
		}
		if n.get(key) == nil {
			n.items = append(n.items, &node{key: key, path: n.childPath(key)})
		}
		n = n.get(key)
	}
	n.kind, n.text, n.items, n.where = scalar, text, nil, where
}

// fillFrom adds the settings that n lacks, at any depth.
func (n *node) fillFrom(defaults *node) {
	if n.kind == empty {
		n.kind = mapping
	}
	for _, d := range defaults.items {
		switch own := n.get(d.key); {
		case own == nil:
			n.items = append(n.items, d.clone())
		case d.kind == mapping:
			own.fillFrom(d)
		}
	}
}

func (n *node) clone() *node {
	c := *n
	c.items = make([]*node, len(n.items))
	for i, item := range n.items {
		c.items[i] = item.clone()
	}
	return &c
}

// remove takes settings out of a mapping, which may be nil.
func (n *node) remove(keys ...string) {
	if n != nil {
		n.items = slices.DeleteFunc(n.items, func(c *node) bool { return slices.Contains(keys, c.key) })
	}
}

// equals reports whether two settings, either of which may be nil, are written alike.
func (n *node) equals(other *node) bool {
	if n == nil || other == nil {
		return n == other
	}
	return n.key == other.key && n.text == other.text && slices.EqualFunc(n.items, other.items, (*node).equals)
}

// conflictWith returns a setting, at any depth, to which both mappings give different values.
func (n *node) conflictWith(other *node) (mine, theirs *node) {
	for _, item := range n.items {
		switch same := other.get(item.key); {
		case same == nil || same.kind == empty || item.kind == empty:
		case item.kind == mapping && same.kind == mapping:
			if mine, theirs = item.conflictWith(same); mine != nil {
				return mine, theirs
			}
		case !item.equals(same):
			return item, same
		}
	}
	return nil, nil
}

// These stop aliases that refer to themselves or multiply.
const (
	maxNodes = 50_000
	maxText  = 2 * textfile.MaxSmall
)

type parser struct {
	file        string
	nodes, text int
}

func parse(file string, data []byte) (*node, *Error) {
	var docs []yaml.Node
	if err := yaml.Load(data, &docs, yaml.WithAllDocuments()); err != nil {
		e := &Error{Where: file, Problem: err.Error(),
			Hint: "the file must be YAML: use plain spaces (no tabs or non-breaking ones), leave out ``` lines, and quote a value that starts with * or has : or { in it"}
		if load, ok := errors.AsType[*yaml.LoadError](err); ok {
			e.Where, e.Problem = fmt.Sprintf("%s:%d", file, max(1, load.Mark.Line)), load.Message
			if from := load.ContextMark.Line; from != 0 && from != load.Mark.Line {
				e.Problem += fmt.Sprintf(" (%s from line %d)", load.ContextMsg, from)
			}
		}
		return nil, e
	}
	p := parser{file: file}
	root := &node{where: file}
	for i := range docs {
		doc, err := p.convert(&docs[i], "")
		switch {
		case err != nil:
			return nil, err
		case doc.kind == empty:
		case root.kind != empty:
			return nil, doc.errorf("remove the --- above this line", "the file has a second document")
		default:
			root = doc
		}
	}
	if root.kind == scalar || root.kind == list {
		return nil, root.errorf("write one setting per line, such as upstream: http://127.0.0.1:3000", "the file is not a set of settings")
	}
	return root, nil
}

func (p *parser) convert(y *yaml.Node, path string) (*node, *Error) {
	n := &node{where: p.where(y), path: path}
	p.nodes, p.text = p.nodes+1, p.text+len(y.Value)
	if p.nodes > maxNodes || p.text > maxText || len(path) > 1000 {
		return nil, &Error{Where: n.where, Problem: "the file has too many values (over 50,000, or 2 MiB with aliases written out), or they nest too deeply",
			Hint: "check for an alias that refers to itself"}
	}
	switch y.Kind {
	case yaml.DocumentNode:
		return p.convert(y.Content[0], path)
	case yaml.AliasNode:
		return p.convert(cmp.Or(y.Alias, &yaml.Node{}), path)
	case yaml.ScalarNode:
		if y.ShortTag() != "!!null" {
			n.kind, n.text = scalar, y.Value
		}
	case yaml.SequenceNode:
		n.kind = list
		for i, item := range y.Content {
			child, err := p.convert(item, fmt.Sprintf("%s[%d]", path, i))
			if err != nil {
				return nil, err
			}
			n.items = append(n.items, child)
		}
	case yaml.MappingNode:
		n.kind = mapping
		return n, p.convertFields(n, y.Content)
	}
	return n, nil
}

func (p *parser) where(y *yaml.Node) string { return fmt.Sprintf("%s:%d", p.file, y.Line) }

func (p *parser) convertFields(n *node, pairs []*yaml.Node) *Error {
	var merged []*node
	byKey := map[string]*node{}
	for pair := range slices.Chunk(pairs, 2) {
		key := pair[0].Value
		isMerge := pair[0].ShortTag() == "!!merge"
		path := n.childPath(key)
		if isMerge {
			path = n.path
		}
		child, err := p.convert(pair[1], path)
		if err != nil {
			return err
		}
		child.key, child.where = key, p.where(pair[0])
		switch first := byKey[key]; {
		case isMerge && child.kind == mapping:
			merged = append(merged, child.items...)
		case first != nil:
			return child.errorf("the first is at "+first.where+"; keep one", "is set twice")
		default:
			n.items, byKey[key] = append(n.items, child), child
		}
	}
	for _, m := range merged {
		if byKey[m.key] == nil {
			n.items, byKey[m.key] = append(n.items, m), m
		}
	}
	return nil
}
