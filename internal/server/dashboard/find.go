package dashboard

import (
	"net/mail"
	"strings"

	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/netlist"
)

// A redirection is what a page shows if it only leads to another.
type redirection string

// find leads from the frame's search box to the page about what was typed.
func (v *visit) find() any {
	user, addresses := readTyped(v.params.Get("who"))
	switch {
	case ident.IsHidden(user):
		return redirection(v.searchName(user).Link)
	case strings.Contains(addresses, "/"):
		return redirection(v.Link("locks", "q", addresses))
	case strings.Contains(addresses, "-"): // only blocks know of ranges
		return redirection(v.Link("block", "ip", addresses))
	}
	return redirection(v.Link("user", "name", user, "ip", addresses))
}

// readTyped reads a text as an address, a network or a range, or else as a user. An address
// may follow a user, as in "mara 192.0.2.7" or "mara at 192.0.2.7".
func readTyped(text string) (user, addresses string) {
	text = strings.TrimSpace(text)
	if ip, err := clientip.Parse(text); err == nil {
		return "", ip.String()
	}
	if _, ok := netlist.ParseRange(text); ok {
		return "", text
	}
	if i := strings.LastIndexAny(text, " |"); i > 0 {
		if ip, err := clientip.Parse(text[i+1:]); err == nil {
			text, addresses = strings.TrimSuffix(strings.TrimSpace(text[:i]), " at"), ip.String()
		}
	}
	// A mail program copies an address as "Mara Lind <mara@example.org>".
	if pasted, err := mail.ParseAddress(text); err == nil && strings.HasSuffix(text, ">") {
		text = pasted.Address
	}
	return text, addresses
}
