package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/gate"
)

// suggest names the choice that a word is probably a slip for, or else all.
func suggest(word string, choices []string) string {
	if best, edits := closest(strings.ToLower(word), choices); edits <= min(2, len(best)/2) {
		return "did you mean " + best + "?"
	}
	return "use one of: " + strings.Join(choices, ", ")
}

func closest(word string, choices []string) (best string, edits int) {
	best = slices.MinFunc(choices, func(a, b string) int { return distance(word, a) - distance(word, b) })
	return best, distance(word, best)
}

// variableSlips warns of variables that are nearly ours. Others with the prefix
// pass, since Kubernetes makes some from the name of a service.
func variableSlips(environ []string) (warnings []string) {
	known := []string{"SLOWDOOR_CONFIG"}
	for _, f := range Flags {
		known = append(known, f.variable())
	}
	for _, v := range variables {
		known = append(known, v.name)
	}
	for _, secret := range []string{"SECRET", "API_TOKEN", "ADMIN_TOKEN", "STORE_PASSWORD", "CHALLENGE_SECRET", "WEBHOOK_SECRET", "SMTP_PASSWORD"} {
		known = append(known, variablePrefix+secret, variablePrefix+secret+"_FILE")
	}
	for _, pair := range environ {
		name, _, _ := strings.Cut(pair, "=")
		if rest, ours := strings.CutPrefix(name, variablePrefix); ours {
			if best, edits := closest(name, known); edits > 0 && edits <= min(3, len(rest)/4) {
				warnings = append(warnings, "the variable "+name+" is ignored; did you mean "+best+"?")
			}
		}
	}
	return warnings
}

// guardSlips warns of a new guard where a change to the default one was meant.
func guardSlips(cfg *Site) (warnings []string) {
	for _, name := range slices.Sorted(maps.Keys(cfg.Guards)) {
		used := slices.ContainsFunc(cfg.Logins, func(l gate.Login) bool { return l.Guard == name })
		if name != gate.DefaultGuard && !used && (strings.EqualFold(name, gate.DefaultGuard) || strings.EqualFold(name, gate.DefaultGuard+"s")) {
			warnings = append(warnings, "guards."+name+" is a new guard, and changes nothing in "+gate.DefaultGuard)
		}
	}
	return warnings
}

// distance is the Levenshtein distance.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
