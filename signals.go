package slowdoor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor/internal/detect"
	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/store"
)

// Signals configures the detection of attacks that stay under every limit. Each
// is one event when it starts, and an [EventSignalEnded] when it is over, among
// all the replicas on a store. The zero value only reports them.
type Signals struct {
	// Challenge lists the signals, such as [EventStuffingDetected], during which the
	// untrusted clients that they are about must solve [Config.Challenger].
	Challenge []EventKind

	// Manual leaves the calling of [Guard.Detect] to you, for a store on a clock
	// of your own. Otherwise the guard does that once a second.
	Manual bool
}

// signalKinds is in the order of detect's kinds.
var signalKinds = []EventKind{EventSprayDetected, EventAccountAttacked, EventStuffingDetected, EventSuspiciousSuccess}

// maxTallies bounds what detection keeps in an embedded store.
const maxTallies = 50_000

func (c *Config) validateSignals() *ConfigError {
	switch s := c.Signals; {
	case s == nil:
	case slices.ContainsFunc(s.Challenge, func(k EventKind) bool { return !slices.Contains(signalKinds, k) }):
		return &ConfigError{"signals", "names something that is not a signal", fmt.Sprint("use any of ", signalKinds)}
	case len(s.Challenge) > 0 && c.Challenger == nil:
		return &ConfigError{"signals", "asks for a challenge, and there is none", "set challenge, such as {provider: pow}"}
	}
	return nil
}

// detection is the part of detecting signals that outlives an Update.
type detection struct {
	detector *detect.Detector // nil until signals are first turned on; only configure uses it

	scheduled atomic.Bool // a timer is going to call Detect
	stopped   atomic.Bool
	merging   sync.Mutex // the detector's merges must not overlap
}

// signalSettings is [Signals] in the form that decisions use.
type signalSettings struct {
	detector   *detect.Detector // nil while signals are off
	automatic  bool
	challenges [detect.KindCount]bool
}

// configure returns the settings for a config, always with the same detector.
func (det *detection) configure(cfg *Config) signalSettings {
	if cfg.Signals == nil || cfg.Disabled {
		return signalSettings{}
	}
	if det.detector == nil {
		det.detector = detect.New(store.Of(cfg.Store).Space("signals."+cfg.scope(), store.Bounds{MaxKeys: maxTallies}))
	}
	s := signalSettings{detector: det.detector, automatic: !cfg.Signals.Manual}
	for _, kind := range cfg.Signals.Challenge {
		s.challenges[slices.Index(signalKinds, kind)] = true
	}
	return s
}

// scheduleDetection has Detect called in a second. An idle guard has no timer.
func (guard *Guard) scheduleDetection() {
	det := &guard.detection
	if det.scheduled.Load() || det.stopped.Load() || !guard.live.Load().signals.automatic || det.scheduled.Swap(true) {
		return
	}
	time.AfterFunc(time.Second, func() {
		if det.scheduled.Swap(false) && !det.stopped.Load() && guard.live.Load().signals.automatic {
			// The store reports its own outage, and signals stay as they are in one.
			_ = guard.Detect(context.Background())
		}
	})
}

// stopDetection shares what the timer was about to, and sets no further timer.
func (guard *Guard) stopDetection() {
	det := &guard.detection
	det.merging.Lock() // lets a merge that is under way finish
	wasScheduled := !det.stopped.Swap(true) && det.scheduled.Swap(false)
	det.merging.Unlock()
	if wasScheduled {
		_ = guard.Detect(context.Background()) // as above
	}
}

// Detect shares what the guard has seen through the store, and sends the events
// of signals that have started or ended. Only [Signals.Manual] needs it.
func (guard *Guard) Detect(ctx context.Context) error {
	g := guard.live.Load()
	if g.signals.detector == nil {
		return nil
	}
	guard.detection.merging.Lock()
	report, err := g.signals.detector.Merge(ctx)
	guard.detection.merging.Unlock()

	for _, s := range report.Started {
		guard.emit(ctx, g.signalEvent(signalKinds[s.Kind], s, report.Now))
	}
	for _, s := range report.Ended {
		guard.emit(ctx, g.signalEvent(EventSignalEnded, s, report.Now))
	}
	if report.Pending {
		guard.scheduleDetection()
	}
	return publicError(err)
}

