package netlist

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/textfile"
)

// maxDepth bounds the nesting of JSON.
const maxDepth = 100

// readJSON adds every string that is a network, wherever it stands, since each provider has
// keys of its own.
func (f *File) readJSON(text *textfile.JSON) error {
	var (
		hasText  bool
		previous string  // the last token, if it was a string
		refusals []error // for each open object or list, why a network may not be in it, or nil
	)
	for {
		token, err := text.Token()
		switch {
		case errors.Is(err, io.EOF) && len(refusals) == 0 && hasText && f.entries == 0:
			return errNoAddress
		case errors.Is(err, io.EOF) && len(refusals) == 0:
			return nil
		case err != nil:
			return text.Explain(err)
		}
		line := text.Mark()
		word, isString := token.(string)
		switch {
		case isString:
			hasText, err = true, f.readString(strings.TrimSpace(word), previous, cmp.Or(refusals...), line)
		case token == json.Delim('}'), token == json.Delim(']'):
			refusals = refusals[:len(refusals)-1]
		case token == json.Delim('{'), token == json.Delim('['):
			if refusals = append(refusals, f.checkKey(previous)); len(refusals) > maxDepth {
				err = errors.New("the JSON nests too deeply")
			}
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
		previous = word
	}
}

// keyVerdict matches keys such as allowed_ips, blocklistV4 and excludedRanges.
var keyVerdict = regexp.MustCompile(`(?i)^(?:(except|exclu)|(deny|denied|blocked|block_?list|black_?list)|allow|white_?list)`)

// checkKey returns an error if the networks under a key do not belong in this list.
func (f *File) checkKey(key string) error {
	switch m := keyVerdict.FindStringSubmatch(key); {
	case m == nil:
		return nil
	case m[1] != "":
		return errException
	default:
		return f.checkUse(denyIf(m[2] != ""))
	}
}

// readString reads a key or a value. If it is a value in an object, previous is its key.
func (f *File) readString(word, previous string, refusal error, line int) error {
	key := textfile.Heading(previous)
	switch span, isRange := parseEntry(word); {
	case strings.HasSuffix(key, "version"): // Tor's 0.4.8.12 is no address
	case isAddress(span) && slices.Contains(startWords, key), !isRange && slices.Contains(maskWords, textfile.Heading(word)):
		return errInParts
	case isRange:
		return cmp.Or(refusal, f.checkKey(previous), f.add(span, line))
	case MeantAsAddress(word) && strings.Count(word, ".") != 2:
		return mistyped(word)
	case MeantAsAddress(word), someAddress.MatchString(word):
		f.ignored.add(line)
	}
	return f.checkUse(useWords[textfile.Heading(word)])
}
