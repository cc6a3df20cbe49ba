package netlist

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/textfile"
)

// maxDepth bounds the nesting of JSON.
const maxDepth = 100

// readJSON adds every string that is a network, wherever it stands, since each provider has
// keys of its own.
func (f *File) readJSON(text *textfile.JSON) error {
	depth, hasText, previous := 0, false, ""
	for {
		token, err := text.Token()
		switch {
		case errors.Is(err, io.EOF) && depth == 0 && hasText && !f.hasAny:
			return errNoAddress
		case errors.Is(err, io.EOF) && depth == 0:
			return nil
		case err != nil:
			return text.Explain(err)
		}
		line := text.Mark()
		switch token {
		case json.Delim('{'), json.Delim('['):
			if depth++; depth > maxDepth {
				return fmt.Errorf("line %d: the JSON nests too deeply", line)
			}
		case json.Delim('}'), json.Delim(']'):
			depth--
		}
		word, isString := token.(string)
		if hasText = hasText || isString; isString {
			if err := f.readString(strings.TrimSpace(word), previous, line); err != nil {
				return fmt.Errorf("line %d: %w", line, err)
			}
		}
		previous = word
	}
}

// readString reads a key or a value. If it is a value in an object, previous is its key.
func (f *File) readString(word, previous string, line int) error {
	span, isRange := ParseRange(word)
	switch {
	case isRange && span.From() == span.To() && slices.Contains(startWords, textfile.Heading(previous)),
		!isRange && slices.Contains(maskWords, textfile.Heading(word)):
		return errInParts
	case isRange:
		return f.add(span, line)
	case MeantAsAddress(word) && strings.Count(word, ".") != 2: // 1.2.3 is a version
		return mistyped(word)
	case hasNetwork(strings.FieldsFunc(word, isSeparator)):
		f.ignored.add(line)
	}
	return f.checkUse(useWords[textfile.Heading(word)])
}
