package credential

import (
	"bytes"
	"cmp"
	"io"
	"mime/multipart"
	"regexp"
	"slices"
	"strings"
)

var errMultipart = badRequest("The login's multipart form is malformed.")

// disposition is the header as browsers and HTTP libraries write it. Parsers
// disagree about escapes, extended parameters and repeated ones.
var disposition = regexp.MustCompile(`(?i)^form-data; ?name=(?:"([^"\\;=%]*)"|([\w.-]+))(; ?filename="[^"\\;=]*")?$`)

// maxParts is as many as net/http takes.
const maxParts = 1000

func parseMultipart(body []byte, boundary string) (form, *Error) {
	var f form
	parts := multipart.NewReader(bytes.NewReader(body), boundary)
	for {
		part, err := parts.NextRawPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a form with no proper end
			break
		}
		if err != nil {
			return nil, errMultipart
		}
		if len(f) == maxParts {
			return nil, badRequest("The login's multipart form has more than 1,000 parts.")
		}
		fl, partErr := readPart(part)
		if partErr != nil {
			return nil, partErr
		}
		f = append(f, fl)
	}
	// Parsers also disagree about where a part may start. If these words occur
	// only where this one found them, no other can find a further part.
	if bytes.Count(body, []byte("--"+boundary)) != len(f)+1 ||
		bytes.Count(bytes.ToLower(body), []byte("content-disposition")) != len(f) {
		return nil, errMultipart
	}
	return f, f.checkCharset()
}

func readPart(part *multipart.Part) (field, *Error) {
	m := disposition.FindStringSubmatch(part.Header.Get("Content-Disposition"))
	value, err := io.ReadAll(part)
	if m == nil || err != nil {
		return field{}, errMultipart
	}
	t, typeErr := parseType(part.Header["Content-Type"])
	if err := cmp.Or(typeErr, checkCharset(t.charset, string(value))); err != nil {
		return field{}, err
	}
	for _, encoding := range part.Header["Content-Transfer-Encoding"] {
		if !slices.Contains([]string{"7bit", "8bit", "binary"}, strings.ToLower(encoding)) {
			return field{}, unsupported("The login's fields must not have a Content-Transfer-Encoding.")
		}
	}
	fl := newField(cmp.Or(m[1], m[2]), string(value))
	fl.isFile = m[3] != ""
	return fl, nil
}
