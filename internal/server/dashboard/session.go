package dashboard

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"time"

	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/server/notes"
)

const (
	sessionLife  = 12 * time.Hour
	maxSignedOut = 10_000
)

// A session is its end and a random id, sealed under the secret and the admin
// token. So any replica can read it, even in an outage, and a new token voids
// it. The store holds only those that have been signed out.
type sessions struct {
	ring      *keyring.Ring
	signedOut *notes.Book
	now       func() time.Time
}

func newSessions(opts Options) *sessions {
	return &sessions{
		ring: keyring.New(opts.Secrets.Signing, "dashboard."+opts.Secrets.AdminToken),
		// Not under the secret, whose rotation would hide them. An id is no use without its seal.
		signedOut: notes.Open(opts.Store, "dashboard", []string{"signed out"}, maxSignedOut),
		now:       opts.Now,
	}
}

func (s *sessions) start() (cookie string) {
	session := binary.BigEndian.AppendUint64(nil, uint64(s.now().Add(sessionLife).Unix()))
	return base64.RawURLEncoding.EncodeToString(s.ring.Seal(keyring.Session, append(session, rand.Text()...)))
}

// open returns the id of a session that has not expired.
func (s *sessions) open(cookie string) (id string, ok bool) {
	sealed, err := base64.RawURLEncoding.DecodeString(cookie)
	session, ok := s.ring.Open(keyring.Session, sealed)
	if err != nil || !ok || s.now().Unix() >= int64(binary.BigEndian.Uint64(session)) {
		return "", false
	}
	return string(session[8:]), true
}

func (s *sessions) isValid(ctx context.Context, cookie string) bool {
	id, ok := s.open(cookie)
	if !ok {
		return false
	}
	err := s.signedOut.Update(ctx, id, func(note []byte) *notes.Note {
		ok = note == nil
		return nil
	})
	return ok && err == nil
}

func (s *sessions) end(ctx context.Context, cookie string) error {
	id, _ := s.open(cookie) // it has been found valid
	return s.signedOut.Update(ctx, id, func([]byte) *notes.Note { return &notes.Note{Value: []byte{1}, Life: sessionLife} })
}
