package credential

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"unicode/utf8"
)

// An object is a valid JSON object. Fields are named by dotted paths.
type object []byte

func parseJSON(body []byte) (object, *Error) {
	switch {
	case !utf8.Valid(body):
		return nil, errCharset
	case !json.Valid(body) || !looksLikeJSON(body):
		return nil, badRequest("The login's body is not a JSON object.")
	}
	return body, nil
}

type member struct {
	name  string
	value json.RawMessage
}

// members returns all members that an app might take for the named one, which
// decoding into a map would hide. A value that is no object has none.
func members(value []byte, name string) []member {
	dec := json.NewDecoder(bytes.NewReader(value))
	if open, err := dec.Token(); err != nil || open != json.Delim('{') {
		return nil
	}
	var found []member
	for key := fieldKey(name); dec.More(); {
		token, err := dec.Token()
		var m member
		if m.name, _ = token.(string); err != nil || dec.Decode(&m.value) != nil {
			return nil
		}
		if fieldKey(m.name) == key {
			found = append(found, m)
		}
	}
	return found
}

// pathSteps also reads a form's a[b] as a path, as apps that take both do.
func pathSteps(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return strings.ContainsRune(".[]", r) })
}

func (o object) has(path string) bool {
	values := []member{{value: json.RawMessage(o)}}
	for _, step := range pathSteps(path) {
		var next []member
		for _, m := range values {
			next = append(next, members(m.value, step)...)
		}
		values = next
	}
	return len(values) > 0
}

// integer is the one spelling of a number that all parsers print back the same.
var integer = regexp.MustCompile(`^(0|[1-9][0-9]{0,14})$`)

func (o object) get(path string) (string, *Error) {
	value := []byte(o)
	for step := range strings.SplitSeq(path, ".") {
		found := members(value, step)
		if len(found) > 1 {
			return "", repeated("field " + path)
		}
		// Many apps ignore the case of keys, and their clients rely on it.
		if len(found) == 0 || !strings.EqualFold(found[0].name, step) {
			return "", missing("field " + path)
		}
		value = found[0].value
	}
	if integer.Match(value) {
		return string(value), nil
	}
	var text string
	if value[0] != '"' || json.Unmarshal(value, &text) != nil {
		return "", badRequest("The field " + path + " must be a string.")
	}
	return text, nil
}

// JSONField returns the text at a dotted path in a JSON object, or "".
func JSONField(body []byte, path string) string {
	o, err := parseJSON(body)
	if err != nil {
		return ""
	}
	text, _ := o.get(path)
	return text
}
