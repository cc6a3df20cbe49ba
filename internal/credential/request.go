package credential

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/wire"
)

// MaxBody is the largest body that a login may have.
const MaxBody = 64 << 10

// An Error is why a request cannot be forwarded. It never quotes the request.
type Error struct {
	Status int
	Detail string
}

func (e *Error) Error() string { return e.Detail }

func badRequest(detail string) *Error { return &Error{http.StatusBadRequest, detail} }

func unsupported(detail string) *Error { return &Error{http.StatusUnsupportedMediaType, detail} }

func missing(name string) *Error { return badRequest(fmt.Sprintf("The login has no %s.", name)) }

func repeated(name string) *Error {
	return badRequest(fmt.Sprintf("The login has more than one %s.", name))
}

var errOverride = badRequest("A method override is not allowed on a login's path.")

// A Request reads credentials from an HTTP request, and leaves its body so
// that it can still be forwarded.
type Request struct {
	http  *http.Request
	query form // once it has been read

	read    bool
	body    []byte
	bodyErr *Error

	// Parsing is most of what a login costs before a guard sees it, so it is
	// done once, however many logins and fields ask.
	parsed     document
	parsedJSON bool
	headers    map[string]int // the number of lines, by fieldKey
}

// NewRequest wraps r. It reads nothing yet.
func NewRequest(r *http.Request) *Request { return &Request{http: r} }

// Body returns the body, of up to [MaxBody] bytes.
func (r *Request) Body() ([]byte, *Error) {
	if !r.read {
		r.read = true
		r.bodyErr = r.bufferBody()
	}
	return r.body, r.bodyErr
}

func (r *Request) bufferBody() *Error {
	tooLarge := &Error{http.StatusRequestEntityTooLarge, "The login's body is larger than 64 KiB."}
	if r.http.ContentLength > MaxBody {
		return tooLarge
	}
	original := r.http.Body
	var err error
	r.body, err = io.ReadAll(io.LimitReader(original, MaxBody+1))
	r.http.Body = io.NopCloser(io.MultiReader(bytes.NewReader(r.body), original))
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return &Error{http.StatusRequestTimeout, "The login's body took too long to arrive."}
	case err != nil:
		return badRequest("The login's body is cut short.")
	case len(r.body) > MaxBody:
		return tooLarge
	}
	// From here on, forwarding needs nothing more from the client.
	r.http.Body = io.NopCloser(bytes.NewReader(r.body))
	r.http.ContentLength, r.http.TransferEncoding, r.http.Trailer = int64(len(r.body)), nil, nil
	r.http.Header.Del("Expect")
	return nil
}

// document returns the body, if the login reads it.
func (r *Request) document(f Fields) (document, *Error) {
	if !f.InBody() {
		return nil, nil
	}
	if wantJSON := f.Uses(JSON); r.parsed == nil || r.parsedJSON != wantJSON {
		body, err := r.parseBody(wantJSON)
		if err != nil {
			return nil, err
		}
		r.parsed, r.parsedJSON = body, wantJSON
	}
	if r.overridesMethod(r.parsed) {
		return nil, errOverride
	}
	return r.parsed, nil
}

// Meets reports whether the request meets a login's conditions. One that does
// not goes unguarded, so one that an app might read differently is an error.
func (r *Request) Meets(f Fields) (bool, *Error) {
	if len(f.When) == 0 {
		return true, nil
	}
	body, err := r.document(f)
	if err != nil {
		return false, err
	}
	for _, c := range f.When {
		c.Source.Optional = true
		asName, nameErr := r.value(c.Source, body, false)
		asSecret, _ := r.value(c.Source, body, true) // it differs only for Basic, and fails alike
		if nameErr != nil || !c.Pattern.MatchString(asName) && !c.Pattern.MatchString(asSecret) {
			return false, nameErr
		}
	}
	return true, nil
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

func (r *Request) value(src Source, body document, isSecret bool) (string, *Error) {
	if src.Optional && !r.carries(src, body) {
		return "", nil
	}
	switch src.Kind {
	case Session:
		return Cookie(r.http.Header, src.Name)
	case Basic:
		user, password, ok := r.http.BasicAuth()
		switch {
		case len(r.http.Header["Authorization"]) > 1:
			return "", repeated("Authorization header")
		case !ok:
			return "", badRequest("The Basic credentials are malformed.")
		case isSecret:
			return password, nil
		}
		return user, nil
	case Header:
		if n := r.countHeader(src.Name); n > 1 {
			return "", repeated(src.Name + " header")
		}
		if values := r.http.Header[src.Name]; len(values) == 1 {
			return values[0], nil
		}
		return "", missing(src.Name + " header")
	default:
		if r.inQuery(src) {
			return "", badRequest(fmt.Sprintf("The field %s is not allowed in the query.", src.Name))
		}
		return body.get(src.Name)
	}
}

// countHeader counts a header's lines, also those that only CGI takes for it.
func (r *Request) countHeader(name string) int {
	if r.headers == nil {
		r.headers = map[string]int{}
		for other, values := range r.http.Header {
			r.headers[fieldKey(other)] += len(values)
		}
	}
	return r.headers[fieldKey(name)]
}

func (r *Request) inQuery(src Source) bool {
	if r.query == nil {
		r.query = looseForm(r.http.URL.RawQuery)
	}
	return r.query.has(src.Name)
}

var overrideHeaders = []string{"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override"}

func (r *Request) overridesMethod(body document) bool {
	const field = "_method"
	if slices.ContainsFunc(overrideHeaders, func(name string) bool { return r.countHeader(name) > 0 }) ||
		r.inQuery(Source{Kind: Form, Name: field}) {
		return true
	}
	if body == nil || !body.has(field) {
		return false
	}
	// Some frameworks put the field in every form, with the method it has anyway.
	method, err := body.get(field)
	return err != nil || !strings.EqualFold(method, r.http.Method)
}

// Screen checks a request that has a login's path but another method. It must
// not carry the login's secret, since many apps check it whatever the method.
func (r *Request) Screen(f Fields) *Error {
	var bodies []document
	if f.InBody() && r.http.ContentLength != 0 {
		var err *Error
		if bodies, err = r.guessBody(); err != nil {
			return err
		}
	}
	if r.overridesMethod(nil) || slices.ContainsFunc(bodies, r.overridesMethod) {
		return errOverride
	}
	sources := f.Secrets
	if len(sources) == 0 && f.User.Kind != Session {
		sources = []Source{f.User}
	}
	for _, src := range sources {
		if r.carries(src, bodies...) {
			return badRequest("Credentials are not accepted with this method.")
		}
	}
	return nil
}

func (r *Request) carries(src Source, bodies ...document) bool {
	switch src.Kind {
	case Session:
		return slices.ContainsFunc(cookiePairs(r.http.Header), func(pair string) bool { return mayHold(pair, src.Name) })
	case Basic:
		return r.HasBasic()
	case Header:
		return r.countHeader(src.Name) > 0
	case Form, JSON:
		return r.inQuery(src) || slices.ContainsFunc(bodies, func(d document) bool { return d.has(src.Name) })
	}
	return false
}
