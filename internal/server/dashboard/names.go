package dashboard

import (
	"net/netip"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/slowdoor/slowdoor/internal/ident"
)

// A name is a user, an address or a network. It links to the page about it and to the one
// that blocks it, where there are such pages.
type name struct{ Text, Link, Block string }

// searchName links an address to its page, and any other text to the locks that match it.
func (v *visit) searchName(text string) name {
	if _, err := netip.ParseAddr(text); err == nil {
		return name{text, v.Link("user", "ip", text), v.Link("block", "ip", text)}
	}
	if _, err := netip.ParsePrefix(text); err == nil {
		return name{text, v.Link("locks", "q", text), v.Link("block", "ip", text)}
	}
	return name{Text: text, Link: v.Link("locks", "q", text, "all", "1")}
}

func (v *visit) networkName(network netip.Prefix) name { return v.searchName(networkText(network)) }

// networkText spells a single address without a length.
func networkText(network netip.Prefix) string {
	if network.IsSingleIP() {
		return network.Addr().String()
	}
	return network.String()
}

func (v *visit) userName(realm, user string) name {
	text := withRealm(realm, user)
	if ident.IsHidden(user) { // there is no name to look up, only its entries
		return name{Text: text, Link: v.searchName(user).Link}
	}
	return name{text, v.Link("user", "name", user, "realm", realm), v.Link("block", "name", user, "realm", realm)}
}

// longestLabel is how many bytes of a name a guard's entries have.
const longestLabel = 64

// labelName links a user's name as a guard's entries show it, after any realm and a slash.
// The pages work out which part is the realm. A name that may have been cut short gets no
// link, since that could lead to someone else.
func (v *visit) labelName(text string) name {
	if len(text) > longestLabel-utf8.UTFMax {
		return name{Text: text}
	}
	return v.userName("", text)
}

func withRealm(realm, user string) string {
	if realm == "" {
		return user
	}
	return realm + "/" + user
}

// visible quotes a name that has invisible or control characters, or space at either end.
func visible(name string) string {
	if strings.TrimSpace(name) != name || !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(name)
	}
	return name
}

// allNames lists an account's names for a sentence: "mara and mara@example.org".
func allNames(realm string, users []string) string {
	var words []string
	for _, user := range users {
		words = append(words, visible(withRealm(realm, user)))
	}
	return listed(words)
}
