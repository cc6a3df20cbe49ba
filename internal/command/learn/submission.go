package learn

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/slowdoor/slowdoor/internal/credential"
)

// A field is one value that a request has sent.
type field struct {
	source credential.Source
	value  string
}

// A submission is a request that has sent some fields, and the app's answer to it.
type submission struct {
	order int // among all requests seen, from 1

	method, host string
	target       *url.URL
	header       http.Header
	body         []byte
	fields       []field

	answer *answer
}

// readSubmission leaves the request so that it can still be forwarded. A body
// that is too large for a login has no fields.
func readSubmission(r *http.Request) *submission {
	s := &submission{method: r.Method, host: r.Host, target: new(*r.URL)}
	if r.ContentLength != 0 {
		if body, err := credential.NewRequest(r).Body(); err == nil {
			s.body = body
		}
	}
	s.header = r.Header.Clone()
	s.fields = slices.Concat(bodyFields(s.header, s.body), queryFields(credential.Query, r.URL.RawQuery))
	return s
}

// bodyFields is more lenient than the gate, so that a login which the gate
// cannot read is reported as that, and not overlooked.
func bodyFields(h http.Header, body []byte) (fields []field) {
	mediaType, params, _ := mime.ParseMediaType(h.Get("Content-Type"))
	switch {
	case json.Valid(body):
		for _, m := range jsonMembers(body) {
			if m.isText || m.isNumber() {
				fields = append(fields, field{credential.Source{Kind: credential.JSON, Name: m.path}, m.value})
			}
		}
	case mediaType == "multipart/form-data":
		parts := multipart.NewReader(bytes.NewReader(body), params["boundary"])
		for part, err := parts.NextPart(); err == nil; part, err = parts.NextPart() {
			if value, err := io.ReadAll(part); err == nil && part.FileName() == "" {
				fields = append(fields, field{credential.Source{Kind: credential.Form, Name: part.FormName()}, string(value)})
			}
		}
	case !bytes.HasPrefix(body, []byte("<")):
		return queryFields(credential.Form, string(body))
	}
	return fields
}

// queryFields keeps the order, which in a browser is that of the form's inputs.
func queryFields(kind credential.Kind, query string) (fields []field) {
	for pair := range strings.SplitSeq(query, "&") {
		rawName, rawValue, found := strings.Cut(pair, "=")
		name, nameErr := url.QueryUnescape(rawName)
		value, valueErr := url.QueryUnescape(rawValue)
		if found && name != "" && nameErr == nil && valueErr == nil {
			fields = append(fields, field{credential.Source{Kind: kind, Name: name}, value})
		}
	}
	return fields
}

// value returns what the request has sent in a field, or "".
func (s *submission) value(source credential.Source) string {
	if i := slices.IndexFunc(s.fields, func(f field) bool { return f.source == source }); i >= 0 {
		return s.fields[i].value
	}
	return ""
}

// request returns the request as it was sent.
func (s *submission) request() *http.Request {
	return &http.Request{
		Method: s.method, Host: s.host, URL: new(*s.target), Header: s.header.Clone(),
		Body: io.NopCloser(bytes.NewReader(s.body)), ContentLength: int64(len(s.body)),
	}
}

func (s *submission) authorization() string { return s.header.Get("Authorization") }

func (s *submission) cookies() []*http.Cookie { return (&http.Request{Header: s.header}).Cookies() }

func (s *submission) sentCookie(name string) bool {
	return slices.ContainsFunc(s.cookies(), func(c *http.Cookie) bool { return c.Name == name })
}

// with returns a copy of the request, in the same encoding, that has other values
// in some fields.
func (s *submission) with(values map[credential.Source]string) *submission {
	changed := &submission{method: s.method, host: s.host, target: new(*s.target), header: s.header.Clone(), body: s.body}
	query, form := s.target.Query(), url.Values{}
	for _, f := range s.fields {
		value, isChanged := values[f.source]
		if isChanged {
			f.value = value
		}
		changed.fields = append(changed.fields, f)
		switch {
		case f.source.Kind == credential.Form:
			form.Add(f.source.Name, f.value)
		case isChanged && f.source.Kind == credential.JSON:
			changed.body = setJSON(changed.body, strings.Split(f.source.Name, "."), f.value)
		case isChanged:
			query.Set(f.source.Name, f.value)
			changed.target.RawQuery = query.Encode()
		}
	}
	if len(form) > 0 {
		changed.body = encodeForm(s.header, form)
	}
	return changed
}

func encodeForm(h http.Header, form url.Values) []byte {
	var body bytes.Buffer
	parts := multipart.NewWriter(&body)
	if _, params, _ := mime.ParseMediaType(h.Get("Content-Type")); parts.SetBoundary(params["boundary"]) != nil {
		return []byte(form.Encode())
	}
	for _, name := range slices.Sorted(maps.Keys(form)) {
		for _, value := range form[name] {
			_ = parts.WriteField(name, value) // a buffer takes any write
		}
	}
	parts.Close()
	return body.Bytes()
}

// setJSON replaces the value at a path. A number stays one if it can.
func setJSON(document []byte, path []string, value string) []byte {
	if len(path) == 0 {
		if _, err := strconv.ParseUint(value, 10, 64); err == nil && document[0] != '"' {
			return []byte(value)
		}
		text, _ := json.Marshal(value) // a string always can be
		return text
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(document, &members) != nil || members[path[0]] == nil {
		return document
	}
	members[path[0]] = setJSON(members[path[0]], path[1:], value)
	document, _ = json.Marshal(members) // they have just been parsed
	return document
}

// A member is a value in a JSON document, other than an object.
type member struct {
	path, name string
	value      string // a string without its quotes; anything else as it is written
	isText     bool
}

func (m member) isNumber() bool {
	_, err := strconv.ParseFloat(m.value, 64)
	return !m.isText && err == nil
}

// jsonMembers returns the members of an object and of the objects in it, in their order.
func jsonMembers(document []byte) []member { return membersUnder("", document) }

func membersUnder(prefix string, object []byte) (members []member) {
	const maxPath = 200
	dec := json.NewDecoder(bytes.NewReader(object))
	if open, _ := dec.Token(); open != json.Delim('{') || len(prefix) > maxPath {
		return nil
	}
	for dec.More() {
		token, _ := dec.Token()
		name, isName := token.(string)
		var raw json.RawMessage
		if !isName || dec.Decode(&raw) != nil {
			break
		}
		m := member{path: prefix + name, name: name, value: string(raw), isText: raw[0] == '"'}
		if raw[0] == '{' {
			members = append(members, membersUnder(m.path+".", raw)...)
		} else if !m.isText || json.Unmarshal(raw, &m.value) == nil {
			members = append(members, m)
		}
	}
	return members
}
