package notice

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// Anyone can ask for a link to be sent to anyone. A quota would let a stranger use up the
// owner's links, so there is none. Instead a link is not sent while the last one is unused
// and has at least half of its life left. The owner then always has a good link or can get
// one, and a stranger can cause four mails a day for each of an account's names.
const (
	linkLife = 12 * time.Hour
	linkGap  = linkLife / 2

	sentVersion = 1
)

// links has the state of the links that users ask for. It is in the store, so it holds
// across replicas and restarts.
type links struct {
	queue  *queue
	asking *slowdoor.Limiter // by the client's address
	claims *slowdoor.Limiter // keeps two replicas from sending the same link

	sent *store.Side // the last token for each name, sealed
	ring *keyring.Ring
}

func newLinks(a *app.App) *links {
	const name = "notes.links"
	return &links{
		queue:  newQueue(a.Log.With("channel", "user mail", "topic", "link")),
		asking: newThrottle(a, "asked for", 10, time.Hour),
		claims: newThrottle(a, "with a link", 1, time.Minute),
		sent:   store.OpenSide(a.Store, store.SideOptions{Name: name, MaxKeys: maxThrottled}),
		ring:   keyring.New(a.Secrets.Signing, name),
	}
}

var errNoLinks = errors.New("a user has asked for a link, but the settings no longer allow for one")

// SendLink is a [gate.LinkSender]. It only queues the request, so that it takes as long
// for an invented name as for a real one.
func (n *Notifier) SendLink(ctx context.Context, asked gate.LinkRequest) error {
	guard, err := n.app.Current().Guard(asked.Site, asked.Guard)
	if err != nil || !guard.Site.MailsLinks {
		return errNoLinks
	}
	d, err := slowdoor.TakeAll(ctx, slowdoor.Charge{Limiter: n.links.asking, Key: ident.IPKey(asked.IP), Cost: 1})
	if err != nil {
		return err
	}
	if !d.Allowed {
		return &slowdoor.RefusedError{Reason: slowdoor.ReasonLimited, RetryAfter: d.RetryAfter}
	}
	m := &linkMail{LinkRequest: asked, n: n, guard: guard, at: n.app.Now()}
	if !n.links.queue.tryAdd(m.send) {
		return errQueueFull
	}
	return nil
}

// A linkMail is a request for a link, on its way.
type linkMail struct {
	gate.LinkRequest
	n     *Notifier
	guard *app.Guard
	at    time.Time

	claimed bool // an earlier try has had its turn, and failed
}

// send is a [delivery]. A link counts as sent only once the mail server has it, so a
// failure or a restart leaves the owner free to ask again.
func (m *linkMail) send(ctx context.Context) error {
	mail, links := m.guard.Site.Notices.Mail, m.n.links
	owner, err := m.findOwner(ctx)
	if errors.Is(err, gate.ErrAmbiguous) {
		return deliveryError{error: err, final: true}
	} else if err != nil || owner == nil {
		return err
	}

	// The address is part of the key, so that a new one gets a link at once. So is the name,
	// so that asking under one of an account's names has no effect on another.
	key := links.ring.Sign(keyring.SentLink, nil, fmt.Sprintf("%q %q %q", m.guard.Scope(), m.guard.Names.Account(owner.User), owner.Email))
	if due, err := m.isDue(ctx, key); err != nil {
		return err
	} else if !due {
		m.n.app.Log.Info("notice_throttled", "event", "unlock_link_sent", "user", ident.ClipName(owner.User))
		return nil
	}

	token, err := m.guard.UnlockTokenLasting(ctx, slowdoor.Login{User: owner.User}, linkLife)
	if err != nil {
		return err
	}
	say := m.Language
	values := append(mailValues(say, mail, owner.User, m.at, m.IP), "life", say.Wait(linkLife), "link", m.guard.Site.UnlockURL(m.Guard, token))
	if err := sendMail(mail, owner.Email, say.Text("mail.link.subject", values...), say.Text("mail.link.text", values...)+"\n")(ctx); err != nil {
		return err
	}
	err = links.remember(ctx, key, token)
	m.n.app.Log.Info("unlock_link_sent", append(m.guard.LogAttrs(), "user", ident.ClipName(owner.User), "ip", m.IP)...)
	if err != nil {
		return deliveryError{error: fmt.Errorf("remembering a link that has been sent: %w", err), final: true}
	}
	return nil
}

// findOwner takes the account that users_file or users_url knows by the typed name, or else the
// one that has been learned. Only failing both does it take one whose name looks alike.
func (m *linkMail) findOwner(ctx context.Context) (*config.Owner, error) {
	mail := m.guard.Site.Notices.Mail
	listed, err := m.n.findOwner(ctx, mail, m.guard, "", m.User)
	if err != nil && !errors.Is(err, gate.ErrAmbiguous) || listed != nil && isSure(mail, m.guard, listed, m.User) {
		return listed, err
	}
	own, alike, learnErr := learnedOwners(ctx, m.guard, slowdoor.Login{User: m.User})
	switch {
	case own != nil || learnErr != nil:
		return own, learnErr
	case listed != nil || err != nil || len(alike) == 0:
		return listed, err
	case slices.ContainsFunc(alike, func(o config.Owner) bool { return o.Email != alike[0].Email }):
		return nil, gate.ErrAmbiguous
	}
	return &alike[0], nil
}

// isDue reports whether the owner lacks a good link, and it falls to this mail to bring one.
func (m *linkMail) isDue(ctx context.Context, key [16]byte) (bool, error) {
	last, err := m.n.links.last(ctx, key)
	if err != nil {
		return false, err
	}
	if last != "" {
		err := m.guard.CheckUnlock(ctx, last, slowdoor.Login{})
		if _, blocked := errors.AsType[*slowdoor.RefusedError](err); blocked {
			return false, nil // the link is good, and another would be of no more use
		} else if !errors.Is(err, slowdoor.ErrNotFound) {
			return false, err
		}
	}
	if m.claimed {
		return true, nil
	}
	d, err := slowdoor.TakeAll(ctx, slowdoor.Charge{Limiter: m.n.links.claims, Key: ident.SecretKey(string(key[:]) + last), Cost: 1})
	m.claimed = err == nil && d.Allowed
	return m.claimed, err
}

// last returns the token that was sent within the gap, or "".
func (l *links) last(ctx context.Context, key [16]byte) (string, error) {
	var sealed string
	err := l.sent.Update(ctx, key, func(_ int64, old []byte) *store.Record {
		fields := wire.Open(old, sentVersion)
		sealed = string(fields.Bytes())
		return nil
	})
	token, _ := l.ring.OpenText(keyring.SentLink, sealed) // what does not open is none
	return string(token), err
}

func (l *links) remember(ctx context.Context, key [16]byte, token string) error {
	value := wire.AppendBytes([]byte{sentVersion}, l.ring.SealText(keyring.SentLink, []byte(token)))
	return l.sent.Update(ctx, key, func(now int64, _ []byte) *store.Record {
		return &store.Record{Value: value, Expires: now + linkGap.Milliseconds()}
	})
}
