package gate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/andybalholm/cascadia"
	"golang.org/x/net/html"
)

// A Spot is where an answer of the app's has one value: a path in its JSON, or an
// element of its HTML. The zero value is nowhere.
//
// Users can write into their own profiles. So a value is found by the answer's structure,
// never by searching its text, and a selector that matches two elements finds nothing.
type Spot struct {
	written string

	path []string

	selector  cascadia.Matcher
	attribute string // empty for the element's text
}

var endsInAttribute = regexp.MustCompile(`(?s)^(.*\S)\s+@([a-z][a-z0-9_-]*)$`)

// ParseSpot reads "json:a.b", "html:SELECTOR" or "html:SELECTOR @attribute".
func ParseSpot(text string) (Spot, error) {
	s := Spot{written: text}
	switch kind, where, _ := strings.Cut(text, ":"); {
	case kind != "json" && kind != "html":
		return Spot{}, errors.New("does not start with json or html and a colon")
	case strings.TrimSpace(where) == "":
		return Spot{}, errors.New("has nothing after the colon")
	case kind == "json":
		s.path = strings.Split(where, ".")
	default:
		if m := endsInAttribute.FindStringSubmatch(where); m != nil {
			where, s.attribute = m[1], m[2]
		}
		selector, err := cascadia.ParseGroup(where)
		if err != nil {
			return Spot{}, fmt.Errorf("is not a CSS selector: %w", err)
		}
		s.selector = selector
	}
	return s, nil
}

// IsSet reports whether the spot is anywhere.
func (s Spot) IsSet() bool { return s.written != "" }

func (s Spot) String() string { return s.written }

// A document is an answer's body, which is parsed once for all its spots.
type document struct {
	body []byte
	json any
	html *html.Node
}

// find returns the value at a spot as text, or "" if there is not exactly one.
func (d *document) find(s Spot) string {
	if s.path != nil {
		return d.findInJSON(s.path)
	}
	element := d.findElement(s)
	if element == nil {
		return ""
	}
	for _, a := range element.Attr {
		if s.attribute != "" && a.Key == s.attribute {
			return strings.TrimSpace(a.Val)
		}
	}
	var text strings.Builder
	for node := range element.Descendants() {
		if s.attribute == "" && node.Type == html.TextNode {
			text.WriteString(node.Data)
		}
	}
	return strings.TrimSpace(text.String())
}

// saysYes reports whether a spot has something other than false or zero, such as a date.
// An element says so by being there.
func (d *document) saysYes(s Spot) bool {
	if s.selector != nil && s.attribute == "" {
		return d.findElement(s) != nil
	}
	value := strings.ToLower(d.find(s))
	return value != "" && value != "false" && value != "no" && value != "0"
}

func (d *document) findInJSON(path []string) string {
	if d.json == nil {
		decoder := json.NewDecoder(bytes.NewReader(d.body))
		decoder.UseNumber()         // a long id must keep all its digits
		_ = decoder.Decode(&d.json) // what is not JSON has no values
	}
	value := d.json
	for _, step := range path {
		object, _ := value.(map[string]any)
		value = object[step]
	}
	switch value := value.(type) {
	case string:
		return value
	case json.Number:
		return value.String()
	case bool:
		return strconv.FormatBool(value)
	}
	return ""
}

func (d *document) findElement(s Spot) *html.Node {
	if s.selector == nil {
		return nil
	}
	if d.html == nil {
		var err error
		if d.html, err = html.Parse(bytes.NewReader(d.body)); err != nil {
			d.html = &html.Node{Type: html.DocumentNode}
		}
	}
	if found := cascadia.QueryAll(d.html, s.selector); len(found) == 1 {
		return found[0]
	}
	return nil
}
