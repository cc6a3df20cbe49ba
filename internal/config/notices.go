package config

import (
	"cmp"
	"encoding/base64"
	"io"
	"net/mail"
	"net/url"
	"strings"

	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/wording"
)

// Notices say where notices go. The zero value sends none.
type Notices struct {
	Webhook *Webhook
	Mail    *Mail
}

// A Webhook is an endpoint that takes Standard Webhooks.
type Webhook struct {
	URL  string
	Keys [][]byte // all of them sign
}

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

// webURL does not quote its value, which may hold a secret. It is never nil.
func (r *reader) webURL(n *node) *url.URL {
	u, err := url.Parse(r.text(n))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		r.fail(n, "write it whole, such as https://example.org/path", "is not an http or https URL")
		return &url.URL{}
	}
	return u
}

func (r *reader) notices(n *node, cfg *Config) (s Notices) {
	r.section(n, fields{
		"webhook": into(&s.Webhook, r.webhook),
		"mail":    into(&s.Mail, r.mail),
	})
	if s.Mail != nil {
		s.Mail.Language = cfg.Pages.Wording.Default()
		cfg.MailsLinks = s.Mail.KnowsOwners() && cfg.PublicURL != nil
	}
	switch {
	case cfg.PublicURL != nil && s.Mail != nil:
		s.Mail.Site = cfg.PublicURL.Hostname()
	case cfg.PublicURL == nil && (s.Webhook != nil || s.Mail != nil):
		cfg.Warnings = append(cfg.Warnings, "public_url is not set, so notices of locks have no unlock link")
	}
	return s
}

func (r *reader) webhook(n *node) *Webhook {
	const variable, hint = "SLOWDOOR_WEBHOOK_SECRET", "make one with: echo whsec_$(openssl rand -base64 32)"
	w := &Webhook{URL: r.webURL(n).String()}
	for secret := range strings.SplitSeq(r.secret(n, variable, hint), ",") {
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(secret), "whsec_"))
		if err != nil || len(key) < 24 || len(key) > 64 {
			r.err = cmp.Or(r.err, &Error{Where: variable, Problem: "is not whsec_ and the base64 of 24 to 64 bytes", Hint: hint})
		}
		w.Keys = append(w.Keys, key)
	}
	return w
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
