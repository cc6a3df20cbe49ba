package route

import (
	"net/url"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/web/percent"
)

// A Path is the lists of segments that different apps make of a request's path.
type Path [][]string

// ReadPath returns every reading of a request's path.
func ReadPath(u *url.URL) Path {
	raw := percent.Path(u)
	if !strings.ContainsAny(raw, `%;\`) && !strings.Contains(raw, "/.") {
		return Path{strings.FieldsFunc(strings.ToLower(raw), func(r rune) bool { return r == '/' })}
	}

	// Servers differ in whether they decode before they split, in whether they
	// drop ;parameters, and in whether and when they resolve dots.
	var path Path
	once := percent.Decode(raw)
	for _, text := range slices.Compact([]string{raw, once, strings.ReplaceAll(percent.Decode(once), `\`, "/")}) {
		for _, dropParameters := range []bool{true, false} {
			segments := strings.Split(text, "/")
			for i, seg := range segments {
				if dropParameters {
					seg, _, _ = strings.Cut(seg, ";")
				}
				segments[i] = simplify(seg)
			}
			path = append(path, dropEmpty(segments), resolveDots(dropEmpty(segments)), dropEmpty(resolveDots(segments)))
		}
	}
	return path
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
	seg, _, _ = strings.Cut(percent.Decode(seg), "\x00")
	return strings.ToLower(strings.ToUpper(strings.TrimSpace(seg)))
}

func isDots(seg string) bool { return seg == "." || seg == ".." }

func dropEmpty(segments []string) []string {
	return slices.DeleteFunc(slices.Clone(segments), func(seg string) bool { return seg == "" })
}

func resolveDots(segments []string) []string {
	var out []string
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
