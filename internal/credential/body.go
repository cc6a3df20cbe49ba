package credential

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/slowdoor/slowdoor/internal/route"
	"github.com/slowdoor/slowdoor/internal/share"
)

// MaxBody is the largest body that a login may have. An XML-RPC call may be larger,
// if its credentials end within this size.
const MaxBody = 64 << 10

var errTooLarge = &Error{http.StatusRequestEntityTooLarge, "The login's body is larger than 64 KiB."}

// Body returns the body, of up to [MaxBody] bytes.
func (r *Request) Body() ([]byte, *Error) {
	if !r.read {
		r.read = true
		r.bodyErr = r.bufferBody()
	}
	return r.body, r.bodyErr
}

func (r *Request) bufferBody() *Error {
	switch length := r.http.ContentLength; {
	case length == 0:
		return nil
	case length > MaxBody:
		return errTooLarge
	}
	var err *Error
	if r.body, err = r.peek(); err != nil {
		return err
	}
	if len(r.body) > MaxBody {
		return errTooLarge
	}
	// From here on, forwarding needs nothing more from the client.
	r.http.Body = io.NopCloser(bytes.NewReader(r.body))
	r.http.ContentLength, r.http.TransferEncoding, r.http.Trailer = int64(len(r.body)), nil, nil
	r.http.Header.Del("Expect")
	return nil
}

// peek returns the body up to one byte past [MaxBody], and leaves it to be read again.
func (r *Request) peek() ([]byte, *Error) {
	original := r.http.Body
	start, err := share.ReadAll(r.http.Context(), io.LimitReader(original, MaxBody+1))
	r.http.Body = io.NopCloser(io.MultiReader(bytes.NewReader(start), original))
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return start, &Error{http.StatusRequestTimeout, "The login's body took too long to arrive."}
	case err != nil:
		return start, badRequest("The login's body is cut short.")
	}
	return start, nil
}

// A document is a parsed body or query.
type document interface {
	// has reports whether an app might find the field, under any spelling.
	has(name string) bool
	// get returns the field's value, if every app would find the same one.
	get(name string) (string, *Error)
}

const (
	urlencodedType = "application/x-www-form-urlencoded"
	multipartType  = "multipart/form-data"
)

// A contentType is a Content-Type header that all parsers read alike.
type contentType struct{ media, boundary, charset string }

func (t contentType) isJSON() bool {
	return t.media == "application/json" || strings.HasPrefix(t.media, "application/") && strings.HasSuffix(t.media, "+json")
}

var (
	errType    = unsupported("The login's Content-Type is malformed or repeated.")
	errCharset = unsupported("The login must be in UTF-8.")

	// These charsets agree with UTF-8 on every text that is only ASCII.
	asciiLabel = regexp.MustCompile(`(?i)^((us-)?ascii|iso[-_]?8859[-_]\d\d?|latin-?\d|(windows-|cp)125\d)$`)

	// trickyParameter finds a list, an escape, or a parameter in the form name*=.
	trickyParameter = regexp.MustCompile(`[,\\]|\*\d*\s*=`)
)

func meansUTF8(label string) bool {
	return label == "" || strings.EqualFold(label, "utf-8") || strings.EqualFold(label, "utf8")
}

// checkCharset rejects a text that its label might make an app read as another.
func checkCharset(label, text string) *Error {
	if meansUTF8(label) || asciiLabel.MatchString(label) && !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return nil
	}
	return errCharset
}

// parseType reads a Content-Type. Its parameters must be plain enough that a
// parser which merely searches for "charset" or "boundary" finds the same.
func parseType(lines []string) (contentType, *Error) {
	if len(lines) == 0 {
		return contentType{}, nil
	}
	media, params, err := mime.ParseMediaType(lines[0])
	_, written, hasParameters := strings.Cut(lines[0], ";")
	if len(lines) > 1 || err != nil || hasParameters && trickyParameter.MatchString(written) {
		return contentType{}, errType
	}
	t, lower := contentType{media, params["boundary"], params["charset"]}, strings.ToLower(lines[0])
	if charsets := strings.Count(lower, "charset"); charsets > 1 || charsets == 1 && t.charset == "" || checkCharset(t.charset, "") != nil {
		return contentType{}, errCharset
	}
	// The word may occur only as that parameter's name, and inside its value.
	if t.boundary != "" && strings.Count(lower, "boundary") != 1+strings.Count(strings.ToLower(t.boundary), "boundary") ||
		strings.Count(strings.ReplaceAll(lower, " ", ""), "boundary=") > 1 {
		return contentType{}, errMultipart
	}
	return t, nil
}

// contentType returns the type of a body that is not compressed.
func (r *Request) contentType() (contentType, *Error) {
	for _, encoding := range r.http.Header["Content-Encoding"] {
		if !strings.EqualFold(encoding, "identity") {
			return contentType{}, unsupported("The login's body must not be compressed.")
		}
	}
	return parseType(r.http.Header["Content-Type"])
}

// parseBody reads the body as a form, as JSON or as XML-RPC. Parsing is most of
// what a login costs before a guard sees it, so it is done once for each kind,
// however many logins and fields ask.
func (r *Request) parseBody(kind Kind) (document, *Error) {
	p, done := r.parsed[kind]
	if !done {
		p.document, p.err = r.parseAs(kind)
		r.parsed[kind] = p
	}
	return p.document, p.err
}

func (r *Request) parseAs(kind Kind) (document, *Error) {
	t, err := r.contentType()
	if err != nil {
		return nil, err
	}
	body, err := r.Body()
	isStart := err == errTooLarge && kind == XMLRPC
	if isStart {
		body, err = r.peek()
	}
	if err != nil {
		return nil, err
	}
	if !meansUTF8(t.charset) && checkCharset(t.charset, route.Unescape(string(body))) != nil {
		return nil, errCharset
	}
	switch {
	case kind == XMLRPC:
		return parseCall(body, isStart)
	case kind == JSON && t.isJSON():
		return parseJSON(body)
	case kind == JSON:
		return nil, unsupported("The login must be sent as application/json.")
	case t.media == multipartType:
		return parseMultipart(body, t.boundary)
	case t.media == urlencodedType && !looksLikeJSON(body):
		return parseForm(string(body))
	default:
		return nil, unsupported("The login must be sent as a form.")
	}
}

// looksLikeJSON catches a body that is both a form and JSON, since some apps
// try JSON whatever the Content-Type says. It looks past a byte order mark and
// the NULs of UTF-16, which some JSON parsers accept.
func looksLikeJSON(body []byte) bool {
	start := slices.IndexFunc(body, isVisible)
	return start >= 0 && body[start] == '{'
}

func isVisible(c byte) bool { return ' ' < c && c < 0x7f }
