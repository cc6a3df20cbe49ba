// Package notice tells people and programs about locks, signals and new devices.
//
// Nothing here holds a request up: an event is only queued, and a full queue
// drops it. Each channel has a queue of its own, so a dead one delays no other.
package notice

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/ident"
)

// Settings say where notices go. The zero value sends none.
type Settings struct {
	Webhook *Webhook
	Mail    *Mail

	// UnlockURL returns a link for a guard's user, or "" if there can be none.
	UnlockURL func(ctx context.Context, guard string, login slowdoor.Login) string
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
func concernsUser(e *slowdoor.Event) bool {
	return e.User != "" && (e.Kind == slowdoor.EventLoginSucceeded || e.By == slowdoor.ByUser || e.By == slowdoor.ByUserIP)
}

// A Notifier sends one server's notices.
type Notifier struct {
	settings atomic.Pointer[Settings]
	log      *slog.Logger

	// The throttles are in the store, so they hold across replicas and restarts.
	hooks, operator, userHourly, userDaily *slowdoor.Limiter

	channels []channel
	stop     context.CancelFunc
}

// A channel prepares one kind of notice, in a queue for each topic.
type channel struct {
	wants   func(*Settings, *slowdoor.Event) bool
	prepare func(context.Context, *Settings, *slowdoor.Event) ([]delivery, error)
	queues  map[topic]*queue
}

// New returns a notifier with no settings yet.
func New(store *slowdoor.Store, log *slog.Logger) *Notifier {
	throttle := func(name string, count int, per time.Duration) *slowdoor.Limiter {
		l, err := slowdoor.NewLimiter(slowdoor.LimitConfig{Name: "notices " + name, Store: store, Rate: slowdoor.Rate{Count: count, Per: per}, MaxKeys: 100_000})
		if err != nil {
			panic(err) // the settings are constants
		}
		return l
	}
	n := &Notifier{
		log: log, hooks: throttle("by webhook", 600, time.Minute), operator: throttle("to the operator", 10, time.Hour),
		userHourly: throttle("to a user hourly", 1, time.Hour), userDaily: throttle("to a user daily", 4, 24*time.Hour),
	}
	n.settings.Store(&Settings{})
	ctx, stop := context.WithCancel(context.Background())
	n.stop = stop
	for name, c := range map[string]channel{
		"webhook":       {wants: wantsWebhook, prepare: n.prepareWebhook},
		"operator mail": {wants: wantsOperatorMail, prepare: n.prepareOperatorMail},
		"user mail":     {wants: wantsUserMail, prepare: n.prepareUserMail},
	} {
		c.queues = map[topic]*queue{}
		for _, t := range topics {
			q := newQueue(log.With("channel", name, "topic", string(t)))
			go q.run(ctx)
			c.queues[t] = q
		}
		n.channels = append(n.channels, c)
	}
	return n
}

// Use replaces the settings. Notices already queued keep the old ones.
func (n *Notifier) Use(s Settings) { n.settings.Store(&s) }

// Observe queues the notices that an event calls for.
func (n *Notifier) Observe(e slowdoor.Event) {
	if t := topicOf(&e); t != "" {
		n.enqueue(t, e) // apart, so that no other event is copied to the heap
	}
}

func (n *Notifier) enqueue(t topic, e slowdoor.Event) {
	s := n.settings.Load()
	for _, c := range n.channels {
		if !c.wants(s, &e) {
			continue
		}
		q := c.queues[t]
		q.add(func(ctx context.Context) error {
			deliveries, err := c.prepare(ctx, s, &e)
			for _, d := range deliveries {
				q.add(d)
			}
			return err
		})
	}
}

// Close gives the queues until ctx ends, and drops what is left. It does not
// wait for a delivery that hangs.
func (n *Notifier) Close(ctx context.Context) {
	for _, c := range n.channels {
		for _, q := range c.queues {
			q.drain(ctx)
		}
	}
	n.stop()
}

// passes takes a notice from some throttles, and logs it if it is over one.
func (n *Notifier) passes(ctx context.Context, e *slowdoor.Event, recipient string, throttles ...*slowdoor.Limiter) (bool, error) {
	var charges []slowdoor.Charge
	for _, l := range throttles {
		charges = append(charges, slowdoor.Charge{Limiter: l, Key: ident.SecretKey(string(topicOf(e)) + " " + recipient), Cost: 1})
	}
	d, err := slowdoor.TakeAll(ctx, charges...)
	if err == nil && !d.Allowed {
		n.log.Info("notice_throttled", "event", string(e.Kind), "user", e.User)
	}
	return d.Allowed, err
}
