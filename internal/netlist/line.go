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
	joinParts = strings.NewReplacer(" - ", "-", " \u2013 ", "-", "\u2013", "-", " / ", "/")
	hostName  = regexp.MustCompile(`^(?:[\w-]+\.)+[A-Za-z]{2,}$`)
	onlyBits  = regexp.MustCompile(`^/\d+$`)

	// framing matches the lines that Tor's list of exits and Apache's rules have around their addresses.
	framing    = regexp.MustCompile(`^(?:@type|Downloaded|ExitNode|Published|LastStatus) |^(?i:order (?:allow|deny),|</?(?:RequireAll|RequireAny|Limit)\b)`)
	apacheRule = regexp.MustCompile(`(?i)^(?:(deny\s+from|require\s+not\s+ip)|allow\s+from|require\s+ip)\s(.*)`)
	ruleForAll = regexp.MustCompile(`(?i)^(?:(deny\s+(?:from\s+)?all|require\s+all\s+denied)|allow\s+(?:from\s+)?all|require\s+all\s+granted);?$`)
	geoEntry   = regexp.MustCompile(`^\S+\s+(\w+);$`) // of nginx's geo module
)

func splitWords(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r <= ' ' || strings.ContainsRune(`,;|="'[]{}`+"\u00a0", r) })
}

func splitCells(line string) []string {
	return strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(textfile.Separators, r) })
}

// withoutComment cuts a line at #, or at // or ; after a space.
func withoutComment(line string) string {
	line = " " + line
	for _, mark := range []string{"#", " //", " ;", "\t;"} {
		line, _, _ = strings.Cut(line, mark)
	}
	return strings.TrimSpace(line)
}

// readLine reads a line in any of the known forms.
func (f *File) readLine(whole string, number int) error {
	if span, ok := ParseRange(whole); ok {
		return f.add(span, number) // most lines are only that, and the expressions are slow
	}
	line := withoutComment(whole)
	words := splitWords(joinParts.Replace(line))
	first := slices.IndexFunc(words, func(word string) bool { return isNetwork(word) || MeantAsAddress(word) })
	switch all, apache := ruleForAll.FindStringSubmatch(line), apacheRule.FindStringSubmatch(line); {
	case len(words) == 0, framing.MatchString(line):
		return nil
	case line[0] == '<':
		return errors.New("it is HTML or XML; check that the download has worked")
	case all != nil && f.checkUse(denyIf(all[1] != "")) == nil:
		return errEveryAddress
	case all != nil:
		return nil // "deny all" after what is allowed says nothing more
	case apache != nil:
		return cmp.Or(f.checkUse(denyIf(apache[1] != "")), f.addWords(splitWords(apache[2]), number))
	case slices.ContainsFunc(words, func(word string) bool { return word[0] == '!' && isNetwork(word[1:]) }):
		return errException
	case hostName.MatchString(words[len(words)-1]) && (len(words) == 1 || len(words) == 2 && (words[0] == "0.0.0.0" || words[0] == "127.0.0.1")):
		return errors.New("it has a host's name, as a hosts file does; a list needs addresses")
	case first < 0:
		return f.readHeading(whole)
	}
	return cmp.Or(f.checkVerdict(line), f.readNetworks(words[first:], strings.Contains(line, ","), number))
}

func denyIf(denies bool) Use {
	if denies {
		return Deny
	}
	return Allow
}

// checkVerdict returns an error if a line does not want its networks in this list. In a table's
// row, a cell with several words and no network is only a remark, such as "user not allowed".
func (f *File) checkVerdict(line string) error {
	if m := geoEntry.FindStringSubmatch(line); m != nil {
		if f.geoValue = cmp.Or(f.geoValue, m[1]); f.geoValue != m[1] {
			return errors.New("it gives another value than the lines before it; keep the networks of one value in a file of their own")
		}
	}
	cells := splitCells(line)
	isRow := slices.ContainsFunc(cells, func(cell string) bool { return isNetwork(strings.Trim(cell, ` "`)) })
	for _, cell := range cells {
		words := splitWords(strings.ToLower(cell))
		if isRow && len(words) > 1 && !slices.ContainsFunc(words, isNetwork) {
			continue
		}
		for _, word := range words {
			if word == "!" || slices.Contains(exceptionWords, word) {
				return errException
			}
			if err := f.checkUse(useWords[word]); err != nil {
				return err
			}
		}
	}
	return nil
}

// readNetworks adds the networks that some words start with.
func (f *File) readNetworks(words []string, hasComma bool, number int) error {
	n := 1
	// A mistake counts where a network would, but a further column may have a version such as 1.2.3.
	for n < len(words) && (isNetwork(words[n]) || strings.Count(words[n], ".") == 3 && MeantAsAddress(words[n])) {
		n++
	}
	networks, further := words[:n], words[n:]
	if len(further) > 0 && onlyBits.MatchString(further[0]) {
		return errInParts
	}
	if slices.ContainsFunc(further, someAddress.MatchString) {
		f.ignored.add(number)
	}
	from, _ := ParseRange(networks[0])
	to, _ := ParseRange(networks[n-1])
	if n != 2 || !isAddress(from) || !isAddress(to) {
		return f.addWords(networks, number)
	}

	// Two addresses are a range if the headings say so, or if its bits follow, as in DShield's
	// list. They are two entries only if nothing suggests a range, a mask or a table.
	span := netipx.IPRangeFrom(from.From(), to.From())
	network, isPrefix := span.Prefix()
	switch {
	case f.inPairs && span.IsValid(), isPrefix && len(further) > 0 && further[0] == strconv.Itoa(network.Bits()):
		return f.add(span, number)
	case hasComma && !f.inPairs && len(further) == 0 && !endsInZero(span.From()) && !strings.HasPrefix(networks[1], "255.") &&
		(!isPrefix || span.From().Next() == span.To()):
		return f.addWords(networks, number)
	}
	return errors.New("two addresses may be a range or a mask; write FIRST-LAST or ADDRESS/BITS, or put each on its own line")
}

func isNetwork(word string) bool {
	_, ok := parseEntry(word)
	return ok
}

func (f *File) addWords(words []string, number int) error {
	for _, word := range words {
		span, ok := parseEntry(word)
		if !ok {
			return mistyped(word)
		}
		if err := f.add(span, number); err != nil {
			return err
		}
	}
	return nil
}

// readHeading reads a line in which no word is a network.
func (f *File) readHeading(line string) error {
	if someAddress.MatchString(line) {
		return errors.New("its address is joined to other text; put the address alone on the line")
	}
	if f.Headings++; f.entries > 0 || f.Headings > maxHeadings {
		return errors.New("it has no address")
	}
	headings := slices.Concat(splitWords(line), splitCells(line))
	has := func(names []string) bool {
		return slices.ContainsFunc(headings, func(heading string) bool { return slices.Contains(names, textfile.Heading(heading)) })
	}
	if f.inPairs = has(startWords) && has(endWords); !f.inPairs && has(maskWords) {
		return errInParts
	}
	return nil
}
