package credential

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// methodName is the name of the XML-RPC source that is not a parameter.
const methodName = "method"

// A call is an XML-RPC request. Its fields are "method", and "1", "2" and so on.
type call struct {
	method string
	params []*element // each a value

	// isStart is set for a call over [MaxBody], such as an upload. Only the
	// parameters that end within that size are known.
	isStart bool
}

// An element has either text or children.
type element struct {
	name     string
	text     []byte
	children []*element
}

// callGrammar gives the children that each element may have, as their names with
// a space after each. Lenient parsers, WordPress's among them, go by the tags alone
// and ignore where they stand. So anything else could shift the parameters, or
// change the method, for the app and not for the gate.
var callGrammar = func() map[string]*regexp.Regexp {
	const scalars = "string|int|i4|boolean|double|base64|dateTime.iso8601"
	grammar := map[string]*regexp.Regexp{}
	for names, children := range map[string]string{
		"":                           `methodCall `,
		"methodCall":                 `methodName (params )?`,
		"params":                     `(param )*`,
		"param":                      `value `,
		"value":                      `((` + scalars + `|array|struct) )?`,
		"array":                      `data `,
		"data":                       `(value )*`,
		"struct":                     `(member )*`,
		"member":                     `name value `,
		"methodName|name|" + scalars: ``,
	} {
		for name := range strings.SplitSeq(names, "|") {
			grammar[name] = regexp.MustCompile("^" + children + "$")
		}
	}
	return grammar
}()

var errCall = badRequest("The login is not a plain XML-RPC call.")

func parseCall(body []byte, isStart bool) (document, *Error) {
	if isStart {
		end := bytes.LastIndex(body, []byte("</param>"))
		if end < 0 {
			return nil, errTooLarge
		}
		body = slices.Concat(body[:end], []byte("</param></params></methodCall>"))
	}
	root, err := parseXML(body)
	if err != nil {
		return nil, err
	}
	parts := root.children[0].children
	c := &call{method: strings.TrimSpace(string(parts[0].text)), isStart: isStart}
	if strings.Contains(strings.ToLower(c.method), "multicall") {
		return nil, badRequest("An XML-RPC multicall is not accepted, since it can hold many guesses.")
	}
	for _, params := range parts[1:] {
		for _, param := range params.children {
			value := param.children[0]
			if len(value.children) == 0 && value.isBlank() {
				return nil, errCall // some parsers skip it, and count the next in its place
			}
			c.params = append(c.params, value)
		}
	}
	// Some servers take a lone array or struct for the list of parameters.
	if len(c.params) == 1 && len(c.params[0].children) == 1 && len(c.params[0].children[0].children) > 0 {
		return nil, errCall
	}
	return c, nil
}

// parseXML returns the nameless root of a document that keeps to callGrammar.
func parseXML(body []byte) (*element, *Error) {
	decoder := xml.NewDecoder(bytes.NewReader(body))
	decoder.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		if err := checkCharset(label, string(body)); err != nil {
			return nil, err
		}
		return input, nil
	}
	open := []*element{{}}
	for {
		token, err := decoder.RawToken()
		current := open[len(open)-1]
		if errors.Is(err, io.EOF) && len(open) == 1 && current.isValid() {
			return current, nil
		}
		switch t := token.(type) {
		case xml.StartElement:
			if t.Name.Space != "" || len(t.Attr) > 0 {
				return nil, errCall
			}
			child := &element{name: t.Name.Local}
			current.children, open = append(current.children, child), append(open, child)
		case xml.EndElement:
			if t.Name != (xml.Name{Local: current.name}) || !current.isValid() {
				return nil, errCall
			}
			open = open[:len(open)-1]
		case xml.CharData:
			current.text = append(current.text, t...)
		case xml.ProcInst:
			if t.Target != "xml" || len(open) > 1 || len(current.children) > 0 {
				return nil, errCall
			}
		default: // an error, a comment or a DOCTYPE
			return nil, errCall
		}
	}
}

func (e *element) isBlank() bool { return len(bytes.TrimSpace(e.text)) == 0 }

func (e *element) isValid() bool {
	var names strings.Builder
	for _, child := range e.children {
		names.WriteString(child.name + " ")
	}
	grammar := callGrammar[e.name]
	return grammar != nil && grammar.MatchString(names.String()) && (len(e.children) == 0 || e.isBlank())
}

// param returns the parameter with a number from 1, or nil.
func (c *call) param(number string) *element {
	if n, err := strconv.Atoi(number); err == nil && 1 <= n && n <= len(c.params) {
		return c.params[n-1]
	}
	return nil
}

func (c *call) has(name string) bool {
	return name == methodName || c.param(name) != nil || c.isStart && parameterName.MatchString(name)
}

func (c *call) get(name string) (string, *Error) {
	switch value := c.param(name); {
	case name == methodName:
		return c.method, nil
	case value == nil && c.isStart:
		return "", errTooLarge
	case value == nil:
		return "", missing("parameter " + name)
	case len(value.children) == 0:
		return string(value.text), nil
	case value.children[0].name == "string":
		return string(value.children[0].text), nil
	default:
		return "", badRequest("The parameter " + name + " must be a string.")
	}
}

// WatchCall reports whether the request has been read as the start of a large call.
// If so the rest is watched as it streams, and whoever forwards it must call this.
func (r *Request) WatchCall(cutoff Cutoff) bool {
	c, _ := r.parsed[XMLRPC].document.(*call)
	if c == nil || !c.isStart {
		return false
	}
	r.http.Body = &watchedBody{ReadCloser: r.http.Body, watcher: &callWatcher{}, cutoff: cutoff}
	return true
}

// openingTags are those that a call has once each, at its start. WordPress goes by
// the last methodName, and another parser might start its parameters anew.
var openingTags = []string{"methodCall", "methodName", "params"}

// A callWatcher finds one opening tag too many, in any case and under any prefix.
// Nothing else that follows can change the method or the first parameters.
type callWatcher struct {
	inName bool
	name   []byte // the start of it
	seen   int
}

func (w *callWatcher) scan(chunk []byte) bool {
	const longerThanAny = 16
	for _, c := range chunk {
		switch {
		case c == '<' || c == ':' && w.inName:
			w.inName, w.name = true, w.name[:0]
		case !w.inName:
		case c <= ' ' || c == '/' || c == '>':
			w.inName = false
			if slices.ContainsFunc(openingTags, func(tag string) bool { return strings.EqualFold(tag, string(w.name)) }) {
				w.seen++
			}
		case len(w.name) < longerThanAny:
			w.name = append(w.name, c)
		}
	}
	return w.end()
}

func (w *callWatcher) end() bool { return w.seen > len(openingTags) }
