package credential_test

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// A sent is a request as a client wrote it.
type sent struct{ contentType, query, body string }

func (s sent) request(method string) *http.Request {
	return &http.Request{
		Method: method, URL: &url.URL{Path: "/", RawQuery: s.query}, Header: http.Header{"Content-Type": {s.contentType}},
		Body: io.NopCloser(strings.NewReader(s.body)), ContentLength: int64(len(s.body)),
	}
}

// FuzzLoginBodies compares our reading with net/http's and encoding/json's.
func FuzzLoginBodies(f *testing.F) {
	const urlencoded, parts = "application/x-www-form-urlencoded", "multipart/form-data; boundary=b"
	part := func(head, value string) string {
		return "--b\r\nContent-Disposition: form-data; " + head + "\r\n\r\n" + value + "\r\n"
	}
	login := part(`name="username"`, "mara") + part("name=password", "x")
	for _, s := range []sent{
		{urlencoded, "", goodForm},
		{urlencoded + "; charset=UTF-8", "next=%2F", "user%6eame=m%C3%A1+ra&password=&_method=post"},
		{urlencoded, "username=decoy", goodForm + "&USERNAME=decoy;a=b"},
		{urlencoded, "", `{"username":"decoy","a":"&` + goodForm + `&"}`},
		{urlencoded, "a=b", "c=d"},
		{parts, "", login + "--b--\r\n"},
		{parts, "", "preamble\r\n" + login + part(`name="a"; filename="b"`+"\r\nContent-Type: text/plain\r\nContent-Transfer-Encoding: 8bit", "c") + "--b--"},
		{parts, "", part(`name="passwore"`, "x") + "--b--"},
		{"application/json", "", `{"username":"m\u00e1ra\ud800","password":"x"}`},
		{"application/json", "", `{"UserName":12,"password":"x","uſername":null}`},
		{"application/a+json", "", `{"user":{"name":"mara","code":123456},"other":[{"name":"decoy"}]}`},
		{"text/plain", "", ` {"passwore":"x"}`},
		{urlencoded + "; charset=latin1", goodForm, "a=b"},
		{"", "username=mara&password=x;y", ""},
		{"text/xml", "", call("a", "<string>mara</string>", "x&amp;", "<array><data><value>1</value></data></array>")},
		{"text/xml", "", `<?xml version="1.0"?>` + call("a", "<![CDATA[mara]]>", " x ")},
		{"text/xml", "", call("a", "mara", "x", "<base64>"+padding+"</base64>")},
		{"text/xml", "", call("a", "mara", "x", padding) + call("b", "odo", "y")},
		{"text/xml", "", call("a", "mara", "x", padding+"<x:MethodName>b</x:MethodName>")},
		{"text/xml", "", call("a", "mara", "x", "<![CDATA[</param>"+padding+"]]>")},
		{"text/xml", "", call("a", "mara", padding)},
	} {
		f.Add(s.contentType, s.query, s.body)
	}
	f.Fuzz(func(t *testing.T, contentType, query, body string) {
		s := sent{contentType, query, body}
		for _, login := range []credential.Fields{form, inJSON, nested, inQuery, oneUser} {
			checkRead(t, s, login)
			checkUnguarded(t, s, login)
		}
		checkCall(t, s)
		if strings.Contains(body, padding) {
			s.body = strings.Replace(body, padding, strings.Repeat("A", credential.MaxBody), 1)
			checkCall(t, s)
		}
	})
}

// padding marks where a body is made too large to hold, which the fuzzer would never do by itself.
const padding = "PAD"

var (
	inQuery = fields("query:username", "query:password")
	oneUser = fields("fixed:owner", "form:password")
)

// checkCall compares our reading of XML-RPC with a lenient one of what is forwarded.
func checkCall(t *testing.T, s sent) {
	r := s.request(http.MethodPost)
	r.Body = io.NopCloser(iotest.HalfReader(r.Body))
	request := credential.NewRequest(r)
	user, secret, refusal := request.Read(inCall)
	if refusal != nil {
		return
	}
	method := request.Value(credential.Source{Kind: credential.XMLRPC, Name: "method"})
	isWatched := request.WatchCall(func(*credential.Error) bool { return true })
	passed, err := io.ReadAll(r.Body)
	if isWatched != (len(s.body) > credential.MaxBody) || !strings.HasPrefix(s.body, string(passed)) || err == nil && len(passed) != len(s.body) {
		t.Errorf("%d of %d bytes have passed, with %v; they were watched: %t", len(passed), len(s.body), err, isWatched)
	}

	// A call that has been cut off may have reached the app with less than we read.
	joined := wire.Read([]byte(secret))
	ours, theirs := []string{method, user, string(joined.Bytes())}, readLeniently(passed)
	n := min(len(ours), len(theirs))
	if !slices.Equal(ours[:n], theirs[:n]) || n < len(ours) && err == nil {
		t.Errorf("we read %.50q, and a lenient parser %.50q", ours, theirs)
	}
}

