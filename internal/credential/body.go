package credential

import (
	"bytes"
	"mime"
	"regexp"
	"strings"

	"github.com/slowdoor/slowdoor/internal/ident"
)

// A document is a parsed body.
type document interface {
	// has reports whether an app might find the field, under any spelling.
	has(name string) bool
	// get returns the field's value, if every app would find the same one.
	get(name string) (string, *Error)
}

// fieldKey is equal for two field names that some app takes for the same. Many
// ignore case. PHP ends a name at a NUL and rewrites dots and brackets, and
// Rack reads [name] as name.
func fieldKey(name string) string {
	name, _, _ = strings.Cut(name, "\x00")
	lead := ""
	if trimmed := strings.TrimLeft(name, " []"); strings.HasPrefix(trimmed, "_") || strings.HasPrefix(trimmed, ".") {
		lead = "_" // _method is not method
	}
	words := strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune(" .[]_-", r) })
	return lead + ident.Fold(strings.Join(words, "_"))
}

const (
	urlencodedType = "application/x-www-form-urlencoded"
	multipartType  = "multipart/form-data"
)

func isJSONType(mediaType string) bool {
	return mediaType == "application/json" || strings.HasPrefix(mediaType, "application/") && strings.HasSuffix(mediaType, "+json")
}

func isUTF8(charset string) bool {
	return strings.EqualFold(charset, "utf-8") || strings.EqualFold(charset, "utf8")
}

var errCharset = unsupported("The login must be in UTF-8.")

// trickyParameter finds a list, an escape, or a parameter in the form name*=.
var trickyParameter = regexp.MustCompile(`[,\\]|\*\d*\s*=`)

// parseType reads a Content-Type. Its parameters must be plain enough that a
// parser which merely searches for "charset" or "boundary" finds the same.
func parseType(lines []string) (mediaType, boundary string, err *Error) {
	if len(lines) == 0 {
		return "", "", nil
	}
	mediaType, params, parseErr := mime.ParseMediaType(lines[0])
	if len(lines) > 1 || parseErr != nil || trickyParameter.MatchString(lines[0]) {
		return "", "", unsupported("The login's Content-Type is malformed or repeated.")
	}
	charsets := strings.Count(strings.ToLower(lines[0]), "charset")
	if charsets > 1 || charsets == 1 && !isUTF8(params["charset"]) {
		return "", "", errCharset
	}
	if strings.Count(strings.ToLower(strings.ReplaceAll(lines[0], " ", "")), "boundary=") > 1 {
		return "", "", errMultipart
	}
	return mediaType, params["boundary"], nil
}

// plainBody returns a body that is neither compressed nor in another charset.
func (r *Request) plainBody() (body []byte, mediaType, boundary string, err *Error) {
	for _, encoding := range r.http.Header["Content-Encoding"] {
		if !strings.EqualFold(encoding, "identity") {
			return nil, "", "", unsupported("The login's body must not be compressed.")
		}
	}
	if mediaType, boundary, err = parseType(r.http.Header["Content-Type"]); err != nil {
		return nil, "", "", err
	}
	body, err = r.Body()
	return body, mediaType, boundary, err
}

// parseBody reads a body in the encoding that the login declares.
func (r *Request) parseBody(wantJSON bool) (document, *Error) {
	body, mediaType, boundary, err := r.plainBody()
	switch {
	case err != nil:
		return nil, err
	case wantJSON && isJSONType(mediaType):
		return parseJSON(body)
	case wantJSON:
		return nil, unsupported("The login must be sent as application/json.")
	case mediaType == multipartType:
		return parseMultipart(body, boundary)
	case mediaType == urlencodedType && !looksLikeJSON(body):
		return parseForm(string(body))
	default:
		return nil, unsupported("The login must be sent as a form.")
	}
}

// guessBody returns everything that an app might make of a body.
func (r *Request) guessBody() ([]document, *Error) {
	body, mediaType, boundary, err := r.plainBody()
	if err != nil {
		return nil, err
	}
	var parsed document
	switch {
	case strings.HasPrefix(mediaType, "multipart/"):
		parsed, err = parseMultipart(body, boundary)
	case looksLikeJSON(body) || isJSONType(mediaType) && len(body) > 0:
		parsed, err = parseJSON(body)
	default:
		return []document{looseForm(string(body))}, nil
	}
	return []document{looseForm(string(body)), parsed}, err
}

// looksLikeJSON catches a body that is both a form and JSON, since some apps
// try JSON whatever the Content-Type says. It looks past a byte order mark and
// the NULs of UTF-16, which some JSON parsers accept.
func looksLikeJSON(body []byte) bool {
	start := bytes.IndexFunc(body, func(r rune) bool { return ' ' < r && r < 0x7f })
	return start >= 0 && body[start] == '{'
}
