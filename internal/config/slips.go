package config

import (
	"maps"
	"regexp"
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

// foreignVariable matches those with our prefix that are for someone else. Kubernetes and
// Docker make the first kinds from the name of a service. The rest are for clients of the
// API, and for this project's tests.
var foreignVariable = regexp.MustCompile(`_(PORT|SERVICE_HOST)$|_(SERVICE_PORT_|PORT_\d+_)|^SLOWDOOR_(URL$|MEASURE$|TEST)`)

// variableSlips warns of variables that have our prefix and are not ours. asked has those
// that have been read, since a setting can name any.
func variableSlips(environ []string, asked map[string]bool) (warnings []string) {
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
		rest, hasPrefix := strings.CutPrefix(strings.ToUpper(name), variablePrefix)
		if !hasPrefix || asked[name] || slices.Contains(known, name) || foreignVariable.MatchString(name) {
			continue
		}
		warning := "the variable " + name + " is ignored"
		switch best, edits := closest(variablePrefix+rest, known); {
		case edits <= min(3, len(rest)/4):
			warning += "; did you mean " + best + "?"
		case aboutTheStore.MatchString(rest):
			warning += "; the store is set by SLOWDOOR_STORE, as disk, memory or a URL"
		default:
			warning += ", since slowdoor has none of that name; most settings can be made only in the file"
		}
		warnings = append(warnings, warning)
	}
	return warnings
}

var aboutTheStore = regexp.MustCompile(`BACKEND|STORAGE|REDIS|VALKEY|POSTGRES|DATABASE`)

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
