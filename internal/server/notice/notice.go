// Package notice tells people and programs about locks, signals and new devices.
//
// Nothing here holds a request up: an event is only queued, and a full queue
// drops it. Each channel has a queue of its own, so a dead one delays no other.
package notice

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/outside"
)

// A notice is an event, with the guard and the settings as they were when it happened.
type notice struct {
	slowdoor.Event
	config.Notices
	guard *app.Guard
	topic topic
}

// siteName returns the event's site, or else the users that several sites share.
func (e *notice) siteName() string { return cmp.Or(e.Site, e.Users) }

// unlockURL returns a link for a user. It is empty without a public_url, for a
// guard with no devices, and during an outage.
func (e *notice) unlockURL(ctx context.Context, user string) string {
	link, _ := e.guard.NoticeLink(ctx, slowdoor.Login{Realm: e.Realm, User: user})
	return link.URL
}

// A topic is what a notice is about. Each has its own queue and throttles, so a
// flood of locks cannot push out the signal that explains it.
type topic string

const (
	lock      topic = "lock"
	signal    topic = "signal"
	newDevice topic = "new_device"
)

var topics = []topic{lock, signal, newDevice}

func topicOf(e *slowdoor.Event) topic {
	switch {
	case e.Kind == slowdoor.EventLocked && !e.DryRun && e.Rule != slowdoor.RuleRepeat:
		return lock
	case e.Signal != "":
		return signal
	case e.Kind == slowdoor.EventLoginSucceeded && e.Count > 0:
		return newDevice
	}
	return ""
}

// concernsUser reports whether an event is about one account, and not an
// address that happened to try it last.
func (e *notice) concernsUser() bool {
	return e.User != "" && (e.Kind == slowdoor.EventLoginSucceeded || e.By == slowdoor.ByUser || e.By == slowdoor.ByUserIP)
}

// A Notifier sends one server's notices.
type Notifier struct {
	app *app.App

	webhookCalls, ownerLookups *outside.Service
	goneWebhook                atomic.Pointer[config.Webhook] // it answered 410 Gone, and gets nothing more until a reload

	// The throttles are in the store, so they hold across replicas and restarts.
	hooks, operator, chat, userHourly, userDaily *slowdoor.Limiter

	channels []channel
	rooms    chatRooms
	links    *links
	digests  *digests
	stop     context.CancelFunc
}

// A channel prepares one kind of notice, in a queue for each topic.
type channel struct {
	wants   func(*notice) bool
	prepare func(context.Context, *notice) ([]delivery, error)
	queues  map[topic]*queue
}

// maxThrottled is how many recipients or clients each throttle remembers.
const maxThrottled = 100_000

func newThrottle(a *app.App, name string, count int, per time.Duration) *slowdoor.Limiter {
	l, err := slowdoor.NewLimiter(slowdoor.LimitConfig{
		Name: "notices " + name, Store: a.Store, Rate: slowdoor.Rate{Count: count, Per: per}, MaxKeys: maxThrottled,
		OnEvent: func(slowdoor.Event) {}, // the default would write past the server's own log
	})
	if err != nil {
		panic(err) // the settings are constants
	}
	return l
}

// New returns a notifier. Have the app call its Observe.
func New(a *app.App) *Notifier {
	n := &Notifier{
		app: a, webhookCalls: outside.New(sendTimeout), ownerLookups: outside.New(5 * time.Second),
		hooks: newThrottle(a, "by webhook", 600, time.Minute), operator: newThrottle(a, "to the operator", 10, time.Hour),
		userHourly: newThrottle(a, "to a user hourly", 1, time.Hour), userDaily: newThrottle(a, "to a user daily", 4, 24*time.Hour),
		chat: newThrottle(a, "to chats", 10, time.Hour),
	}
	ctx, stop := context.WithCancel(context.Background())
	n.stop, n.links = stop, newLinks(a)
	go n.links.queue.run(ctx)
	chatCalls := outside.New(sendTimeout)
	n.rooms = chatRooms{byName: map[string]*chatRoom{}, open: func(name string) *chatRoom {
		room := &chatRoom{queue: newQueue(a.Log.With("channel", name)), call: chatCalls.Do}
		go room.queue.run(ctx)
		return room
	}}
	n.digests = startDigests(ctx, a, &n.rooms)
	for name, c := range map[string]channel{
		"webhook":       {wants: n.wantsWebhook, prepare: n.prepareWebhook},
		"operator mail": {wants: wantsOperatorMail, prepare: n.prepareOperatorMail},
		"chat":          {wants: wantsChat, prepare: n.prepareChat},
		"user mail":     {wants: wantsUserMail, prepare: n.prepareUserMail},
	} {
		c.queues = map[topic]*queue{}
		for _, t := range topics {
			q := newQueue(a.Log.With("channel", name, "topic", string(t)))
			go q.run(ctx)
			c.queues[t] = q
		}
		n.channels = append(n.channels, c)
	}
	return n
}

// Observe queues the notices that an event calls for. A guard in a dry run sends
// only its signals.
func (n *Notifier) Observe(e slowdoor.Event) {
	t := topicOf(&e)
	if t == "" {
		return
	}
	if guard := n.app.Current().GuardOf(&e); guard != nil && (t == signal || !guard.Settings.DryRun) {
		// The queue must not keep the request in memory.
		n.enqueue(&notice{e.WithContext(context.Background()), guard.Site.Notices, guard, t})
	}
}

func (n *Notifier) enqueue(what *notice) {
	for _, c := range n.channels {
		if !c.wants(what) {
			continue
		}
		q := c.queues[what.topic]
		q.add(func(ctx context.Context) error {
			deliveries, err := c.prepare(ctx, what)
			for _, d := range deliveries {
				q.add(d)
			}
			return err
		})
	}
}

// Close lets the queues deliver until ctx ends, and drops what is left. It does not wait
// for a delivery that hangs.
func (n *Notifier) Close(ctx context.Context) {
	for _, c := range n.channels {
		for _, q := range c.queues {
			q.drain(ctx)
		}
	}
	n.links.queue.drain(ctx)
	n.digests.mails.drain(ctx)
	n.rooms.drain(ctx)
	n.stop()
	n.digests.watcher.Wait()
}

// withinThrottles charges one notice to each throttle, and reports whether all of them
// allow it. If they do not, it logs the notice as throttled.
func (n *Notifier) withinThrottles(ctx context.Context, e *notice, recipient string, throttles ...*slowdoor.Limiter) (bool, error) {
	var charges []slowdoor.Charge
	for _, l := range throttles {
		charges = append(charges, slowdoor.Charge{Limiter: l, Key: ident.SecretKey(string(e.topic) + " " + recipient), Cost: 1})
	}
	d, err := slowdoor.TakeAll(ctx, charges...)
	if err == nil && !d.Allowed {
		n.app.Log.Info("notice_throttled", "event", string(e.Kind), "user", e.User)
	}
	return d.Allowed, err
}
