package authlog

import (
	"cmp"
	"errors"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/ident"
)

var (
	// The groups are all up to the address, the user, the time, the request, the status and what
	// follows it. Servers escape a quote in whatever a client wrote, so the first one that
	// follows a bracket is the server's own.
	combinedLine = regexp.MustCompile(`^([^"]+?) - (?:(.*?) )?\[([^\[\]]+)\] "((?:[^"\\]|\\.)*)" (\d{3})(?: |$)`)

	// The size, the referrer and the browser, which come before a format's own fields.
	usualFields = regexp.MustCompile(`^\S+(?: "(?:[^"\\]|\\.)*" "(?:[^"\\]|\\.)*")?`)
	ownField    = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[^\s"=]+(?:, [^\s"]+)*`)

	hostAndPort   = regexp.MustCompile(`^[\w-]+\.[\w.-]+(?::\d+)?$`)
	forwardedName = regexp.MustCompile(`(?i)(?:xff|forwarded(?:[_-]?for)?):?$`)
)

// readCombined reads the common and combined logs of nginx, Apache and Traefik, also with a
// host in front or a forwarded address behind.
func readCombined(f *file) error {
	f.stats.addFormat("combined")
	return f.eachLine(func(line string) error {
		m := combinedLine.FindStringSubmatch(line)
		if m == nil {
			return errFormat
		}
		addresses, beside := splitFront(m[1])
		if len(addresses) == 0 {
			return badValue("an address", m[1])
		}
		at, err := time.Parse("02/Jan/2006:15:04:05 -0700", m[3])
		hasZone := true
		if err != nil {
			if at, hasZone, err = f.parseTime(m[3]); err != nil {
				return err
			}
		}
		r := f.begin(f.lines.Number, at, hasZone)
		if r.Method, r.Target, err = splitRequest(m[4]); err != nil {
			return err
		}
		last := len(addresses) - 1
		forwarded := cmp.Or(strings.Join(addresses[:last], ","), f.forwardedIn(line[len(m[0]):]))
		if r.User = m[2]; beside != "" && endsInBareAddress(beside) { // as with %{X-Forwarded-For}i %h
			forwarded = cmp.Or(forwarded, beside)
		} else if hostAndPort.MatchString(beside) {
			r.Host = beside
		}
		return f.emitRequest(r, m[5], addresses[last], forwarded)
	})
}

// splitFront reads what comes before the user: an address, or a list of them if the server
// logs X-Forwarded-For in its place, and perhaps one word beside that.
func splitFront(front string) (addresses []string, beside string) {
	words := strings.Fields(strings.ReplaceAll(front, ", ", ","))
	for i, word := range slices.Backward(words) {
		if addresses = strings.Split(word, ","); endsInAddress(word) {
			if len(words) == 2 {
				beside = words[1-i]
			}
			return addresses, beside
		}
	}
	return nil, ""
}

func endsInAddress(list string) bool {
	_, err := clientip.Parse(list[strings.LastIndexByte(list, ',')+1:])
	return err == nil
}

func endsInBareAddress(list string) bool {
	_, err := netip.ParseAddr(strings.TrimSpace(list[strings.LastIndexByte(list, ',')+1:]))
	return err == nil
}

// forwardedIn returns the field after the usual ones that is named for X-Forwarded-For, or else
// the first that ends in an address. One with a port is the upstream's, unless there is no other
// and it stands where nginx's format main has X-Forwarded-For.
func (f *file) forwardedIn(rest string) string {
	if strings.Count(rest, `"`) == 4 && strings.HasSuffix(rest, `"`) {
		return "" // as in most logs, and the expressions are slow
	}
	var first, withPort string
	var isUnclear bool
	fields := ownField.FindAllString(rest[len(usualFields.FindString(rest)):], -1)
	for i, field := range fields {
		switch list := strings.Trim(field, `"`); {
		case i > 0 && strings.ContainsAny(fields[i-1], "fF") && forwardedName.MatchString(fields[i-1]):
			return list
		case endsInBareAddress(list):
			first = cmp.Or(first, list)
			isUnclear = isUnclear || list != first
		case i == 0 && list != field && endsInAddress(list):
			withPort = list
		}
	}
	if isUnclear {
		f.stats.Remarks["Requests with several addresses at the end of the line, of which the first is taken for the forwarded one"]++
	}
	return cmp.Or(first, withPort)
}

func splitRequest(line string) (method, target string, _ error) {
	words := strings.Fields(line)
	if len(words) != 3 || !strings.HasPrefix(words[2], "HTTP/") {
		return "", "", errors.New("it has no valid request line")
	}
	return words[0], words[1], nil
}

// emitRequest completes a request's record. It finds the client as the server would.
func (f *file) emitRequest(r Record, status, address, forwarded string) error {
	peer, err := clientip.Parse(address)
	if err != nil {
		return badValue("an address", address)
	}
	if r.Status, err = strconv.Atoi(status); err != nil {
		return badValue("a status", status)
	}
	client := f.clients.ResolveLines(peer, []string{forwarded})
	switch isForwarded := endsInAddress(forwarded); {
	case client.TrustedPeer && !isForwarded:
		f.stats.Remarks["Requests from a trusted proxy with no forwarded address, counted as the proxy's own"]++
	case !client.TrustedPeer && isForwarded && ident.IsLocal(peer):
		f.stats.Remarks["Requests forwarded by a private address, counted as its own unless --config has it in client_ip.trusted_proxies"]++
	}
	// A server writes an empty field as - or "", and a format may have several before the time.
	if !slices.ContainsFunc(strings.Fields(r.User), func(word string) bool { return word != "-" && word != `""` }) {
		r.User = ""
	}
	r.Outcome, r.IP, r.Credentials = Request, client.IP, r.Credentials || r.User != ""
	f.emit(r)
	return nil
}
