package credential

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// A watcher looks for fields in a body of any size, in bounded memory. It is
// lenient where the parsers of a login are strict: it finds a field wherever some
// app might, and takes what it cannot follow for a find.
type watcher interface {
	// scan takes the next bytes, and reports whether one of the fields has turned
	// up. It says so no later than the bytes in which that field's value begins.
	scan(chunk []byte) bool
	// end is scan for the end of the body.
	end() bool
}

// wanted are the keys of the fields to look for.
type wanted []string

func (w wanted) includes(sent string) bool {
	return slices.ContainsFunc(fieldKeys(sent), func(key string) bool { return slices.Contains(w, key) })
}

// watchers are all the ways in which an app might read one body.
type watchers []watcher

func (ws watchers) scan(chunk []byte) bool {
	return slices.ContainsFunc(ws, func(w watcher) bool { return w.scan(chunk) })
}

func (ws watchers) end() bool { return slices.ContainsFunc(ws, watcher.end) }

// newWatchers goes by the body's declared type. One that says it is a file, such as
// application/octet-stream or image/png, is a form to no framework, and random bytes
// would look like one. JSON is looked for under any type, as some apps ignore it.
func newWatchers(t contentType, fields []Source) (ws watchers) {
	var keys wanted
	for _, f := range fields {
		keys = append(keys, fieldKey(f.Name))
	}
	mayBeForm := t.media == "" || t.media == urlencodedType || strings.HasPrefix(t.media, "text/") && t.media != "text/xml"
	if strings.HasPrefix(t.media, "multipart/") && t.boundary != "" {
		ws = append(ws, &multipartWatcher{wanted: keys, delimiter: []byte("--" + t.boundary)})
	} else if mayBeForm || strings.HasPrefix(t.media, "multipart/") {
		ws = append(ws, &formWatcher{wanted: keys})
	}
	expected := t.isJSON() || slices.ContainsFunc(fields, func(f Source) bool { return f.Kind == JSON })
	return append(ws, newJSONWatcher(fields, expected))
}

// maxHeld is how much of a name, or of a part's headers, a watcher holds.
const maxHeld = 4 << 10

// A formWatcher reads name=value pairs, with & or ; between them.
type formWatcher struct {
	wanted
	name    []byte
	inValue bool
}

func (w *formWatcher) scan(chunk []byte) bool {
	for _, c := range chunk {
		isSeparator := c == '&' || c == ';'
		switch {
		case w.inValue:
			w.inValue = !isSeparator
		case isSeparator || c == '=' || len(w.name) == maxHeld:
			if w.end() {
				return true
			}
			w.name, w.inValue = w.name[:0], !isSeparator
		default:
			w.name = append(w.name, c)
		}
	}
	return false
}

// end judges the name that has been read.
func (w *formWatcher) end() bool {
	name := unescapeForm(string(w.name))
	// If all that is held is padding, the real name is still to come.
	isPadded := len(w.name) == maxHeld && len(strings.TrimLeft(name, " []")) < maxFieldName
	return isPadded || name != "" && w.includes(name)
}

// A multipartWatcher reads the headers after every occurrence of the boundary,
// wherever it stands, since parsers disagree about where a part may start.
type multipartWatcher struct {
	wanted
	delimiter []byte
	held      []byte // a part's headers so far, or else what may be the start of a delimiter
	inHeaders bool
}

func (w *multipartWatcher) scan(chunk []byte) bool {
	w.held = append(w.held, chunk...)
	rest := w.held
	for {
		if !w.inHeaders {
			var after []byte
			if _, after, w.inHeaders = bytes.Cut(rest, w.delimiter); !w.inHeaders {
				rest = rest[max(0, len(rest)-len(w.delimiter)):]
				break
			}
			rest = after
		}
		if bytes.HasPrefix(rest, []byte("--")) { // the form's end
			w.inHeaders = false
			continue
		}
		headers, _, whole := bytes.Cut(rest, []byte("\r\n\r\n"))
		if len(headers) > maxHeld || hasBareLineFeed(headers) || whole && w.finds(string(headers)) {
			return true
		}
		if !whole {
			break
		}
		w.inHeaders = false
	}
	w.held = append(w.held[:0], rest...)
	return false
}

// hasBareLineFeed finds a line's end at which only some parsers would start the value.
func hasBareLineFeed(headers []byte) bool {
	return bytes.Count(headers, []byte("\n")) != bytes.Count(headers, []byte("\r\n"))
}

func (w *multipartWatcher) end() bool { return w.inHeaders }

