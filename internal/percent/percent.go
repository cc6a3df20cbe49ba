// Package percent decodes URL escapes the way that lenient servers do.
package percent

import (
	"strconv"
	"strings"
)

// Decode decodes the valid percent escapes and leaves the others. The
// standard library gives up at the first bad one.
func Decode(s string) string {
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
