package slowdoor_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/challenge"
	"github.com/slowdoor/slowdoor/internal/testkit/faulty"
)

// inWave reports whether the last thing said about stuffing is that it has started.
func (s *site) inWave() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, signal := range slices.Backward(s.signals) {
		if signal == "stuffing_detected[]" || signal == "signal_ended[]" {
			return signal == "stuffing_detected[]"
		}
	}
	return false
}

// A crowd is a site's honest users. Each logs in three times a day, one time in five
// from a new address, and a quarter of those on a new device too. One try in five is
// mistyped. One stranger in twenty gives up, at a wrong password or at a challenge.
type crowd struct {
	*site
	t       *testing.T
	random  *rand.Rand
	devices []string
	due     float64 // logins that are to be made
	office  bool    // all of them are at one address

	// finish follows a right password. The default is a success.
	finish func(*slowdoor.Attempt, slowdoor.Login) (device string)
}

func newCrowd(t *testing.T, people, replicas int) *crowd {
	return &crowd{site: newSite(t, replicas, slowdoor.EventStuffingDetected), t: t, random: rand.New(rand.NewPCG(1, 2)), devices: make([]string, people)}
}

// live makes the logins of a span of time, and moves the clock.
func (c *crowd) live(span time.Duration) {
	for c.due += 3 * float64(len(c.devices)) * span.Hours() / 24; c.due >= 1; c.due-- {
		c.logIn(c.random.IntN(len(c.devices)))
	}
	c.pass(span)
}

func (c *crowd) logIn(person int) {
	ctx, login := context.Background(), slowdoor.Login{User: name(person), IP: bot(1<<20 + person), Device: c.devices[person]}
	switch n := c.random.IntN(20); {
	case c.office:
		login.IP = home
	case n == 0:
		login.Device = ""
		fallthrough
	case n < 4:
		login.IP = bot(2<<20 + c.random.IntN(1<<20))
	}
	givesUp := login.Device == "" && c.random.IntN(20) == 0
	for {
		login.Secret = fmt.Sprint(c.random.Int())
		attempt, err := c.guard().Begin(ctx, login)
		switch offer := refusal(err).Challenge; {
		case offer != nil && !givesUp:
			login.ChallengePass = must(challenge.Solve(ctx, *offer))
		case err != nil:
			return
		case givesUp:
			must(attempt.Fail(ctx))
			return
		case c.random.IntN(5) == 0:
			must(attempt.Fail(ctx))
		case c.finish != nil:
			c.devices[person] = c.finish(attempt, login)
			return
		default:
			c.devices[person] = must(attempt.Succeed(ctx)).Device
			return
		}
	}
}

func TestAWaveStartsSoonLastsAndEnds(t *testing.T) {
	for gap, length := range map[time.Duration]time.Duration{5 * time.Second: 12 * time.Hour, 30 * time.Second: 24 * time.Hour, 2 * time.Minute: 120 * time.Hour} {
		t.Run(gap.String(), func(t *testing.T) {
			t.Parallel()
			c := newCrowd(t, 200, 2)
			for range 24 {
				c.live(time.Hour)
			}
			checked := 0
			for i := range int(length / gap) {
				if _, reason := c.try(slowdoor.Login{User: "victim" + name(i), IP: bot(i)}); reason == "" {
					checked++
				}
				c.live(gap)
			}
			if t.Logf("%d guesses were checked", checked); checked > 200 || !slices.Equal(c.signals, []string{"stuffing_detected[]"}) {
				t.Errorf("%d guesses were checked, and the signals are %v", checked, c.signals)
			}
			var after time.Duration
			for ; c.inWave() && after < 4*time.Hour; after += time.Minute {
				c.live(time.Minute)
			}
			if t.Logf("it ended %v after the attack", after); after > 3*time.Hour {
				t.Errorf("the wave ended %v after the attack", after)
			}
		})
	}
}

func TestHonestUsersRaiseNoWave(t *testing.T) {
	ctx := t.Context()
	secondFactor := func(c *crowd, settle func(*slowdoor.Attempt, context.Context) (slowdoor.Result, error)) {
		c.finish = func(a *slowdoor.Attempt, login slowdoor.Login) string {
			must(settle(a, ctx))
			return must(c.guard().Trust(ctx, login)).Device
		}
	}
	for title, test := range map[string]struct {
		people, days int
		prepare      func(*crowd)
	}{
		"a small site":      {200, 30, func(*crowd) {}},
		"a large site":      {20_000, 1, func(*crowd) {}},
		"an office":         {300, 2, func(c *crowd) { c.office = true }},
		"pending and trust": {1000, 2, func(c *crowd) { secondFactor(c, (*slowdoor.Attempt).Pending) }},
		"cancel and trust":  {1000, 2, func(c *crowd) { secondFactor(c, (*slowdoor.Attempt).Cancel) }},
	} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			if testing.Short() && test.people > 1000 {
				t.Skip("it takes some seconds")
			}
			c := newCrowd(t, test.people, 1)
			test.prepare(c)
			for person := range min(test.people, 1000) { // the first morning
				c.logIn(person)
				c.pass(8 * time.Second)
			}
			for range test.days * 24 * 12 {
				c.live(5 * time.Minute)
			}
			if len(c.signals) > 0 {
				t.Errorf("the signals are %v", c.signals)
			}
		})
	}
}

// startWave makes as many failures as the debt can hold.
func (s *site) startWave() {
	for i := range 120 {
		must(s.guard().Record(context.Background(), slowdoor.Login{User: "victim" + name(i), IP: bot(i)}))
	}
	s.pass(time.Second)
	s.pass(time.Second)
}

