package route

import (
	"net/url"
	"slices"
	"strings"
)

// A Path is the lists of segments that different apps make of a request's path.
// A list may be cut one past maxDepth, since no pattern is longer.
type Path [][]string

const (
	maxDepth = 64     // segments in a pattern
	nameless = "\x00" // a segment that only a wildcard fits
)

// ReadPath returns every reading of a request's path.
func ReadPath(u *url.URL) Path {
	raw := RawPath(u)
	if !strings.ContainsAny(raw, `%;\`) && !strings.Contains(raw, "/.") {
		return Path{strings.FieldsFunc(strings.ToLower(raw), func(r rune) bool { return r == '/' })}
	}

	// Servers differ in whether they decode before they split, in whether they
	// drop ;parameters, and in whether and when they resolve dots.
	var path Path
	var scratch []string
	once := Unescape(raw)
	for _, text := range slices.Compact([]string{raw, once, strings.ReplaceAll(Unescape(once), `\`, "/")}) {
		for _, dropParameters := range []bool{true, false} {
			for _, segments := range split(text, dropParameters) {
				scratch = append(scratch[:0], segments...)
				path = path.with(dropEmpty(resolveDots(scratch)))
				segments = dropEmpty(segments)
				path = path.with(segments)
				path = path.with(resolveDots(segments))
			}
		}
	}
	return path
}

// with adds a copy of a reading, if it is new.
func (p Path) with(segments []string) Path {
	segments = segments[:min(len(segments), maxDepth+1)]
	if slices.ContainsFunc(p, func(known []string) bool { return slices.Equal(known, segments) }) {
		return p
	}
	return append(p, slices.Clone(segments))
}

// split returns a path's simplified segments as three servers see them. One
// takes %20 for an empty segment and %2e for a dot, one does only the latter,
// and to the third both are names like any other.
func split(text string, dropParameters bool) [][]string {
	lenient := strings.Split(text, "/")
	decoding, literal := make([]string, len(lenient)), make([]string, len(lenient))
	for i, seg := range lenient {
		if dropParameters {
			seg, _, _ = strings.Cut(seg, ";")
		}
		simple := simplify(seg)
		lenient[i], decoding[i], literal[i] = simple, simple, simple
		if (simple == "" || isDots(simple)) && seg != simple {
			literal[i] = nameless
			if Unescape(seg) != simple {
				decoding[i] = nameless
			}
		}
	}
	return slices.CompactFunc([][]string{lenient, decoding, literal}, slices.Equal)
}

// ReadTarget is [ReadPath] for a request's target as another server has passed it on.
func ReadTarget(target string) Path {
	u, err := url.ParseRequestURI(target)
	if err != nil {
		// The client wrote it, so it is read as it stands.
		raw, _, _ := strings.Cut(target, "?")
		u = &url.URL{Path: raw, RawPath: raw}
	}
	// nginx passes a fragment on, which some apps drop and others keep.
	if before, _, found := strings.Cut(target, "#"); found {
		return append(ReadPath(u), ReadTarget(before)...)
	}
	return ReadPath(u)
}

// simplify removes from a segment what some app ignores.
func simplify(seg string) string {
	seg, _, _ = strings.Cut(Unescape(seg), "\x00")
	return strings.ToLower(strings.ToUpper(strings.TrimSpace(seg)))
}

func isDots(seg string) bool { return seg == "." || seg == ".." }

// dropEmpty overwrites its argument.
func dropEmpty(segments []string) []string {
	return slices.DeleteFunc(segments, func(seg string) bool { return seg == "" })
}

// resolveDots overwrites its argument.
func resolveDots(segments []string) []string {
	out := segments[:0]
	for _, seg := range segments {
		switch seg {
		case ".":
		case "..":
			out = out[:max(0, len(out)-1)]
		default:
			out = append(out, seg)
		}
	}
	return out
}