// ActiveSignals returns an event for each signal that any replica has started
// and that is not over, oldest first. Each has its latest evidence, and in Wait
// how long it lasts if no more comes. In an outage it returns [ErrUnavailable].
func (guard *Guard) ActiveSignals(ctx context.Context) ([]Event, error) {
	g := guard.live.Load()
	if g.signals.detector == nil {
		return nil, nil
	}
	active, now, err := g.signals.detector.Active(ctx)
	if err != nil {
		return nil, publicError(err)
	}
	events := make([]Event, len(active))
	for i, s := range active {
		events[i] = g.signalEvent(signalKinds[s.Kind], s, now)
		events[i].Guard, events[i].Users, events[i].Wait = g.cfg.Name, g.cfg.Users, wholeSeconds(s.Until-now)
	}
	return events, nil
}

func (g *engine) signalEvent(kind EventKind, s detect.Signal, now int64) Event {
	e := Event{Kind: kind, Time: time.UnixMilli(now), Signal: signalKinds[s.Kind], User: s.User, Count: s.Count, Evidence: s.Evidence}
	switch id := s.Subject.ID; s.Subject.Scope {
	case detect.Address:
		e.IP = netip.AddrFrom16(id).Unmap()
	case detect.Subnet:
		e.Source = g.subnetMask.Format(id)
	case detect.Device:
		e.Source = fmt.Sprintf("device %x", id[:4])
	case detect.Everyone, detect.Secret, detect.Name:
	}
	return e
}

func (g *engine) hashForDetection(c *client, login *Login) {
	if login.Secret != "" {
		mac := g.ring.Sign(keyring.Spray, nil, login.Secret)
		copy(c.secretHash[:4], mac[:]) // 32 bits, like a fingerprint: too few to identify a password
	}
	if newest, _, _ := strings.Cut(login.Device, "."); newest != "" {
		sum := sha256.Sum256([]byte(newest))
		c.deviceHash = [16]byte(sum[:])
	}
}

func (d *decision) forDetector() detect.Attempt {
	a := detect.Attempt{Name: d.folded, User: d.shownLabel(d.foldedLabel), Device: d.deviceHash, Secret: d.secretHash, Trusted: d.lane&inTrusted != 0}
	a.AllowListed = d.allowListed
	if d.ip.IsValid() && !d.allowListed {
		a.Address, a.Subnet = d.parts[countedAddress], d.parts[subnetAddress]
	}
	return a
}

// observe shows the detector an event about the decision's client.
func (d *decision) observe(e *Event) {
	var outcome detect.Outcome
	switch isRefusal := e.Kind == EventLoginRefused; {
	case isRefusal && e.Reason == ReasonChallenge && e.Rule == "":
		outcome = detect.Challenged
	case isRefusal && e.Reason != ReasonBusy && e.Rule != "" && e.Rule != RuleRepeat:
		outcome = detect.Refused
	case e.Kind == EventLoginSucceeded, e.Kind == EventLoginPending, e.Kind == EventLoginHeld:
		outcome = detect.Succeeded
	case e.Kind == EventTrusted:
		outcome = detect.Proved
	case e.Kind == EventLoginFailed && !e.Repeat:
		outcome = detect.Failed
	default:
		return
	}
	d.observeOutcome(outcome)
}

func (d *decision) observeOutcome(outcome detect.Outcome) {
	d.g.signals.detector.Observe(new(d.forDetector()), outcome, d.now)
	d.g.scheduleDetection()
}

// isSuspected reports whether a signal calls for a challenge to the client.
func (d *decision) isSuspected(login *Login) bool {
	s := &d.g.signals
	if s.detector == nil || d.allowListed {
		return false
	}
	return login.ChallengeWaves && s.detector.InWave() || s.detector.Concerns(new(d.forDetector()), &s.challenges)
}
