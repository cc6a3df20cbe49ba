package clientip

import (
	"iter"
	"net/http"
	"slices"
	"strings"
)

const (
	rfc7239    = "Forwarded"
	cloudFront = "Cloudfront-Viewer-Address"
)

// withoutPort removes what follows the last colon, if that could be a port.
func withoutPort(hop string) string {
	if i := strings.LastIndexByte(hop, ':'); i >= 0 && isPort(strings.TrimSpace(hop[i:])) {
		return hop[:i]
	}
	return hop
}

// hopsFromRight yields the text of each hop's address, the nearest first.
func (r *Resolver) hopsFromRight(lines []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, line := range slices.Backward(lines) {
			for more := true; more; {
				var hop string
				if line, hop, more = cutLast(line, ','); r.header == rfc7239 {
					hop = parameter(hop, "for")
				}
				if r.header == cloudFront { // it always adds a port, and puts no brackets around IPv6
					hop = withoutPort(hop)
				}
				if !yield(hop) {
					return
				}
			}
		}
	}
}

// saysHTTPS reads what the nearest proxy says about the client's protocol.
func (r *Resolver) saysHTTPS(h http.Header) bool {
	proto := lastElement(h["X-Forwarded-Proto"])
	if r.header == rfc7239 {
		proto = parameter(lastElement(h[rfc7239]), "proto")
	}
	return strings.EqualFold(strings.TrimSpace(proto), "https")
}

func lastElement(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	_, last, _ := cutLast(lines[len(lines)-1], ',')
	return last
}

// cutLast cuts s at its last separator outside quotes. It reads from the right,
// so that a client's unclosed quote cannot swallow what a proxy appended.
func cutLast(s string, sep byte) (before, after string, found bool) {
	quoted := false
	for i := len(s) - 1; i >= 0; i-- {
		switch {
		case s[i] == sep && !quoted:
			return s[:i], s[i+1:], true
		case s[i] == '"' && (!quoted || i == 0 || s[i-1] != '\\'):
			quoted = !quoted
		}
	}
	return "", s, false
}

// parameter returns a value from one element of a Forwarded header, or "" if
// it is missing or given twice.
func parameter(element, name string) string {
	value, count := "", 0
	for more := true; more; {
		var pair string
		element, pair, more = cutLast(element, ';')
		if k, v, _ := strings.Cut(strings.TrimSpace(pair), "="); strings.EqualFold(k, name) {
			value = v
			count++
		}
	}
	if count != 1 {
		return ""
	}
	if len(value) >= 2 && value[0] == '"' && value[len(value)-1] == '"' {
		return strings.ReplaceAll(value[1:len(value)-1], `\`, "")
	}
	return value
}