// partHeaders are as browsers and HTTP libraries write them. A file's name may have
// any character but a quote, and the other headers can name no field and no boundary.
var partHeaders = func() *regexp.Regexp {
	const other = `(?:\r\nContent-(?:Type|Length|Transfer-Encoding): ?[\w./+ -]*(?:; ?charset=[\w-]+)?)*`
	return regexp.MustCompile(`(?i)^` + other + `\r\nContent-Disposition: ?form-data; ?name=(?:"([^"\\;=%\r]*)"|([\w.-]+))` +
		`(?:; ?filename=("[^"\r]*"|[\w.-]+))?(?:; ?filename\*=utf-8''[\w.%~+-]*)?` + other + `$`)
}()

// nameInFilename is what a parser that ignores quotes would take for a second name.
var nameInFilename = regexp.MustCompile(`(?i)name\*?\d*\*?\s*=`)

func (w *multipartWatcher) finds(headers string) bool {
	m := partHeaders.FindStringSubmatch(headers)
	return m == nil || w.includes(cmp.Or(m[1], m[2])) || nameInFilename.MatchString(m[3])
}

// A jsonWatcher reads the keys of objects. It has nothing to say about a body that
// does not start as JSON. Where JSON is expected, it takes a dialect, such as one with
// comments, for a find. Elsewhere that is just a file which starts with a brace.
type jsonWatcher struct {
	byDepth  map[int]wanted
	expected bool

	state                   jsonState
	depth                   int    // in objects
	text                    []byte // the start of the last string, with its escapes
	followsString, escaping bool
}

type jsonState int

const (
	atStart jsonState = iota
	notJSON
	betweenStrings
	inString
)

func newJSONWatcher(fields []Source, expected bool) *jsonWatcher {
	w := &jsonWatcher{byDepth: map[int]wanted{}, expected: expected}
	for _, f := range fields {
		// Besides its own place, an app may take a.b as one key, or b alone.
		if steps := pathSteps(f.Name); len(steps) > 0 {
			last := fieldKey(steps[len(steps)-1])
			w.byDepth[len(steps)] = append(w.byDepth[len(steps)], last)
			w.byDepth[1] = append(w.byDepth[1], last, fieldKey(f.Name))
		}
	}
	return w
}

func (w *jsonWatcher) scan(chunk []byte) bool {
	for _, c := range chunk {
		switch w.state {
		case notJSON:
			return false
		case inString:
			w.readString(c)
		case atStart:
			if !isVisible(c) {
				continue
			}
			if w.state = notJSON; c != '{' && (c != '[' || !w.expected) {
				return false
			}
			w.state = betweenStrings
			fallthrough
		case betweenStrings:
			if w.readStructure(c) {
				return true
			}
		}
	}
	return false
}

func (w *jsonWatcher) readString(c byte) {
	if c == '"' && !w.escaping {
		w.state, w.followsString = betweenStrings, true
		return
	}
	if w.escaping = c == '\\' && !w.escaping; len(w.text) < maxHeld {
		w.text = append(w.text, c)
	}
}

// readStructure takes a byte that is outside any string, and reports a find.
func (w *jsonWatcher) readStructure(c byte) bool {
	if strings.IndexByte(" \t\r\n", c) >= 0 {
		return false
	}
	isKey := w.followsString
	w.followsString = false
	switch c {
	case '"':
		w.state, w.text = inString, w.text[:0]
	case '{':
		w.depth++
	case '}':
		w.depth--
	case ':':
		return isKey && w.wantsKey() || !isKey && w.giveUp()
	default:
		return strings.IndexByte("[],+-.0123456789Etruefalsn", c) < 0 && w.giveUp()
	}
	return false
}

func (w *jsonWatcher) giveUp() (isFind bool) {
	w.state = notJSON
	return w.expected
}

func (w *jsonWatcher) wantsKey() bool {
	keys := w.byDepth[w.depth]
	if keys == nil {
		return false
	}
	var key string
	return len(w.text) == maxHeld || json.Unmarshal(fmt.Appendf(nil, `"%s"`, w.text), &key) != nil || keys.includes(key)
}

func (*jsonWatcher) end() bool { return false }

// A watchedBody passes a body on, except for the bytes in which a field turns up.
// So the app never gets any of that field's value, even if it parses half a body.
type watchedBody struct {
	io.ReadCloser
	watcher watcher // nil once it has nothing more to say
	cutoff  Cutoff
	isCut   bool
}

func (b *watchedBody) Read(p []byte) (int, error) {
	if b.isCut {
		return 0, errTooLarge
	}
	n, err := b.ReadCloser.Read(p)
	if b.watcher != nil && (b.watcher.scan(p[:n]) || errors.Is(err, io.EOF) && b.watcher.end()) {
		if b.watcher, b.isCut = nil, b.cutoff(errTooLarge); b.isCut {
			return 0, errTooLarge
		}
	}
	return n, err
}
