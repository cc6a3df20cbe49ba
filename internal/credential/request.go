package credential

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/wire"
)

// An Error is why a request cannot be forwarded. It never quotes the request.
type Error struct {
	Status int
	Detail string
}

func (e *Error) Error() string { return e.Detail }

func badRequest(detail string) *Error  { return &Error{http.StatusBadRequest, detail} }
func unsupported(detail string) *Error { return &Error{http.StatusUnsupportedMediaType, detail} }

func missing(name string) *Error { return badRequest(fmt.Sprintf("The login has no %s.", name)) }

func repeated(name string) *Error {
	return badRequest(fmt.Sprintf("The login has more than one %s.", name))
}

var errOverride = badRequest("A method override is not allowed on a login's path.")

// A Request reads credentials from an HTTP request, and leaves its body so
// that it can still be forwarded.
type Request struct {
	http *http.Request

	// All of these are filled in when they are first needed.
	query   form           // as any parser might read it
	headers map[string]int // the number of lines, by fieldKey
	read    bool
	body    []byte
	bodyErr *Error
	parsed  map[Kind]parsed
}

type parsed struct {
	document
	err *Error
}

// NewRequest wraps r. It reads nothing yet.
func NewRequest(r *http.Request) *Request { return &Request{http: r, parsed: map[Kind]parsed{}} }

// document returns the body, if the login has fields in it.
func (r *Request) document(f Fields) (body document, err *Error) {
	if !f.InBody() {
		return nil, nil
	}
	if kind := f.BodyKind(); kind != "" {
		if body, err = r.parseBody(kind); err != nil {
			return nil, err
		}
	}
	if r.overridesMethod(body) {
		return nil, errOverride
	}
	return body, nil
}

// Meets reports whether the request meets a login's conditions. One that does not
// goes unguarded, so one that an app might read differently is an error. Such a
// request may still go on if [Request.Exclude] shows that it has no secret.
func (r *Request) Meets(f Fields) (bool, *Error) {
	// The headers come first, so that a request which they rule out is not read at all.
	for _, isField := range []bool{false, true} {
		for _, c := range f.When {
			if c.Source.isField() != isField {
				continue
			}
			if holds, err := r.holds(c, f); !holds {
				return false, err
			}
		}
	}
	return true, nil
}

func (r *Request) holds(c Condition, f Fields) (_ bool, err *Error) {
	var body document
	if c.Source.isField() {
		if body, err = r.document(f); err != nil {
			return false, err
		}
	}
	c.Source.Optional = true
	value, err := r.value(c.Source, body, false)
	if err != nil {
		return false, err
	}
	alternative := value
	switch c.Source {
	case Source{Kind: Basic, Optional: true}:
		_, alternative, _ = r.http.BasicAuth()
	case Source{Kind: Header, Name: "Host", Optional: true}:
		// Servers take BLOG.:80 for blog.
		alternative = strings.ToLower(strings.TrimRight((&url.URL{Host: value}).Hostname(), "."))
	}
	return c.HoldsFor(value, alternative), nil
}

// Read returns the login's user, and all its secrets as one string. For a
// [Session] the user is the cookie's value, which may be empty.
func (r *Request) Read(f Fields) (user, secret string, err *Error) {
	body, err := r.document(f)
	if err != nil {
		return "", "", err
	}
	if f.User != (Source{}) {
		if user, err = r.value(f.User, body, false); err != nil {
			return "", "", err
		}
	}
	var secrets []byte
	for _, src := range f.Secrets {
		v, err := r.value(src, body, true)
		if err != nil {
			return "", "", err
		}
		if name, _, _ := r.http.BasicAuth(); src.Kind == Basic && f.User.Kind != Basic {
			secrets = wire.AppendBytes(secrets, name) // a token can be in either half
		}
		secrets = wire.AppendBytes(secrets, v)
	}
	return user, string(secrets), nil
}

