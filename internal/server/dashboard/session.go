package dashboard

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"time"

	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/store"
)

const (
	sessionLife  = 12 * time.Hour
	maxSignedOut = 10_000
)

// sessions issues and checks session cookies. A cookie holds an expiry time and a random
// id, sealed with the secret and the admin token. So any replica can check it, even in a
// store outage, and changing the token ends all sessions. The store lists only the
// sessions that have been signed out.
type sessions struct {
	ring      *keyring.Ring
	signedOut *store.Side
	idKeys    *keyring.Ring // hashes an id into a key of signedOut
	now       func() time.Time
}

func newSessions(a *app.App) *sessions {
	const name = "notes.dashboard"
	return &sessions{
		ring:      keyring.New(a.Secrets.Signing, "dashboard."+a.Secrets.AdminToken),
		signedOut: store.OpenSide(a.Store, store.SideOptions{Name: name, MaxKeys: maxSignedOut, LocalInOutage: true}),
		// These keys do not depend on the secret, or rotating it would undo the sign-outs. A fixed
		// key is safe, since an id is of no use outside a sealed cookie.
		idKeys: keyring.New([]string{"signed out"}, name),
		now:    a.Now,
	}
}

func (s *sessions) start() (cookie string) {
	session := binary.BigEndian.AppendUint64(nil, uint64(s.now().Add(sessionLife).Unix()))
	return s.ring.SealText(keyring.Session, append(session, rand.Text()...))
}

// open returns the key of a session that has not expired.
func (s *sessions) open(cookie string) (key keyring.MAC, ok bool) {
	session, ok := s.ring.OpenText(keyring.Session, cookie)
	if !ok || s.now().Unix() >= int64(binary.BigEndian.Uint64(session)) {
		return key, false
	}
	return s.idKeys.Sign(keyring.Note, nil, string(session[8:])), true
}

func (s *sessions) isValid(ctx context.Context, cookie string) bool {
	key, ok := s.open(cookie)
	if !ok {
		return false
	}
	err := s.signedOut.Update(ctx, key, func(_ int64, record []byte) *store.Record {
		ok = record == nil
		return nil
	})
	return ok && err == nil
}

func (s *sessions) end(ctx context.Context, cookie string) error {
	key, _ := s.open(cookie) // it has been found valid
	return s.signedOut.Update(ctx, key, func(now int64, _ []byte) *store.Record {
		return &store.Record{Value: []byte{1}, Expires: now + sessionLife.Milliseconds()}
	})
}
