package config

import (
	"cmp"
	"io"
	"net/mail"
	"net/url"
	"strings"

	"github.com/slowdoor/slowdoor/internal/server/notice"
	"github.com/slowdoor/slowdoor/internal/server/proxy"
)

// UnlockURL returns the link for an unlock token, or "" without a public_url.
func (c *Config) UnlockURL(guard, token string) string {
	if c.PublicURL == nil {
		return ""
	}
	link, query := c.PublicURL.JoinPath(proxy.UnlockPath), url.Values{"token": {token}}
	if guard != DefaultGuard {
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

func (r *reader) notices(n *node, cfg *Config) (s notice.Settings) {
	r.section(n, fields{
		"webhook": func(n *node) {
			const variable, hint = "SLOWDOOR_WEBHOOK_SECRET", "make one with: echo whsec_$(openssl rand -base64 32)"
			var err error
			if s.Webhook, err = notice.NewWebhook(r.webURL(n).String(), r.secret(n, variable, hint)); err != nil {
				r.err = cmp.Or(r.err, &Error{Where: variable, Problem: err.Error(), Hint: hint})
			}
		},
		"mail": into(&s.Mail, r.mail),
	})
	switch {
	case cfg.PublicURL != nil && s.Mail != nil:
		s.Mail.Site = cfg.PublicURL.Hostname()
	case cfg.PublicURL == nil && (s.Webhook != nil || s.Mail != nil):
		cfg.Warnings = append(cfg.Warnings, "public_url is not set, so notices of locks have no unlock link")
	}
	return s
}

func (r *reader) mail(n *node) *notice.Mail {
	m := &notice.Mail{}
	r.section(n, fields{
		"server":   into(&m.Server, r.mailServer),
		"from":     into(&m.From, r.mailAddress),
		"operator": into(&m.Operator, r.mailAddress),
		"users_file": func(n *node) {
			r.readFrom(n, "write lines such as mara,mara@example.org", func(file io.Reader) (err error) {
				m.Users, err = notice.ReadRoster(file)
				return err
			})
		},
		"users_url": func(n *node) { m.Users = notice.NewLookup(r.webURL(n).String()) },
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
