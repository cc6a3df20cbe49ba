package drill

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor/internal/ident"
)

// spellings are the ways to write a name that some app takes for the same account.
//
// Their order matters. One that neither slowdoor nor the app takes for the account
// is a failed login under another name. A few of those lock all odd names, and
// twenty lock the address. So the ones that slowdoor should refuse outright come
// first, and then one of each family before a second of any.
var spellings = []func(string) string{
	strings.ToUpper,
	strings.ToLower,
	func(s string) string { return strings.ToUpper(s[:1]) + s[1:] },
	prefix(" "),
	suffix(" "),
	inside(" "),
	suffix("\t"),
	suffix("\n"),
	suffix("\u00a0"),
	inside("\u0301"), // an accent
	inside("\u200b"), // a space without width
	inside("\u00ad"), // a soft hyphen
	inside("\u202a"), // a mark of direction
	strings.NewReplacer("a", "á", "e", "é", "i", "í", "o", "ó", "u", "ú").Replace,
	lastLetter(func(r rune) string { return string(r - 'A' + 'Ａ') }), // full width
	suffix("\x00"),
	suffix("\xff"),
	suffix("_"),
	around("_", "__"),
	suffix("."),
	inside(`\`),
	prefix(`\`),
	replacing(" ", "_"),
	replacing("_", " "),

	inside("<b>"),
	suffix("!!"),
	inside("я"),
	prefix("User:"),
	lastLetter(percentEscape),
	inside("&amp;"),
	suffix("@localhost"),
	prefix(`DRILL\`),
	suffix("%41"),
	lastLetter(func(r rune) string { return "&#" + strconv.Itoa(int(r)) + ";" }),
	suffix("\x00x"),
}

// A doubt is a spelling that a guard has refused. That says nothing about the
// account if the guard was refusing every such name from this address.
type doubt struct {
	target *target
	spell  func(string) string
	name   string
	until  time.Time // the refusal's end; zero if it did not say
}

// trySpellings sends each spelling to all the targets before it sends the next,
// since the same failure at several doors counts once.
func (a *accountDrill) trySpellings(ctx context.Context, targets []*target) error {
	var doubts []doubt
	seen := []string{a.User}
	for _, spell := range spellings {
		name := spell(a.User)
		if slices.Contains(seen, name) {
			continue
		}
		seen = append(seen, name)
		for _, t := range targets {
			r, err := a.attempt(ctx, t, disguise{"the name " + strconv.QuoteToASCII(name), plain.change}, name)
			if err != nil {
				return err
			}
			if r.origin == refused {
				doubts = append(doubts, doubt{t, spell, name, r.end()})
			} else if r.wasAdmitted() {
				doubts = dispel(doubts, t, name)
			}
		}
	}
	return a.settleDoubts(ctx, doubts)
}

// dispel removes the doubts that are answered by a guard admitting a name: the
// address was not locked, and if the name is odd, neither were such names.
func dispel(doubts []doubt, t *target, admitted string) []doubt {
	return slices.DeleteFunc(doubts, func(d doubt) bool {
		stillRefused := d.until.IsZero() || time.Now().Before(d.until)
		return d.target.Guard == t.Guard && stillRefused && (ident.IsOdd(admitted) || !ident.IsOdd(d.name))
	})
}

// settleDoubts sends the same spellings of an invented name, with a wrong password.
// Where that is refused too, the account's lock has not been put to the test.
func (a *accountDrill) settleDoubts(ctx context.Context, doubts []doubt) error {
	other := "drill" + strings.ToLower(rand.Text()[:6]) + a.User
	untried := map[*target][]string{}
	for len(doubts) > 0 {
		d := doubts[0]
		r, err := a.send(ctx, d.target, plain, d.spell(other), rand.Text())
		if err != nil {
			return err
		}
		if doubts = doubts[1:]; r.wasAdmitted() {
			doubts = dispel(doubts, d.target, d.spell(other))
		} else {
			untried[d.target] = append(untried[d.target], strconv.QuoteToASCII(d.name))
			d.target.tried--
		}
	}
	for t, names := range untried {
		t.note(NotTried, "these spellings prove nothing, since this address is refused for any name that is spelled so: "+strings.Join(names, ", "))
	}
	return nil
}
