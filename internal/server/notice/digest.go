package notice

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/slowdoor/slowdoor/history"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/report"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// Every replica watches the clock. The one that first notes a digest in the store sends it, so
// none is sent twice. One that was due while no replica ran is sent late.
// One that is still in the queue when its replica stops is lost.
const (
	// The note is this version, and the time at which the last digest was due.
	digestNoteVersion = 1

	// digestDelay lets the other replicas write the day's last events.
	digestDelay = 5 * time.Second
	// firstDigestWindow is how late the very first digest may be. Otherwise turning it on in
	// the afternoon would send that morning's.
	firstDigestWindow = time.Hour
	// A digest begins where the last one ended, but no further back than this.
	longestDigest = 7 * 24 * time.Hour

	digestRows = 5
)

type digests struct {
	app   *app.App
	rooms *chatRooms
	mails *queue
	notes *store.Side

	watcher sync.WaitGroup
	settled time.Time // the digest that was due then has been sent, here or elsewhere
}

// startDigests sends the digests that the settings ask for, until ctx ends.
func startDigests(ctx context.Context, a *app.App, rooms *chatRooms) *digests {
	d := &digests{
		app: a, rooms: rooms, mails: newQueue(a.Log.With("channel", "digest")),
		notes: store.OpenSide(a.Store, store.SideOptions{Name: "notes.digest", MaxKeys: 100}),
	}
	go d.mails.run(ctx)
	d.watcher.Go(func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				_ = d.sendIfDue(ctx) // the store reports its own outage, and the next tick tries again
			}
		}
	})
	return d
}

func (d *digests) sendIfDue(ctx context.Context) error {
	state := d.app.Current()
	settings := state.Config.Notices.Digest
	if settings == nil || state.Sites == nil || state.Config.History == history.Off {
		return nil
	}
	now := d.app.Now()
	due := settings.Latest(now.Add(-digestDelay))
	if due.Equal(d.settled) {
		return nil
	}

	// Servers of different apps may share the store.
	sum := sha256.Sum256([]byte(state.Top().Users))
	key := [16]byte(sum[:])
	var last time.Time
	if err := d.notes.Update(ctx, key, func(_ int64, old []byte) *store.Record { last = lastDigest(old, due); return nil }); err != nil {
		return err
	}
	since := last
	if last.IsZero() {
		since = settings.Latest(due.Add(-time.Minute))
	} else if due.Sub(last) > longestDigest {
		since = due.Add(-longestDigest)
	}
	if !since.Before(due) || last.IsZero() && now.Sub(due) > firstDigestWindow {
		d.settled = due
		return nil
	}

	told, err := report.Make(ctx, d.app.History(), history.Query{Since: since, Until: due, Limit: digestRows})
	if err != nil || told.Partial {
		return err
	}
	isOurs, err := d.claim(ctx, key, due)
	if err != nil {
		return err
	}
	if d.settled = due; isOurs {
		d.send(state.Config, told)
	}
	return nil
}

// lastDigest reads the note. It takes a damaged one for none, and leaves the sending to a
// newer version that has written one.
func lastDigest(note []byte, due time.Time) time.Time {
	if len(note) > 0 && note[0] > digestNoteVersion {
		return due
	}
	r := wire.Open(note, digestNoteVersion)
	// A time far ahead is from a clock that was wrong, and must not stop the digests until then.
	if at := time.UnixMilli(r.Int()); r.Close() == nil && at.Before(due.Add(48*time.Hour)) {
		return at
	}
	return time.Time{}
}

// claim reports whether this replica is the one to send a digest.
func (d *digests) claim(ctx context.Context, key [16]byte, due time.Time) (isOurs bool, err error) {
	err = d.notes.Update(ctx, key, func(now int64, old []byte) *store.Record {
		if isOurs = lastDigest(old, due).Before(due); !isOurs {
			return nil
		}
		return &store.Record{Value: binary.AppendVarint([]byte{digestNoteVersion}, due.UnixMilli()), Expires: now + history.DefaultKeep.Milliseconds(), Permanent: true}
	})
	if errors.Is(err, store.ErrUnsaved) { // the disk is full, but the note holds while the server runs
		err = nil
	}
	return isOurs, err
}

func (d *digests) send(cfg *config.Config, told *report.Report) {
	settings := cfg.Notices.Digest
	m := message{text: told.Text(settings.Zone), title: fmt.Sprintf("slowdoor: digest of %s: %s, %s",
		told.Until.In(settings.Zone).Format("2 Jan"), report.Count(told.Failures, "failure", "failures"), report.Count(told.Refusals, "refusal", "refusals"))}
	if settings.ByMail {
		d.mails.add(sendMail(cfg.Notices.Mail, cfg.Notices.Mail.Operator, m.title, m.text))
	}
	for _, chat := range settings.Chats {
		d.rooms.tell(chat, m)
	}
	d.app.Log.Info("digest_queued", "until", told.Until.Format(time.RFC3339))
}
