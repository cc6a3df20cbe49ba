package config

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/gate"
)

// This file reads the setting identify, of a site and of a login.

// identifySetting returns a site's own over its preset's. If each is a single question, what
// the site's leaves out is the preset's, so that it can change only the path.
func (d *draft) identifySetting() *node {
	own, preset := d.own.get("identify"), d.preset.get("identify")
	if own == nil || preset == nil || own.kind != mapping || preset.kind != mapping {
		return cmp.Or(own, preset)
	}
	own = own.clone()
	own.fillFrom(preset)
	return own
}

// learnsAddresses reports whether the site asks its app for e-mail addresses. It looks at the
// settings as they are written, since the guards depend on it and are read before the logins.
func (d *draft) learnsAddresses() bool {
	site := d.identifySetting()
	if site != nil && isOff(site) {
		return false
	}
	settings := []*node{site}
	for _, logins := range []*node{d.own.get("logins"), d.preset.get("logins")} {
		for _, login := range itemsOrSelf(logins) {
			settings = append(settings, login.get("identify"))
		}
	}
	hasEmail := func(question *node) bool { return question.get("email") != nil }
	return slices.ContainsFunc(settings, func(n *node) bool { return slices.ContainsFunc(itemsOrSelf(n), hasEmail) })
}

func itemsOrSelf(n *node) []*node {
	if n != nil && n.kind == list {
		return n.items
	}
	return []*node{n}
}

// identifyAt returns how a login learns who has logged in, given its own setting and the site's.
func (r *reader) identifyAt(login *gate.Login, own, site *node, sites gate.Identify) gate.Identify {
	user := login.Fields.User
	switch {
	case site != nil && isOff(site), own != nil && isOff(own):
		return nil
	case own != nil && user == (credential.Source{}):
		r.fail(own, "remove it, or add user to the login", "has no effect, since the login has no user")
	case own != nil:
		return r.identify(own, login.Verify != nil)
	case login.Verify != nil || login.Success == nil:
	case user.Kind == credential.Session && login.Session != "": // it may be a second factor
		return sites
	case login.Fields.NamesUser() && user.Kind != credential.Fixed && login.Guard == gate.DefaultGuard:
		return sites
	}
	return nil
}

// identify reads a question, a list of them, or off. Beside verify it reads that one's answer.
func (r *reader) identify(n *node, besideVerify bool) gate.Identify {
	const example = "write such as {get: /api/me, account: json:login}"
	if n == nil || isOff(n) {
		return nil
	}
	if n.kind != mapping && n.kind != list {
		r.fail(n, example+", or off", "does not say what to ask the app")
		return nil
	}
	questions := each(r, func(n *node) gate.Question { return r.question(n, besideVerify) })(n)
	switch {
	case len(questions) > gate.MaxQuestions || besideVerify && len(questions) > 1:
		r.fail(n, "keep one for each page, and up to 3; beside verify there is only its answer", "has too many questions")
	case len(questions) > 0 && !questions[0].Account.IsSet():
		r.fail(n, "say where the first answer has the account's own name, such as account: json:login", "has no account")
	}
	return questions
}

func (r *reader) question(n *node, besideVerify bool) (q gate.Question) {
	r.section(n, fields{
		"get":          into(&q.Target, r.target),
		"drop_cookies": into(&q.DropCookies, each(r, r.text)),
		"account":      into(&q.Account, r.spot),
		"id":           into(&q.ID, r.spot),
		"email":        into(&q.Email, r.spot),
		"verified": func(n *node) {
			if n.kind != scalar || r.word(n) != "always" {
				q.Verified = r.spot(n)
			}
		},
	})
	switch unused := cmp.Or(n.get("get"), n.get("drop_cookies")); {
	case besideVerify && unused != nil:
		r.fail(unused, "remove it", "has no effect beside verify, whose answer is the one that is read")
	case !besideVerify && q.Target == nil:
		r.fail(n.nearest("get"), "name a page that says who is signed in, such as get: /api/me", "needs a path to get")
	case q.Email.IsSet() && n.get("verified") == nil:
		r.fail(n.get("email"), "say where the answer has that, such as verified: json:email_verified; or verified: always if users cannot set an address unchecked",
			"counts only if it is verified, or a user could claim another's address")
	case !q.Email.IsSet() && n.get("verified") != nil:
		r.fail(n.get("verified"), "add email, such as email: json:email", "has no address to be about")
	case !q.Account.IsSet() && !q.ID.IsSet() && !q.Email.IsSet():
		r.fail(n, "add account, id or email", "reads nothing from the answer")
	}
	return q
}

func (r *reader) spot(n *node) gate.Spot {
	const hint = `write json:a.b, "html:SELECTOR" or "html:SELECTOR @attribute", with no space after the colon`
	if n.kind == mapping {
		r.fail(n, hint, "is not a place in the answer")
	}
	spot, err := gate.ParseSpot(r.text(n))
	if err != nil {
		r.fail(n, hint, "%q %v", n.text, err)
	}
	return spot
}

// target reads a path on the site, with any query. It returns nil for anything else.
func (r *reader) target(n *node) *url.URL {
	u, err := url.ParseRequestURI(r.targetInSite(n, r.text(n)))
	if err != nil || !strings.HasPrefix(r.text(n), "/") {
		return nil
	}
	return u
}