// IsEmpty reports whether all the secrets that [Request.Read] has joined are empty.
func IsEmpty(secret string) bool { return strings.Trim(secret, "\x00") == "" }

// Value returns one secret, or "" if it cannot be read.
func (r *Request) Value(src Source) string {
	body, err := r.document(Fields{User: src})
	if err != nil {
		return ""
	}
	value, _ := r.value(src, body, true)
	return value
}

// value reads one source. Only for Basic does it matter whether it is a secret.
func (r *Request) value(src Source, body document, isSecret bool) (string, *Error) {
	switch {
	case src.Kind == Fixed:
		return src.Name, nil
	case src.Kind == Query:
		return r.queryValue(src)
	case src.isField():
		return r.bodyValue(src, body)
	case src.Optional && !r.inHeaders(src):
		return "", nil
	case src.Kind == Session:
		cookies, err := Cookies(r.http.Header, src.Name)
		if len(cookies) == 0 {
			return "", err
		}
		return cookies[0].Value, nil
	case src.Kind == Basic:
		return r.basicValue(isSecret)
	default:
		return r.headerValue(src.Name)
	}
}

func (r *Request) bodyValue(src Source, body document) (string, *Error) {
	switch {
	case r.inQuery(src):
		return "", badRequest(fmt.Sprintf("The field %s is not allowed in the query.", src.Name))
	case src.Optional && !body.has(src.Name):
		return "", nil
	}
	return body.get(src.Name)
}

func (r *Request) queryValue(src Source) (string, *Error) {
	switch found, err := r.inBody(src); {
	case err != nil:
		return "", err
	case found:
		return "", badRequest(fmt.Sprintf("The field %s is not allowed in the body.", src.Name))
	case src.Optional && !r.inQuery(src):
		return "", nil
	}
	query, err := parseForm(r.http.URL.RawQuery)
	if err != nil {
		return "", err
	}
	return query.get(src.Name)
}

func (r *Request) basicValue(isSecret bool) (string, *Error) {
	switch user, password, ok := r.http.BasicAuth(); {
	case len(r.http.Header["Authorization"]) > 1:
		return "", repeated("Authorization header")
	case !ok:
		return "", badRequest("The Basic credentials are malformed.")
	case isSecret:
		return password, nil
	default:
		return user, nil
	}
}

func (r *Request) headerValue(name string) (string, *Error) {
	switch values := r.http.Header[name]; {
	case name == "Host": // net/http keeps it apart
		return r.http.Host, nil
	case r.countHeader(name) > 1:
		return "", repeated(name + " header")
	case len(values) == 0:
		return "", missing(name + " header")
	default:
		return values[0], nil
	}
}

// countHeader counts a header's lines, also those that only CGI takes for it.
func (r *Request) countHeader(name string) int { return r.countHeaderKey(fieldKey(name)) }

func (r *Request) countHeaderKey(key string) int {
	if r.headers == nil {
		r.headers = map[string]int{fieldKey("Host"): 1}
		for other, values := range r.http.Header {
			r.headers[fieldKey(other)] += len(values)
		}
	}
	return r.headers[key]
}

const overrideField = "_method"

var overrideHeaders = []string{fieldKey("X-HTTP-Method-Override"), fieldKey("X-HTTP-Method"), fieldKey("X-Method-Override")}

// OverridesMethod reports whether the headers or the query ask the app to take the
// request for one with another method.
func (r *Request) OverridesMethod() bool {
	return slices.ContainsFunc(overrideHeaders, func(key string) bool { return r.countHeaderKey(key) > 0 }) ||
		r.inQuery(Source{Kind: Form, Name: overrideField})
}

func (r *Request) overridesMethod(body document) bool {
	if r.OverridesMethod() {
		return true
	}
	if body == nil || !body.has(overrideField) {
		return false
	}
	// Some frameworks put the field in every form, with the method it has anyway.
	method, err := body.get(overrideField)
	return err != nil || !strings.EqualFold(method, r.http.Method)
}
