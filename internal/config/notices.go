package config

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
)

// Notices say where notices go. The zero value sends none.
type Notices struct {
	Webhook *Webhook
	Mail    *Mail
	Chats   []*Chat
	Digest  *Digest // only the top level's is sent, and it covers all sites
}

// A Webhook is an endpoint that takes Standard Webhooks.
type Webhook struct {
	URL    string
	Header http.Header // further ones, whose values are secrets
	Keys   [][]byte    // all of them sign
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

// notices reads the top level's.
func (r *reader) notices(n *node, cfg *Config) (s Notices) {
	r.section(n, r.chatFields(&s.Chats), fields{
		"webhook": into(&s.Webhook, r.webhook),
		"mail":    into(&s.Mail, r.mail),
		"digest":  ignore,
	})
	s.Digest = r.digest(n.get("digest"), s, cfg)
	if cfg.PublicURL == nil && len(cfg.Sites) == 1 && (s.Webhook != nil || s.Mail != nil) { // the one site is PAM's
		cfg.Warnings = append(cfg.Warnings, "public_url is not set, so notices of locks have no unlock link")
	}
	return s
}

func (r *reader) webhook(n *node) *Webhook {
	const variable, hint = "SLOWDOOR_WEBHOOK_SECRET", "make one with: echo whsec_$(openssl rand -base64 32)"
	u, header := r.endpoint(n, nil)
	w := &Webhook{URL: u.String(), Header: header}
	for secret := range strings.SplitSeq(r.secret(n, variable, hint), ",") {
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(secret), "whsec_"))
		if err != nil || len(key) < 24 || len(key) > 64 {
			r.err = cmp.Or(r.err, &Error{Where: variable, Problem: "is not whsec_ and the base64 of 24 to 64 bytes", Hint: hint})
		}
		w.Keys = append(w.Keys, key)
	}
	return w
}
