package gate

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"net"
	"net/http/httptrace"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/logs"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// A webmail app checks a password by logging in to Dovecot, which then asks slowdoor about
// the same guess, as if it came from the webmail's host. That would count it twice, and lock
// the host for all its users. Exempting the host would let any program on it guess freely.
// So the gate announces each login that it has admitted, and while that is with the app,
// one login under its name from the app's host passes Dovecot's endpoint uncounted.

// Webmail says from where a site's app logs in to Dovecot.
type Webmail struct {
	// From is empty for the address at which the proxy reaches the app.
	From []netip.Prefix
	// ThisMachine is what stands for that address if it is loopback or a socket.
	ThisMachine []netip.Prefix
}

func (w *Webmail) networks(app net.Addr) []netip.Prefix {
	tcp, isTCP := app.(*net.TCPAddr)
	switch {
	case len(w.From) > 0:
		return w.From
	case !isTCP || tcp.IP.IsLoopback():
		return w.ThisMachine
	}
	ip := ident.PlainIP(tcp.AddrPort().Addr())
	return []netip.Prefix{netip.PrefixFrom(ip, ip.BitLen())}
}

// WebmailLogins are the announced logins of all sites. They are side state, since Dovecot
// may ask another replica.
type WebmailLogins struct {
	side *store.Side
	ring *keyring.Ring
}

// OpenWebmailLogins returns those in a store.
func OpenWebmailLogins(s *slowdoor.Store, secrets []string, maxKeys int) *WebmailLogins {
	const name = "notes.webmail"
	return &WebmailLogins{store.OpenSide(s, store.SideOptions{Name: name, MaxKeys: maxKeys, LocalInOutage: true}), keyring.New(secrets, name)}
}

// An announcement is one login that is with the app.
type announcement struct {
	id   uint64
	from []netip.Prefix
}

const (
	announcementsVersion = 1
	mostAnnouncements    = 64 // under one name; more than any lane has in flight
	announcementLife     = time.Minute
)

// change replaces the announcements under a name. The app may add a domain to the name,
// or change its case, so the key leaves those out.
func (w *WebmailLogins) change(ctx context.Context, user string, change func([]announcement) []announcement) error {
	local, _, _ := strings.Cut(ident.ClipName(user), "@")
	return w.side.Update(ctx, w.ring.Sign(keyring.Note, nil, ident.Fold(local)), func(now int64, record []byte) *store.Record {
		old := decodeAnnouncements(record)
		count := len(old)
		switch list := change(old); len(list) {
		case count:
			return nil
		case 0:
			return &store.Record{}
		default:
			return &store.Record{Value: encodeAnnouncements(list[max(0, len(list)-mostAnnouncements):]), Expires: now + announcementLife.Milliseconds()}
		}
	})
}

func encodeAnnouncements(list []announcement) []byte {
	b := []byte{announcementsVersion}
	for _, a := range list {
		b = binary.AppendUvarint(binary.BigEndian.AppendUint64(b, a.id), uint64(len(a.from)))
		for _, network := range a.from {
			b = wire.AppendBytes(b, network.String())
		}
	}
	return b
}

func decodeAnnouncements(record []byte) (list []announcement) {
	for r := wire.Open(record, announcementsVersion); r.More(); {
		a := announcement{id: r.Uint64()}
		for n := r.Uint(); n > 0 && r.More(); n-- {
			network, _ := netip.ParsePrefix(string(r.Bytes())) // a damaged one contains nothing
			a.from = append(a.from, network)
		}
		list = append(list, a)
	}
	return list
}

// Take reports whether a login at Dovecot is one that a gate has announced, and so has
// counted already. Each announcement is good for one.
func (w *WebmailLogins) Take(ctx context.Context, user string, ip netip.Addr) (announced bool, err error) {
	err = w.change(ctx, user, func(list []announcement) []announcement {
		i := slices.IndexFunc(list, func(a announcement) bool {
			return slices.ContainsFunc(a.from, func(network netip.Prefix) bool { return network.Contains(ip) })
		})
		if announced = i >= 0; announced {
			return slices.Delete(list, i, i+1)
		}
		return list
	})
	return announced && err == nil, err
}

// announcingToDovecot returns a context for the login's request that announces it as soon
// as the app's address is known, which is before the app has any of it.
func (l *forwardedLogin) announcingToDovecot(ctx context.Context) context.Context {
	g := l.x.gate
	if g.site.Webmail == nil || !l.Fields.NamesUser() {
		return ctx
	}
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		own := announcement{rand.Uint64() | 1, g.site.Webmail.networks(info.Conn.RemoteAddr())}
		if l.announced.CompareAndSwap(0, own.id) {
			logs.GuardError(g.opts.Log, g.opts.WebmailLogins.change(l.ctx, l.login.User, func(list []announcement) []announcement { return append(list, own) }))
		}
	}})
}

// withdrawFromDovecot ends the announcement, in case the app has not asked Dovecot.
func (l *forwardedLogin) withdrawFromDovecot() {
	if id, g := l.announced.Swap(0), l.x.gate; id != 0 {
		logs.GuardError(g.opts.Log, g.opts.WebmailLogins.change(l.ctx, l.login.User, func(list []announcement) []announcement {
			return slices.DeleteFunc(list, func(a announcement) bool { return a.id == id })
		}))
	}
}
