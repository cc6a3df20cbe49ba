package slowdoor_test

import (
	"context"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/challenge"
)

const ceiling = 90

// A siege is an attack on mara under the default policy, with its record.
type siege struct {
	guard   *slowdoor.Guard
	clock   *fakeClock
	serial  int
	open    []openAttempt
	guesses []time.Time // when each different password was let through
}

type openAttempt struct {
	*slowdoor.Attempt
	began time.Time
}

// A move is one step of an attacker's strategy.
type move struct {
	Parallel  int
	Addresses int    // the size of the pool that they come from, or 0 for new ones
	Ending    string // what becomes of the attempts in flight afterwards
	Decoys    int    // names that then fail twice each
	LookAlike bool   // the attacker logs in to their own account, mára
	Pause     time.Duration
	Patient   bool // they also wait for as long as a refusal says
}

var moves = rapid.Custom(func(t *rapid.T) move {
	return move{
		Parallel:  rapid.IntRange(1, 14).Draw(t, "parallel"),
		Addresses: rapid.SampledFrom([]int{0, 1, 3, 40}).Draw(t, "addresses"),
		Ending:    rapid.SampledFrom([]string{"fail", "hold", "lapse", "cancel"}).Draw(t, "ending"),
		Decoys:    rapid.SampledFrom([]int{0, 0, 4}).Draw(t, "decoys"),
		LookAlike: rapid.Bool().Draw(t, "look-alike"),
		Pause: rapid.SampledFrom([]time.Duration{
			0, time.Millisecond, 59999 * time.Millisecond, time.Minute, 5 * time.Minute, 20 * time.Minute, 5 * time.Hour,
		}).Draw(t, "pause"),
		Patient: rapid.Bool().Draw(t, "patient"),
	}
})

func (s *siege) next() int {
	s.serial++
	return s.serial
}

func (s *siege) play(m move) {
	ctx := context.Background()
	address := func() netip.Addr {
		if m.Addresses == 0 {
			return bot(100 + s.next())
		}
		return bot(s.next() % m.Addresses)
	}
	var wait time.Duration
	for i := range m.Parallel {
		name := []string{"mara", "MARA", " mara"}[i%3]
		login := slowdoor.Login{User: name, IP: address(), Secret: strconv.Itoa(s.next())}
		a, err := s.guard.Begin(ctx, login)
		if c := refusal(err).Challenge; c != nil {
			login.ChallengePass = must(challenge.Solve(ctx, *c))
			a, err = s.guard.Begin(ctx, login)
		}
		if err != nil {
			wait = refusal(err).RetryAfter
			continue
		}
		s.open = append(s.open, openAttempt{a, s.clock.now()})
	}
	if m.Ending != "hold" {
		s.end(m.Ending)
	}
	if m.LookAlike {
		if a, err := s.guard.Begin(ctx, slowdoor.Login{User: "mára", IP: address()}); err == nil {
			must(a.Succeed(ctx))
		}
	}
	s.decoys(m.Decoys)
	if s.clock.advance(m.Pause); m.Patient {
		s.clock.advance(wait)
	}
}

func (s *siege) end(ending string) {
	ctx := context.Background()
	for _, a := range s.open {
		if ending == "cancel" {
			must(a.Cancel(ctx)) // the password was not checked
			continue
		}
		if ending == "fail" {
			must(a.Fail(ctx))
		}
		s.guesses = append(s.guesses, a.began)
	}
	s.open = nil
}

func (s *siege) decoys(n int) {
	for range n {
		login := slowdoor.Login{User: "decoy" + strconv.Itoa(s.next()), IP: bot(100 + s.next())}
		for range 2 {
			if a, err := s.guard.Begin(context.Background(), login); err == nil {
				must(a.Fail(context.Background()))
			}
		}
	}
}

// worstDay returns the most guesses in any 24 hours, both ends included.
func (s *siege) worstDay() int {
	s.end("lapse")
	slices.SortFunc(s.guesses, time.Time.Compare)
	worst, first := 0, 0
	for last, at := range s.guesses {
		for at.Sub(s.guesses[first]) > 24*time.Hour {
			first++
		}
		worst = max(worst, last-first+1)
	}
	return worst
}

func newSiege(t tester, maxKeys int) *siege {
	g, clock := newGuardOnFakeClock(t, slowdoor.Config{MaxWait: -1, MaxKeys: maxKeys})
	return &siege{guard: g, clock: clock}
}

