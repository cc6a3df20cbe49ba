package config

import (
	"cmp"
	"io"
	"net/mail"
	"net/url"
	"slices"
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

	// Identifies is set if a site with these users asks its app for their addresses.
	Identifies bool
}

// KnowsOwners reports whether the settings have a source of users' addresses. Without
// one there are only those that callers of the API send.
func (m *Mail) KnowsOwners() bool { return m.Owners != nil || m.OwnersURL != "" || m.Identifies }

// ConfirmURL returns the link for a held login's token, or "" without a public_url.
func (s *Site) ConfirmURL(token string) string {
	if s.PublicURL == nil {
		return ""
	}
	link := s.PublicURL.JoinPath(gate.ConfirmPath)
	link.RawQuery = url.Values{"token": {token}}.Encode()
	return link.String()
}

// UnlockURL returns the link for an unlock token, or "" without a public_url.
func (s *Site) UnlockURL(guard, token string) string {
	if s.PublicURL == nil {
		return ""
	}
	link, query := s.PublicURL.JoinPath(gate.UnlockPath), url.Values{"token": {token}}
	if guard != gate.DefaultGuard {
		query.Set("guard", guard)
	}
	link.RawQuery = query.Encode()
	return link.String()
}

// ownersSettings say where the addresses of one set of users are. A site with other
// users must not inherit them, or a link for its mara would go to another mara.
var ownersSettings = []string{"users_file", "users_url"}

// siteNotices returns the top level's notices, with the mail that is the site's own.
func (r *reader) siteNotices(d *draft, cfg *Config) (s Notices) {
	own := d.own.get("notices")
	if d.top == nil {
		s = r.notices(own, cfg)
	} else {
		s = d.top.Notices
		r.section(own, fields{"mail": ignore})
	}
	if mail := d.mailSettings(); mail != nil && (d.top != nil || !mail.equals(own.get("mail"))) {
		s.Mail = r.mail(mail)
	}
	if s.Mail == nil {
		return s
	}
	s.Mail.Language = d.Pages.Wording.Default()
	s.Mail.Identifies = slices.ContainsFunc(d.peers, (*draft).learnsAddresses)
	if d.PublicURL != nil {
		s.Mail.Site, d.MailsLinks = d.PublicURL.Hostname(), s.Mail.KnowsOwners()
	} else if d.top != nil && d.Upstream != nil && s.Mail.KnowsOwners() {
		cfg.Warnings = append(cfg.Warnings, d.Title()+" has no public_url, so its mails have no unlock link")
	}
	return s
}

// mailSettings returns the site's own, with what it lacks from the top level, and the
// owners' addresses from any site with the same users. It is nil if there is no mail.
func (d *draft) mailSettings() *node {
	own := d.own.get("notices").get("mail")
	inherited := own
	if d.top != nil {
		inherited = d.top.own.get("notices").get("mail")
	}
	if cmp.Or(own, inherited) == nil {
		return nil
	}
	mail := cmp.Or(own, inherited).clone()
	if own == nil {
		mail.remove(ownersSettings...)
	} else if inherited != nil && mail.kind == mapping {
		inherited = inherited.clone()
		inherited.remove(ownersSettings...)
		mail.fillFrom(inherited)
	}
	for _, peer := range d.peers {
		if owners := ownersIn(peer.own.get("notices").get("mail")); owners != nil && ownersIn(mail) == nil {
			mail.fillFrom(&node{items: []*node{owners}})
		}
	}
	return mail
}

func ownersIn(mail *node) *node {
	return cmp.Or(mail.get(ownersSettings[0]), mail.get(ownersSettings[1]))
}

// unusedOwners warns of addresses at the top level that were probably meant for the sites.
func unusedOwners(drafts []*draft) []string {
	top := drafts[0]
	owners := ownersIn(top.own.get("notices").get("mail"))
	if owners == nil || top.Upstream != nil || len(top.peers) > 1 || !slices.ContainsFunc(drafts, func(d *draft) bool { return d.Upstream != nil }) {
		return nil
	}
	return []string{owners.path + " is only for the top level's users; put it under notices.mail of the site whose users it lists"}
}

func (r *reader) mail(n *node) *Mail {
	m := &Mail{}
	r.section(n, fields{
		"server":   into(&m.Server, r.mailServer),
		"from":     into(&m.From, r.mailAddress),
		"operator": into(&m.Operator, r.mailAddress),
		"users_file": func(n *node) {
			r.readFrom(n, "write lines such as mara,mara@example.org, or a table with the headings user and email", func(file io.Reader) (warnings []string, err error) {
				m.Owners, warnings, err = readOwners(file)
				return warnings, err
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