// readLeniently returns a call's method and then its parameters. Like WordPress, it takes
// the last methodName, and every value outside an array or a struct.
func readLeniently(body []byte) []string {
	decoder := xml.NewDecoder(bytes.NewReader(body))
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	var method, params []string
	text, opened, depth := "", "", 0
	for token, err := decoder.RawToken(); err == nil; token, err = decoder.RawToken() {
		switch token := token.(type) {
		case xml.StartElement:
			if text, opened = "", token.Name.Local; opened == "data" || opened == "struct" {
				depth++
			}
		case xml.CharData:
			text += string(token)
		case xml.EndElement:
			name := token.Name.Local
			if name == "data" || name == "struct" {
				depth--
			}
			if strings.EqualFold(name, "methodName") && strings.EqualFold(opened, name) {
				method = []string{strings.TrimSpace(text)}
			}
			isStructure := slices.Contains([]string{"methodCall", "methodName", "params", "param", "array"}, name)
			if depth == 0 && !isStructure && (name != "value" || strings.TrimSpace(text) != "") {
				params = append(params, text)
			}
			text = ""
		}
	}
	return append(method, params...)
}

// checkRead sees that the app finds what we found in a login that is forwarded.
func checkRead(t *testing.T, s sent, login credential.Fields) {
	r := s.request(http.MethodPost)
	user, secret, refusal := credential.NewRequest(r).Read(login)
	if refusal != nil {
		if refusal.Status/100 != 4 {
			t.Errorf("refused with %d", refusal.Status)
		}
		return
	}
	if forwarded, _ := io.ReadAll(r.Body); string(forwarded) != s.body || len(forwarded) > credential.MaxBody {
		t.Errorf("forwarded %q", forwarded)
	}
	joined := wire.Read([]byte(secret))
	for src, ours := range map[credential.Source]string{login.User: user, login.Secrets[0]: string(joined.Bytes())} {
		theirs := s.readings(src.Name)
		if src.Kind == credential.Fixed {
			theirs = []string{src.Name}
		}
		if len(theirs) == 0 || slices.ContainsFunc(theirs, func(v string) bool { return v != ours }) {
			t.Errorf("%v: we read %q, and the standard library %q", src, ours, theirs)
		}
	}
}

var withAnX = regexp.MustCompile("x")

// checkUnguarded sees that the app finds no login where we found none.
func checkUnguarded(t *testing.T, s sent, login credential.Fields) {
	secret := login.Secrets[0]
	if credential.NewRequest(s.request(http.MethodPut)).Screen(login, nil) == nil {
		if theirs := s.readings(secret.Name); len(theirs) > 0 {
			t.Errorf("%v: another method passes with %q", secret, theirs)
		}
	}
	// The same for a body that is too large to hold, and that arrives byte by byte.
	streamed := s.request(http.MethodPost)
	streamed.ContentLength, streamed.Body = credential.MaxBody+1, io.NopCloser(iotest.OneByteReader(strings.NewReader(s.body)))
	if credential.NewRequest(streamed).Exclude(login, func(*credential.Error) bool { return true }) {
		passed, _ := io.ReadAll(streamed.Body) // what has passed is what matters
		if theirs := (sent{s.contentType, s.query, string(passed)}).readings(secret.Name); slices.ContainsFunc(theirs, withAnX.MatchString) {
			t.Errorf("%v: a stream passes with %q", secret, theirs)
		}
	}
	login.When = []credential.Condition{{Source: secret, Pattern: withAnX}}
	if meets, refusal := credential.NewRequest(s.request(http.MethodPost)).Meets(login); !meets && refusal == nil {
		if theirs := s.readings(secret.Name); slices.ContainsFunc(theirs, withAnX.MatchString) {
			t.Errorf("%v: %q is taken not to meet the condition", secret, theirs)
		}
	}
}

// readings returns each value that an app could get for a field: from the form,
// and, whatever the Content-Type, from JSON in a struct or in a map.
func (s sent) readings(name string) []string {
	r := s.request(http.MethodPost)
	r.FormValue(name) // parses as apps do, ignoring errors
	values := slices.Clone(r.Form[name])

	var inStruct struct {
		Username, Password json.RawMessage
		User               struct{ Name, Code json.RawMessage }
	}
	_ = json.NewDecoder(strings.NewReader(s.body)).Decode(&inStruct) // what it did read stays
	inMap := json.RawMessage(s.body)
	for step := range strings.SplitSeq(name, ".") {
		var members map[string]json.RawMessage
		_ = json.NewDecoder(bytes.NewReader(inMap)).Decode(&members) // likewise
		inMap = members[step]
	}
	for _, raw := range []json.RawMessage{inMap, map[string]json.RawMessage{
		"username": inStruct.Username, "password": inStruct.Password, "user.name": inStruct.User.Name, "user.code": inStruct.User.Code,
	}[name]} {
		var text string
		if json.Unmarshal(raw, &text) != nil {
			text = string(raw)
		}
		if raw != nil {
			values = append(values, text)
		}
	}
	return values
}
