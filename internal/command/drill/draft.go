package drill

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// A role is what a field means to a login.
type role int

const (
	roleOther    role = iota
	roleSelector      // the login's "when" looks at it
	roleUser
	roleSecret
)

type field struct {
	name, value string
	role        role
}

// fields keep their order, and may repeat a name.
type fields []field

func (fs fields) named(name string) int {
	return slices.IndexFunc(fs, func(f field) bool { return f.name == name })
}

func (fs fields) value(name string) string {
	if i := fs.named(name); i >= 0 {
		return fs[i].value
	}
	return ""
}

func (fs fields) withRole(r role) int {
	return slices.IndexFunc(fs, func(f field) bool { return f.role == r })
}

// set replaces the field of the same name, or adds one.
func (fs *fields) set(f field) {
	if i := fs.named(f.name); i >= 0 {
		(*fs)[i] = f
		return
	}
	*fs = append(*fs, f)
}

// take removes the fields that have one of the roles, and returns them.
func (fs *fields) take(roles ...role) (taken fields) {
	*fs = slices.DeleteFunc(*fs, func(f field) bool {
		if slices.Contains(roles, f.role) {
			taken = append(taken, f)
		}
		return slices.Contains(roles, f.role)
	})
	return taken
}

// An encoding is the media type of a body.
type encoding string

const (
	noBody      encoding = ""
	asForm      encoding = "application/x-www-form-urlencoded"
	asMultipart encoding = "multipart/form-data; boundary=" + boundary
	asJSON      encoding = "application/json"
	asXMLRPC    encoding = "text/xml"

	boundary = "slowdoor-drill-7MA4YWxkTrZu0gW"
)

// A draft is a request that a disguise can still change. The drill writes it out
// by itself, since net/http would correct many of the disguises.
type draft struct {
	sitePath            string // comes before path, and is never disguised
	method, path        string // the path is sent as it stands
	query, header, body fields
	encoding            encoding
	user, password      string

	payload []byte // the body, once it has been encoded
	chunked bool
}

// carrier returns the body or the query, whichever has the password. If it is in
// a header, the result is an empty list that is no part of the request.
func (d *draft) carrier() *fields {
	switch {
	case d.body.withRole(roleSecret) >= 0 && d.encoding != asXMLRPC:
		return &d.body
	case d.query.withRole(roleSecret) >= 0:
		return &d.query
	}
	return &fields{}
}

func (d *draft) hasBasic() bool { return d.header.named("Authorization") >= 0 }

func (d *draft) setHeader(name, value string) { d.header.set(field{name: name, value: value}) }

func basicToken(user, password string) string {
	return base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
}

// encode turns the body's fields into the payload, unless that has been done.
func (d *draft) encode() {
	if d.payload != nil || d.encoding == noBody {
		return
	}
	if d.header.named("Content-Type") < 0 {
		d.setHeader("Content-Type", string(d.encoding))
	}
	encoders := map[encoding]func(fields) string{asForm: urlencoded, asMultipart: multipart, asJSON: jsonObject, asXMLRPC: methodCall}
	d.payload = []byte(encoders[d.encoding](d.body))
}

func (d *draft) target() string {
	if len(d.query) == 0 {
		return d.sitePath + d.path
	}
	return d.sitePath + d.path + "?" + urlencoded(d.query)
}

// wire returns the request as it is sent.
func (d *draft) wire(host string) []byte {
	d.encode()
	out := fmt.Appendf(nil, "%s %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: slowdoor-drill\r\nAccept: */*\r\nConnection: close\r\n", d.method, d.target(), host)
	oneLine := strings.NewReplacer("\r", " ", "\n", " ")
	for _, h := range d.header {
		out = fmt.Appendf(out, "%s: %s\r\n", h.name, oneLine.Replace(h.value))
	}
	switch {
	case d.chunked && len(d.payload) > 0:
		out = append(out, "Transfer-Encoding: chunked\r\n\r\n"...)
		for chunk := range slices.Chunk(d.payload, max(7, len(d.payload)/64)) {
			out = fmt.Appendf(out, "%x\r\n%s\r\n", len(chunk), chunk)
		}
		return append(out, "0\r\n\r\n"...)
	case d.payload != nil || d.method == "POST":
		out = fmt.Appendf(out, "Content-Length: %d\r\n", len(d.payload))
	}
	return append(append(out, "\r\n"...), d.payload...)
}

func urlencoded(fs fields) string {
	pairs := make([]string, len(fs))
	for i, f := range fs {
		pairs[i] = url.QueryEscape(f.name) + "=" + url.QueryEscape(f.value)
	}
	return strings.Join(pairs, "&")
}

// parseQuery is the reverse of urlencoded. It leaves out what it cannot decode.
func parseQuery(query string) (fs fields) {
	for pair := range strings.SplitSeq(query, "&") {
		values, _ := url.ParseQuery(pair)
		for name := range values {
			fs = append(fs, field{name: name, value: values.Get(name)})
		}
	}
	return fs
}

func multipart(fs fields) string {
	var b strings.Builder
	for _, f := range fs {
		fmt.Fprintf(&b, "--%s\r\nContent-Disposition: form-data; name=\"%s\"\r\n\r\n%s\r\n", boundary, f.name, f.value)
	}
	return b.String() + "--" + boundary + "--\r\n"
}

// jsonObject nests the fields whose names are dotted paths.
func jsonObject(fs fields) string {
	var members, written []string
	for _, f := range fs {
		key, _, isNested := strings.Cut(f.name, ".")
		switch {
		case !isNested:
			members = append(members, jsonString(key)+":"+jsonString(f.value))
		case !slices.Contains(written, key):
			var inner fields
			for _, other := range fs {
				if rest, ok := strings.CutPrefix(other.name, key+"."); ok {
					inner = append(inner, field{name: rest, value: other.value})
				}
			}
			members, written = append(members, jsonString(key)+":"+jsonObject(inner)), append(written, key)
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

func jsonString(s string) string {
	text, _ := json.Marshal(s) // a string never fails
	return string(text)
}

// methodCall takes the field "method", and the parameters by their numbers.
func methodCall(fs fields) string { return xmlCall(fs.value("method"), xmlValues(fs)...) }

const maxParameters = 32

// xmlValues fills a gap in the numbers with 1, which will do for a blog's id.
func xmlValues(fs fields) (values []string) {
	for _, f := range fs {
		if n, err := strconv.Atoi(f.name); err == nil && 1 <= n && n <= maxParameters {
			for len(values) < n {
				values = append(values, xmlString("1"))
			}
			values[n-1] = xmlString(f.value)
		}
	}
	return values
}

func xmlCall(method string, values ...string) string {
	return `<?xml version="1.0"?><methodCall><methodName>` + xmlText(method) + "</methodName><params><param>" +
		strings.Join(values, "</param><param>") + "</param></params></methodCall>"
}

func xmlString(s string) string { return "<value><string>" + xmlText(s) + "</string></value>" }

func xmlArray(values ...string) string {
	return "<value><array><data>" + strings.Join(values, "") + "</data></array></value>"
}

func xmlText(s string) string {
	var b bytes.Buffer
	_ = xml.EscapeText(&b, []byte(s)) // a buffer takes everything
	return b.String()
}
