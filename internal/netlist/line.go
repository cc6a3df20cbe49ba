package netlist

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go4.org/netipx"

	"github.com/slowdoor/slowdoor/internal/textfile"
)

// maxHeadings bounds the lines of text above the first network.
const maxHeadings = 5

var (
	spacedRange = strings.NewReplacer(" - ", "-", " \u2013 ", "-", "\u2013", "-")
	hostName    = regexp.MustCompile(`^(?:[\w-]+\.)+[A-Za-z]{2,}$`)

	// torKeywords start the lines of Tor's list of exits that have no address.
	torKeywords = []string{"@type", "Downloaded", "ExitNode", "Published", "LastStatus"}
)

func isSeparator(r rune) bool { return r <= ' ' || strings.ContainsRune(`,;|"'[]{}`+"\u00a0", r) }

// withoutComment cuts a line at #, or at // or ; after a space.
func withoutComment(line string) string {
	line = " " + line
	for _, mark := range []string{"#", " //", " ;", "\t;"} {
		line, _, _ = strings.Cut(line, mark)
	}
	return line
}

// readLine adds a line's first network, and those that follow it directly.
func (f *File) readLine(line string, number int) error {
	line = withoutComment(line)
	words := strings.FieldsFunc(spacedRange.Replace(line), isSeparator)
	if len(words) == 0 || slices.Contains(torKeywords, words[0]) {
		return nil
	}
	if words[0][0] == '<' {
		return errors.New("it is HTML or XML; check that the download has worked")
	}
	if len(words) == 2 && (words[0] == "0.0.0.0" || words[0] == "127.0.0.1") && hostName.MatchString(words[1]) {
		return errors.New("it blocks a host's name, as a hosts file does; a list needs addresses")
	}
	spans, further, err := f.findNetworks(words)
	switch {
	case err != nil:
		return err
	case len(spans) == 0:
		return f.readText(line, words)
	case len(spans) == 2 && isAddress(spans[0]) && isAddress(spans[1]):
		if spans, err = f.readPair(spans, further, strings.Contains(line, ",")); err != nil {
			return err
		}
	}
	if hasNetwork(further) {
		f.ignored.add(number)
	}
	for _, span := range spans {
		err = cmp.Or(err, f.add(span, number))
	}
	return err
}

func hasNetwork(words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { _, ok := ParseRange(word); return ok })
}

// findNetworks returns the first run of networks among a line's words, and the words after it.
func (f *File) findNetworks(words []string) (spans []netipx.IPRange, further []string, err error) {
	said := firstWordsUse(words)
	for i, word := range words {
		if span, ok := ParseRange(word); ok {
			spans = append(spans, span)
			continue
		}
		use := useWords[strings.ToLower(word)]
		if word == "!" || word == "nomatch" || word[0] == '!' && MeantAsAddress(word[1:]) {
			return nil, nil, errors.New("it makes an exception, which a list cannot have")
		}
		// A mistake counts where a network would. Further columns may have versions and the like.
		if MeantAsAddress(word) && (len(spans) == 0 || strings.Count(word, ".") == 3 && !strings.Contains(word, ":")) {
			return nil, nil, mistyped(word)
		}
		if use == "" && len(spans) > 0 {
			further = words[i:]
			break
		}
		if f.checkUse(said) == nil {
			said = use
		}
	}
	if len(spans) == 0 {
		return nil, nil, nil
	}
	return spans, further, cmp.Or(f.checkUse(said), f.checkUse(useWords[strings.ToLower(words[len(words)-1])]))
}

// firstWordsUse reads the rules of Apache and pf, whose words would be ordinary ones elsewhere.
func firstWordsUse(words []string) Use {
	switch isRequire := strings.EqualFold(words[0], "require") && len(words) > 1; {
	case words[0] == "block", isRequire && strings.EqualFold(words[1], "not"):
		return Deny
	case words[0] == "pass", isRequire:
		return Allow
	}
	return ""
}

func isAddress(span netipx.IPRange) bool { return span.From() == span.To() }

// readPair decides whether two addresses are the ends of a range.
func (f *File) readPair(two []netipx.IPRange, further []string, hasComma bool) ([]netipx.IPRange, error) {
	span := netipx.IPRangeFrom(two[0].From(), two[1].From())
	network, isNetwork := span.Prefix()
	first, last := span.From().AsSlice(), span.To().AsSlice()
	isMask, isBlock := len(last) == 4 && last[0] == 255, first[len(first)-1] == 0 && last[len(last)-1] == 255
	switch {
	case f.inPairs && span.IsValid(), isNetwork && len(further) > 0 && further[0] == strconv.Itoa(network.Bits()): // as DShield writes
		return []netipx.IPRange{span}, nil
	case hasComma && !f.inPairs && !isMask && !isBlock:
		return two, nil
	}
	return nil, errors.New("two addresses may be a range or a mask; write FIRST-LAST or ADDRESS/BITS, or put each on its own line")
}

// readText reads a line that has no network.
func (f *File) readText(line string, words []string) error {
	if use := useWords[strings.ToLower(words[0])]; use != "" && len(words) <= 3 && words[len(words)-1] == "all" {
		if use == f.use {
			return errors.New("it is about all addresses; name the networks")
		}
		return nil // "deny all" after what is allowed says nothing more
	}
	if len(words) == 1 && hostName.MatchString(words[0]) {
		return errors.New("it has a host's name, and no address")
	}
	if f.Headings++; f.hasAny || f.Headings > maxHeadings {
		return errors.New("it has no address")
	}
	headings := slices.Concat(words, strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(textfile.Separators, r) }))
	has := func(names []string) bool {
		return slices.ContainsFunc(headings, func(heading string) bool { return slices.Contains(names, textfile.Heading(heading)) })
	}
	if f.inPairs = has(startWords) && has(endWords); !f.inPairs && has(maskWords) {
		return errInParts
	}
	return nil
}
