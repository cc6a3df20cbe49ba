package route

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// Unescape decodes the valid percent escapes and leaves the others. The
// standard library gives up at the first bad one.
func Unescape(s string) string {
	var b strings.Builder
	for {
		before, after, found := strings.Cut(s, "%")
		b.WriteString(before)
		if !found {
			return b.String()
		}
		if c, err := strconv.ParseUint(after[:min(2, len(after))], 16, 8); err == nil && len(after) >= 2 {
			b.WriteByte(byte(c))
			s = after[2:]
		} else {
			b.WriteByte('%')
			s = after
		}
	}
}

// RawPath returns a URL's path with the client's own escapes. EscapedPath encodes
// it afresh if one byte in it should have been escaped, which turns %2F into /.
func RawPath(u *url.URL) string {
	if u.RawPath == "" {
		return u.EscapedPath()
	}
	var b strings.Builder
	for _, c := range []byte(u.RawPath) {
		if c <= ' ' || c >= 0x7f || strings.IndexByte("\"#<>?\\^`{|}", c) >= 0 {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}
