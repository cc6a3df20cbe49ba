package slowdoor

import (
	"encoding/binary"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/keyring"
)

// A name may be a password that was typed into the wrong field. So one that looks
// like a secret is hidden in events and in the store, until it has logged in.

// hide returns what stands for a name. The spellings that share a budget share it too.
func (g *engine) hide(name string) string {
	mac := g.ring.Sign(keyring.HiddenName, nil, g.names().Counted(ident.ClipName(name)))
	return ident.Hidden(binary.BigEndian.Uint32(mac[:]))
}

// mayBeSecret reports whether the name has to be hidden, unless the store knows it.
// An e-mail address or a device token shows that it is an account's.
func (c *client) mayBeSecret() bool {
	return c.looksSecret && c.email == "" && c.token.Issued == 0
}

// hidesName reports whether the client's name must not be shown or stored. During
// and after a step it goes by the account record, if the decision has read that.
func (d *decision) hidesName() bool {
	return d.outcome != held && !d.hasLoggedIn() && d.mayBeSecret()
}

// hasLoggedIn is [Event.KnownUser].
func (d *decision) hasLoggedIn() bool {
	return d.hasUser() && (d.outcome == success || d.token.Issued != 0 || d.account.HasLoggedIn())
}

// shownLabel returns a name's label, or what stands for it.
func (d *decision) shownLabel(nameLabel string) string {
	if nameLabel != "" && d.hidesName() {
		return label(d.realm, d.g.hide(d.name))
	}
	return nameLabel
}

// nameUser puts a name in an event, hidden or not.
func (g *engine) nameUser(e *Event, name string, hidden bool) {
	if e.User = name; hidden {
		e.User, e.typedUser = g.hide(name), new(name)
	}
}

// TypedUser returns the name as the client gave it, even if [Event.User] hides that.
// Use it to look the account up. It may be a password, so never log or store it.
func (e Event) TypedUser() string {
	if e.typedUser != nil {
		return *e.typedUser
	}
	return e.User
}
