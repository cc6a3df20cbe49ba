package gate

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/httpguard"
	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/logs"
	"github.com/slowdoor/slowdoor/internal/web"
	"github.com/slowdoor/slowdoor/internal/wire"
	"github.com/slowdoor/slowdoor/internal/wording"
)

// UnlockPath is the gate's own path for unlock links, and for asking for one.
const UnlockPath = "/.slowdoor/unlock"

// A LinkRequest asks for an unlock link to be mailed to the owner of a name.
type LinkRequest struct {
	Site, Guard string
	User        string // as it was typed, so it may be a password
	IP          netip.Addr
	Language    *wording.Language
}

// A LinkSender takes a request for a link, and sends the mail later. Neither its result nor
// its time may depend on the name. A *[slowdoor.RefusedError] means that the client has
// asked too often.
type LinkSender func(context.Context, LinkRequest) error

// The button that asks for a link posts the name of the refused login, sealed. So the
// page does not hold the name, and a client cannot ask for one without having been refused.
const (
	askQuery   = "ask"
	askField   = "slowdoor_ask"
	askVersion = 1
	askLife    = 24 * time.Hour

	maxAskBody = 8 << 10
)

func (x *Exchange) serveUnlock() {
	g, r := x.gate, x.Request
	web.SetBodyTimeout(x.w, r, web.SmallBodyTimeout)
	if r.URL.Query().Has(askQuery) {
		x.serveLinkRequest()
		return
	}
	name := r.URL.Query().Get("guard")
	if g.opts.Guards[name] == nil {
		name = DefaultGuard
	}
	httpguard.Login{
		Guard: g.opts.Guards[name], ClientIP: g.opts.ClientIP, Page: x.loginPageOf(name),
		OnError: func(_ *http.Request, err error) { logs.GuardError(g.opts.Log, err) },
	}.Unlock(x.w, r)
}

// loginPageOf returns the address of a guard's login page, if the settings have it.
func (x *Exchange) loginPageOf(guard string) string {
	i := slices.IndexFunc(x.gate.doors, func(d *door) bool { return d.Guard == guard && strings.HasPrefix(d.Page, "/") })
	if i < 0 {
		return ""
	}
	return web.OnSite(x.Request, x.gate.doors[i].Page)
}

// askForm returns the button with which a refused user asks for a link, or nil if none can be sent.
func (x *Exchange) askForm(c *claim) *web.Form {
	if !x.gate.site.MailsLinks || !c.Fields.NamesUser() || c.user == "" {
		return nil
	}
	b := binary.AppendVarint([]byte{askVersion}, time.Now().Add(askLife).Unix())
	b = wire.AppendBytes(wire.AppendBytes(b, c.Guard), c.user)
	say := web.LanguageOf(x.Request)
	return &web.Form{
		Action: web.OnSite(x.Request, UnlockPath+"?"+askQuery),
		Hidden: map[string]string{askField: x.gate.pageKeys.SealText(keyring.LinkRequest, b)},
		Text:   say.Text("ask.text"), Button: say.Text("ask.button"),
	}
}

func (x *Exchange) serveLinkRequest() {
	g, w, r := x.gate, x.w, x.Request.Clone(x.Request.Context())
	r.Body = http.MaxBytesReader(w, r.Body, maxAskBody)
	record, _ := g.pageKeys.OpenText(keyring.LinkRequest, r.PostFormValue(askField))
	fields := wire.Open(record, askVersion)
	expires, guard, user := fields.Int(), string(fields.Bytes()), string(fields.Bytes())
	back := web.LoginLink(r, x.loginPageOf(cmp.Or(guard, DefaultGuard)))
	if fields.Close() != nil || time.Now().Unix() > expires {
		web.Message(r, "expired.title", "expired.text").WithLinks(r, back).Write(w, r, http.StatusBadRequest)
		return
	}

	err := g.opts.SendLink(r.Context(), LinkRequest{Site: g.site.Name, Guard: guard, User: user, IP: x.Client.IP, Language: web.LanguageOf(r)})
	switch refusal, refused := errors.AsType[*slowdoor.RefusedError](err); {
	case err == nil:
		web.Message(r, "ask.done.title", "ask.done.text", "ask.done.earlier").WithLinks(r, back).Write(w, r, http.StatusOK)
	case refused:
		web.SetRetryAfter(w, refusal.RetryAfter)
		web.Message(r, "limit.title", "ask.often").WithWait(r, refusal.RetryAfter).WithLinks(r, back).Write(w, r, http.StatusTooManyRequests)
	default:
		g.opts.Log.Warn("notice_dropped", "error", err)
		web.Message(r, "later.title", "ask.unavailable").WithLinks(r, back).Write(w, r, http.StatusServiceUnavailable)
	}
}