func TestNoStrategyBeatsTheCeilingOrKeepsTheOwnerOut(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	worst := 0
	rapid.Check(t, func(t *rapid.T) {
		s := newSiege(t, rapid.SampledFrom([]int{0, 40, 400}).Draw(t, "max_keys"))
		token := must(must(s.guard.Begin(ctx, mara)).Succeed(ctx)).Device
		strategy := rapid.SliceOfN(moves, 1, 6).Draw(t, "strategy")

		end := s.clock.now().Add(50 * time.Hour)
		for i := 0; i < 500 && s.clock.now().Before(end); i++ {
			s.play(strategy[i%len(strategy)])
			// The device is at one of the attacker's own addresses.
			for lane, login := range map[slowdoor.Lane]slowdoor.Login{
				slowdoor.LaneDevice: {User: "mara", IP: bot(0), Device: token},
				slowdoor.LaneKnown:  mara,
			} {
				a, err := s.guard.Begin(ctx, login)
				if err != nil || a.Lane() != lane {
					t.Fatalf("after move %d the owner is not in the %s lane: %v", i, lane, err)
				}
				must(a.Cancel(ctx))
			}
		}
		if worst = max(worst, s.worstDay()); worst > ceiling {
			t.Fatalf("strangers got %d guesses in a day", worst)
		}
	})
	t.Logf("the best strategy got %d guesses in a day", worst)
	if worst < 80 {
		t.Errorf("the best strategy got only %d guesses, so the search is too weak to show anything", worst)
	}
}

func TestSolvedChallengesBuyOnlyAFewMore(t *testing.T) {
	t.Parallel()
	worst := 0
	rapid.Check(t, func(t *rapid.T) {
		s := &siege{}
		s.guard, s.clock = newGuardOnFakeClock(t, slowdoor.Config{
			MaxWait: -1, MaxKeys: rapid.SampledFrom([]int{0, 60}).Draw(t, "max_keys"), Challenger: challenge.ProofOfWork{Difficulty: 1},
		})
		strategy := rapid.SliceOfN(moves, 1, 4).Draw(t, "strategy")
		end := s.clock.now().Add(30 * time.Hour)
		for i := 0; i < 250 && s.clock.now().Before(end); i++ {
			s.play(strategy[i%len(strategy)])
		}
		if worst = max(worst, s.worstDay()); worst > 100 {
			t.Fatalf("strangers got %d guesses in a day", worst)
		}
	})
	t.Logf("the best strategy got %d guesses in a day", worst)
	if worst < 90 {
		t.Errorf("the best strategy got only %d guesses, so the search is too weak to show anything", worst)
	}
}

func TestGuessingAsSoonAsAllowed(t *testing.T) {
	t.Parallel()
	s := newSiege(t, 0)
	start := s.clock.now()
	for s.clock.now().Sub(start) < 24*time.Hour {
		s.play(move{Parallel: 1, Ending: "fail", Patient: true})
	}
	var got []int
	for _, at := range s.guesses[:20] {
		got = append(got, int(at.Sub(start).Seconds()))
	}
	want := []int{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 60, 180, 420, 900, 1860, 2820, 3780, 4740, 5940, 7140}
	if !slices.Equal(got, want) || s.worstDay() != 86 {
		t.Errorf("guesses came at %v s, %d in the day; want %v, and 86", got, s.worstDay(), want)
	}
}

func TestCeilingHoldsWhenNothingIsReported(t *testing.T) {
	t.Parallel()
	s := newSiege(t, 0)
	for range 24 * 60 * 6 {
		s.play(move{Parallel: 3, Ending: "lapse", Pause: 10 * time.Second})
	}
	if n := s.worstDay(); n < 70 || n > ceiling {
		t.Errorf("%d attempts were admitted in a day, want 70 to %d", n, ceiling)
	}
}

func TestCeilingHoldsAmongHeavierDecoys(t *testing.T) {
	t.Parallel()
	s := newSiege(t, 2000)
	s.decoys(2000)
	for range 24 * 60 {
		s.play(move{Parallel: 1, Ending: "fail", Decoys: 4, Pause: time.Minute})
	}
	if n := s.worstDay(); n < 70 || n > ceiling {
		t.Errorf("strangers got %d guesses in a day, want 70 to %d", n, ceiling)
	}
}

func TestAnOfficeGetsInOnItsFirstMorning(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	for seed := range uint64(20) {
		g, clock := newGuardOnFakeClock(t, slowdoor.Config{})
		random := rand.New(rand.NewPCG(seed, 0))
		for user := range 500 {
			clock.advance(time.Hour / 500)
			for try, in := 0, false; !in; try++ {
				a, err := g.Begin(ctx, slowdoor.Login{User: "user" + strconv.Itoa(user), IP: home, Secret: strconv.Itoa(try)})
				if err != nil {
					t.Fatalf("seed %d: user %d: %v", seed, user, refusal(err))
				}
				if in = random.IntN(10) > 0; in {
					must(a.Succeed(ctx))
				}
				must(a.Fail(ctx))
			}
		}
	}
}
