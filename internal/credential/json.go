package credential

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"unicode/utf8"
)

// A node is a valid JSON value. The fields below it are named by dotted paths.
type node struct {
	name    string // in the object that holds it
	text    json.RawMessage
	members map[string][]*node // by each of their fieldKeys, once they have been read
}

func parseJSON(body []byte) (*node, *Error) {
	switch {
	case !utf8.Valid(body):
		return nil, errCharset
	case !json.Valid(body) || !looksLikeJSON(body):
		return nil, badRequest("The login's body is not a JSON object.")
	}
	return &node{text: body}, nil
}

// find returns all members that an app might take for the named one, which
// decoding into a map would hide. A value that is no object has none.
func (n *node) find(name string) []*node {
	if n.members == nil {
		n.readMembers()
	}
	return n.members[fieldKey(name)]
}

func (n *node) readMembers() {
	n.members = map[string][]*node{}
	if !bytes.HasPrefix(bytes.TrimSpace(n.text), []byte("{")) {
		return
	}
	dec := json.NewDecoder(bytes.NewReader(n.text))
	_, _ = dec.Token() // the text is valid, so nothing here can fail
	for dec.More() {
		name, _ := dec.Token()
		member := &node{name: name.(string)}
		_ = dec.Decode(&member.text)
		for _, key := range fieldKeys(member.name) {
			n.members[key] = append(n.members[key], member)
		}
	}
}

func (n *node) has(path string) bool {
	values := []*node{n}
	for _, step := range pathSteps(path) {
		var next []*node
		for _, value := range values {
			next = append(next, value.find(step)...)
		}
		values = next
	}
	return len(values) > 0
}

// integer is the one spelling of a number that all parsers print back the same.
var integer = regexp.MustCompile(`^(0|[1-9][0-9]{0,14})$`)

func (n *node) get(path string) (string, *Error) {
	for step := range strings.SplitSeq(path, ".") {
		found := n.find(step)
		if len(found) > 1 {
			return "", repeated("field " + path)
		}
		// Many apps ignore the case of keys, and their clients rely on it.
		if len(found) == 0 || !strings.EqualFold(found[0].name, step) {
			return "", missing("field " + path)
		}
		n = found[0]
	}
	if integer.Match(n.text) {
		return string(n.text), nil
	}
	var text string
	if n.text[0] != '"' || json.Unmarshal(n.text, &text) != nil {
		return "", badRequest("The field " + path + " must be a string.")
	}
	return text, nil
}

// JSONField returns the text at a dotted path in a JSON object, or "".
func JSONField(body []byte, path string) string {
	root, err := parseJSON(body)
	if err != nil {
		return ""
	}
	text, _ := root.get(path)
	return text
}
