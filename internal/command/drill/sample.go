package drill

import (
	"regexp"
	"regexp/syntax"
	"strings"
)

// sample returns a short text that a pattern matches, if it can think of one.
func sample(pattern *regexp.Regexp) (text string, ok bool) {
	tree, err := syntax.Parse(pattern.String(), syntax.Perl)
	if err != nil {
		return "", false
	}
	text = shortest(tree)
	return text, pattern.MatchString(text)
}

func shortest(re *syntax.Regexp) string {
	switch re.Op {
	case syntax.OpLiteral:
		if re.Flags&syntax.FoldCase != 0 {
			return strings.ToLower(string(re.Rune))
		}
		return string(re.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "1"
	case syntax.OpCharClass:
		return fromClass(re.Rune)
	case syntax.OpCapture, syntax.OpPlus, syntax.OpAlternate:
		return shortest(re.Sub[0])
	case syntax.OpRepeat:
		return strings.Repeat(shortest(re.Sub[0]), re.Min)
	case syntax.OpConcat:
		var b strings.Builder
		for _, part := range re.Sub {
			b.WriteString(shortest(part))
		}
		return b.String()
	default:
		return ""
	}
}

// fromClass takes pairs of first and last characters, and prefers an ordinary one.
func fromClass(ranges []rune) string {
	for _, r := range "1abcdefghijklmnopqrstuvwxyz" {
		for i := 0; i < len(ranges); i += 2 {
			if ranges[i] <= r && r <= ranges[i+1] {
				return string(r)
			}
		}
	}
	return string(ranges[:min(1, len(ranges))])
}