func TestAFastAttackMeetsAWaveBeforeAnyMerge(t *testing.T) {
	s, checked := newSite(t, 1, slowdoor.EventStuffingDetected), 0
	for i := range 1000 {
		if _, reason := s.try(slowdoor.Login{User: name(i), IP: bot(i)}); reason == "" {
			checked++
		}
	}
	if checked != 100 {
		t.Errorf("%d guesses were checked", checked)
	}
}

func TestAnAccountOfTheirOwnEndsNoWave(t *testing.T) {
	s, ctx := newSite(t, 1, slowdoor.EventStuffingDetected), t.Context()
	s.startWave()
	solved := func(user string, ip netip.Addr) *slowdoor.Attempt {
		login := slowdoor.Login{User: user, IP: ip}
		_, err := s.guard().Begin(ctx, login)
		login.ChallengePass = must(challenge.Solve(ctx, *refusal(err).Challenge))
		return must(s.guard().Begin(ctx, login))
	}
	// Typos and challenges pile up while the debt is at its most, and are then taken back.
	for round := range 3 {
		for i := range 27 {
			attempt := solved(name(i/3), bot(1000*round+1000+i))
			must([]func(context.Context) (slowdoor.Result, error){attempt.Fail, attempt.Cancel, attempt.Cancel}[round](ctx))
		}
		s.pass(time.Second)
	}
	for i := range 27 {
		must(solved(name(i/3), bot(1000+i)).Succeed(ctx))
	}
	if s.pass(time.Second); !s.inWave() {
		t.Errorf("the signals are %v", s.signals)
	}
}

func TestAProgramThatKeepsRetryingKeepsNoWaveGoing(t *testing.T) {
	s := newSite(t, 1, slowdoor.EventStuffingDetected)
	s.startWave()
	for range 3 * 60 {
		s.try(slowdoor.Login{User: "cron", IP: home, Secret: "right"})
		s.pass(time.Minute)
	}
	if s.inWave() {
		t.Error("the wave goes on")
	}
}

func TestOnlyLoginsThatAskAreChallengedInAWave(t *testing.T) {
	ctx, pow := t.Context(), challenge.ProofOfWork{Difficulty: 1}
	g := newGuard(t, slowdoor.Config{Signals: &slowdoor.Signals{Manual: true}})
	known := slowdoor.Login{User: "mara", IP: home, Challenger: pow, ChallengeWaves: true}
	must(g.Trust(ctx, known))
	for i := range 101 {
		must(g.Record(ctx, slowdoor.Login{User: name(i), IP: bot(i)}))
	}
	stranger := known
	stranger.IP = bot(200)
	for want, login := range map[slowdoor.Lane]slowdoor.Login{slowdoor.LaneKnown: known, slowdoor.LaneStranger: {User: "mara", IP: bot(200), Challenger: pow}} {
		if got := must(g.Check(ctx, login)); !got.Allowed || got.Lane != want {
			t.Errorf("in the %s lane: %+v", want, got)
		}
	}

	// A solved challenge buys one attempt in the client's own lane, so that a wave
	// does not leave an owner with only the small budget for solvers.
	_, err := g.Begin(ctx, stranger)
	stranger.ChallengePass = must(challenge.Solve(ctx, *cmp.Or(refusal(err).Challenge, &slowdoor.Challenge{})))
	if lane := must(g.Begin(ctx, stranger)).Lane(); refusal(err).Reason != slowdoor.ReasonChallenge || lane != slowdoor.LaneStranger {
		t.Errorf("a stranger gets %v, and then the %s lane", err, lane)
	}
	if _, err := g.Begin(ctx, stranger); refusal(err).Reason != slowdoor.ReasonChallenge {
		t.Errorf("the same pass again gets %v", err)
	}
}

func TestABotnetThatSolvesEverythingGetsUnderAHundredADay(t *testing.T) {
	g, clock := newGuardOnFakeClock(t, slowdoor.Config{Challenger: yesChallenger{}})
	ctx, checked := t.Context(), 0
	for i := range 24 * 60 * 4 {
		login := slowdoor.Login{User: "mara", IP: bot(i)}
		attempt, err := g.Begin(ctx, login)
		if offer := refusal(err).Challenge; offer != nil {
			login.ChallengePass = offer.ID + ".yes"
			attempt, err = g.Begin(ctx, login)
		}
		if clock.advance(15 * time.Second); err == nil {
			must(attempt.Fail(ctx))
			checked++
		}
	}
	if ceiling, _ := g.Policy().Ceiling(); checked != 97 || ceiling != 97 {
		t.Errorf("%d guesses were checked, and the ceiling is said to be %d", checked, ceiling)
	}
}

func TestAnOutageNeitherEndsAWaveNorClearsItsDebt(t *testing.T) {
	f := newFleet(t)
	f.config.Challenger, f.config.Signals = yesChallenger{}, &slowdoor.Signals{Manual: true, Challenge: []slowdoor.EventKind{slowdoor.EventStuffingDetected}}
	r, checked := f.start(faulty.Up), 0
	for i := range 400 {
		// The store is down for 20 guesses, and then comes back for one merge.
		r.link.Set(faulty.Down)
		if attempt, err := r.Begin(t.Context(), slowdoor.Login{User: name(i), IP: bot(i)}); err == nil {
			must(attempt.Fail(t.Context()))
			checked++
		}
		if i%20 == 0 {
			r.link.Set(faulty.Up)
		}
		if err := r.Detect(t.Context()); (err == nil) != (i%20 == 0) {
			t.Fatal(err)
		}
	}
	if checked != 100 {
		t.Errorf("%d guesses were checked", checked)
	}
}
