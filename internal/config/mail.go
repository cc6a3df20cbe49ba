package config

import (
	"cmp"
	"io"
	"net/mail"
	"net/url"
	"strings"

	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/wording"
)

// Mail says how to send mail, and to whom.
type Mail struct {
	Server   *url.URL // smtp or smtps, perhaps with a user
	Password string
	From     string
	Operator string // may be empty
	Site     string // what the mail calls the site

	// Language is that of the users' mail that no request has asked for.
	Language *wording.Language

	// At most one of these says where users' addresses are.
	Owners    Owners
	OwnersURL string
}

// KnowsOwners reports whether users' addresses can be looked up.
func (m *Mail) KnowsOwners() bool { return m.Owners != nil || m.OwnersURL != "" }

// ConfirmURL returns the link for a held login's token, or "" without a public_url.
func (c *Config) ConfirmURL(token string) string {
	if c.PublicURL == nil {
		return ""
	}
	link := c.PublicURL.JoinPath(gate.ConfirmPath)
	link.RawQuery = url.Values{"token": {token}}.Encode()
	return link.String()
}

// UnlockURL returns the link for an unlock token, or "" without a public_url.
func (c *Config) UnlockURL(guard, token string) string {
	if c.PublicURL == nil {
		return ""
	}
	link, query := c.PublicURL.JoinPath(gate.UnlockPath), url.Values{"token": {token}}
	if guard != gate.DefaultGuard {
		query.Set("guard", guard)
	}
	link.RawQuery = query.Encode()
	return link.String()
}

func (r *reader) mail(n *node) *Mail {
	m := &Mail{}
	r.section(n, fields{
		"server":   into(&m.Server, r.mailServer),
		"from":     into(&m.From, r.mailAddress),
		"operator": into(&m.Operator, r.mailAddress),
		"users_file": func(n *node) {
			r.readFrom(n, "write lines such as mara,mara@example.org", func(file io.Reader) (err error) {
				m.Owners, err = readOwners(file)
				return err
			})
		},
		"users_url": func(n *node) { m.OwnersURL = r.webURL(n).String() },
	})
	switch {
	case m.Server == nil || m.From == "":
		r.fail(n, "write such as {server: smtp://127.0.0.1, from: slowdoor@example.org}", "needs server and from")
	case n.get("users_file") != nil && n.get("users_url") != nil:
		r.fail(n.get("users_url"), "keep one of them", "is set along with users_file")
	case m.Server.User != nil:
		m.Password = r.secret(n.get("server"), "SLOWDOOR_SMTP_PASSWORD", "set it to the password of the server's user")
	}
	m.Site = strings.TrimSuffix(m.From[strings.LastIndex(m.From, "@")+1:], ">")
	return m
}

func (r *reader) mailServer(n *node) *url.URL {
	u, err := url.Parse(r.text(n))
	if err != nil || u.Scheme != "smtp" && u.Scheme != "smtps" || u.Hostname() == "" || !isPort(cmp.Or(u.Port(), "25")) {
		r.fail(n, "write such as smtp://user@mail.example.org:587, or smtps:// for port 465", "is not an smtp or smtps URL")
		return nil
	}
	if _, given := u.User.Password(); given {
		r.fail(n, "put it in SLOWDOOR_SMTP_PASSWORD", "has a password")
	}
	return u
}

func (r *reader) mailAddress(n *node) string {
	if _, err := mail.ParseAddress(r.text(n)); err != nil {
		r.fail(n, "write one address, such as ops@example.org", "%q is not an e-mail address", n.text)
	}
	return r.text(n)
}
