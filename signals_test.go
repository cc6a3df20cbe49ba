package slowdoor_test

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/challenge"
)

// A site is some replicas on one store and a fake clock, which take turns.
type site struct {
	clock    *fakeClock
	replicas []*slowdoor.Guard
	turn     int

	mu      sync.Mutex
	signals []string
}

func newSite(t *testing.T, replicas int, challenges ...slowdoor.EventKind) *site {
	s := &site{clock: &fakeClock{}}
	store := slowdoor.NewMemoryStore(slowdoor.MemoryConfig{Now: s.clock.now})
	t.Cleanup(func() { store.Close() })
	for range replicas {
		s.replicas = append(s.replicas, newGuard(t, slowdoor.Config{
			Store: store, Secrets: []string{strings.Repeat("s", 32)}, Challenger: challenge.ProofOfWork{Difficulty: 1},
			Signals: &slowdoor.Signals{Manual: true, Challenge: challenges}, OnEvent: s.note,
		}))
	}
	return s
}

func (s *site) note(e slowdoor.Event) {
	if e.Signal == "" {
		return
	}
	about := strings.Fields(e.User + " " + e.Source)
	if e.IP.IsValid() {
		about = append(about, e.IP.String())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.signals = append(s.signals, fmt.Sprint(e.Kind, about[:min(len(about), 2)]))
}

func (s *site) guard() *slowdoor.Guard {
	s.turn++
	return s.replicas[s.turn%len(s.replicas)]
}

// try makes an attempt. The secret "right" is right, and "" is a new wrong one.
func (s *site) try(login slowdoor.Login) (device string, reason slowdoor.Reason) {
	login.Secret = cmp.Or(login.Secret, strconv.Itoa(s.turn))
	attempt, err := s.guard().Begin(context.Background(), login)
	if err != nil {
		return "", refusal(err).Reason
	}
	if login.Secret == "right" {
		return must(attempt.Succeed(context.Background())).Device, ""
	}
	must(attempt.Fail(context.Background()))
	return "", ""
}

func (s *site) pass(d time.Duration) {
	s.clock.advance(d)
	for _, g := range s.replicas {
		if err := g.Detect(context.Background()); err != nil {
			panic(err)
		}
	}
}

func name(i int) string { return "user" + strconv.Itoa(i) }

func TestEachSignalStartsAndEndsOnce(t *testing.T) {
	for want, attack := range map[string]struct {
		n     int
		login func(i int) slowdoor.Login
	}{
		"spray_detected[192.0.2.7]": {50, func(i int) slowdoor.Login { return slowdoor.Login{User: name(i), IP: home} }},
		"spray_detected[192.0.2.0/24]": {40, func(i int) slowdoor.Login {
			return slowdoor.Login{User: name(i), IP: netip.AddrFrom4([4]byte{192, 0, 2, byte(i)})}
		}},
		"spray_detected[device 3c469e9d]": {40, func(i int) slowdoor.Login { return slowdoor.Login{User: name(i), IP: bot(i), Device: "token"} }},
		"spray_detected[]":                {40, func(i int) slowdoor.Login { return slowdoor.Login{User: name(i), IP: bot(i), Secret: "Winter2030"} }},
		"account_attacked[mara]":          {200, func(i int) slowdoor.Login { return slowdoor.Login{User: "MARA", IP: bot(i)} }},
		"stuffing_detected[]":             {1500, func(i int) slowdoor.Login { return slowdoor.Login{User: name(i), IP: bot(i)} }},
		"suspicious_success[mara 192.0.2.7]": {13, func(i int) slowdoor.Login {
			if i < 12 {
				return slowdoor.Login{User: name(i), IP: home}
			}
			return slowdoor.Login{User: "mara", IP: home, Secret: "right"}
		}},
	} {
		for _, replicas := range []int{1, 3} {
			s := newSite(t, replicas)
			for i := range attack.n {
				s.try(attack.login(i))
				s.pass(100 * time.Millisecond)
			}
			for range 25 {
				s.pass(5 * time.Minute)
			}
			_, about, _ := strings.Cut(want, "[")
			if replicas > 1 && about == "192.0.2.7]" { // no replica knows in time that the subnet's names are all one address's
				s.signals = slices.DeleteFunc(s.signals, func(signal string) bool { return strings.Contains(signal, "/24") })
			}
			if !slices.Equal(s.signals, []string{want, "signal_ended[" + about}) {
				t.Errorf("with %d replicas: got %v, want %s and its end", replicas, s.signals, want)
			}
		}
	}
}

func TestASuccessAfterALongRunIsSuspicious(t *testing.T) {
	s := newSite(t, 1)
	for i := range 9 {
		s.try(slowdoor.Login{User: "mara", IP: bot(i % 5)})
	}
	s.try(slowdoor.Login{User: "mara", IP: home, Secret: "right"})
	if s.pass(time.Second); !slices.Equal(s.signals, []string{"suspicious_success[mara 192.0.2.7]"}) {
		t.Errorf("got %v", s.signals)
	}
}

func TestAFewSuccessesHideNoSpray(t *testing.T) {
	s := newSite(t, 1)
	for i := range 200 {
		s.try(slowdoor.Login{User: name(i), IP: home, Secret: map[bool]string{true: "right"}[i < 25]})
	}
	if s.pass(time.Second); !slices.Contains(s.signals, "spray_detected[192.0.2.7]") {
		t.Errorf("got %v", s.signals)
	}
}

// Each of 2,000 people logs in about twice a day, mostly by daylight, and 500
// more from one office within the first hour of each working day. One try in ten
// is mistyped, a tenth of those in the name, and a few people give up.
func TestAnOrdinaryWeekRaisesNoSignal(t *testing.T) {
	t.Parallel()
	s, random := newSite(t, 2), rand.New(rand.NewPCG(1, 2))
	devices, tries := map[int]string{}, 0
	logIn := func(person int, ip netip.Addr) {
		login := slowdoor.Login{User: name(person), IP: ip, Device: devices[person]}
		for tries++; random.IntN(10) == 0; tries++ {
			mistyped := login
			if random.IntN(10) == 0 {
				mistyped.User += "x"
			}
			if s.try(mistyped); random.IntN(20) == 0 {
				return
			}
		}
		login.Secret = "right"
		device, reason := s.try(login)
		if devices[person] = device; reason != "" {
			t.Fatalf("%s is refused as %s", login.User, reason)
		}
	}
	const step = 10 * time.Second
	for at := time.Duration(0); at < 7*24*time.Hour; at += step {
		day, hour := int(at.Hours())/24, math.Mod(at.Hours(), 24)
		for range 3 {
			if person := random.IntN(2000); random.Float64() < 0.15*(1-math.Cos(hour/24*2*math.Pi)) {
				logIn(person, bot(person))
			}
		}
		for i := range 500 {
			if day < 5 && hour >= 8 && hour < 9 && i%360 == int(at/step)%360 {
				logIn(2000+i, home)
			}
		}
		s.pass(step)
	}
	if len(s.signals) > 0 || tries < 30_000 {
		t.Errorf("%d tries raised %v", tries, s.signals)
	}
}

func TestASignalCanChallengeStrangersUntilItEnds(t *testing.T) {
	s := newSite(t, 2, slowdoor.EventSprayDetected)
	owner := slowdoor.Login{User: "mara", IP: bot(0), Secret: "right"}
	owner.Device, _ = s.try(owner)
	for i := range 30 {
		s.try(slowdoor.Login{User: name(i), IP: netip.AddrFrom4([4]byte{192, 0, 2, byte(i)})})
	}
	s.pass(time.Second)
	s.pass(time.Second)

	neighbour := slowdoor.Login{User: "odo", IP: netip.MustParseAddr("192.0.2.200")}
	owner.IP = neighbour.IP
	for i, c := range []struct {
		login slowdoor.Login
		want  slowdoor.Reason
	}{{neighbour, slowdoor.ReasonChallenge}, {neighbour, slowdoor.ReasonChallenge}, {owner, ""}, {slowdoor.Login{User: "odo", IP: bot(1)}, ""}} {
		if _, got := s.try(c.login); got != c.want {
			t.Errorf("attempt %d: got %q, want %q", i, got, c.want)
		}
	}
	_, err := s.guard().Begin(t.Context(), neighbour)
	solved := neighbour
	solved.ChallengePass = must(challenge.Solve(t.Context(), *refusal(err).Challenge))
	if _, got := s.try(solved); got != "" {
		t.Errorf("with a pass: got %q", got)
	}

	for i := range 20 { // clients that cannot solve it keep trying
		s.try(slowdoor.Login{User: name(100 + 2*i), IP: neighbour.IP})
		s.try(slowdoor.Login{User: name(101 + 2*i), IP: neighbour.IP})
		s.pass(45 * time.Second)
	}
	s.pass(2 * time.Minute)
	if _, got := s.try(neighbour); got != "" {
		t.Errorf("after the signal: got %q", got)
	}
}

func TestDetectionRunsByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &site{}
		s.replicas = append(s.replicas, newGuard(t, slowdoor.Config{Signals: &slowdoor.Signals{}, OnEvent: s.note}))
		for i := range 50 {
			s.try(slowdoor.Login{User: name(i), IP: home})
		}
		for want, wait := range []time.Duration{999 * time.Millisecond, time.Millisecond, 16 * time.Minute} {
			time.Sleep(wait)
			synctest.Wait()
			s.mu.Lock()
			if len(s.signals) != want {
				t.Errorf("after a further %v the signals are %v", wait, s.signals)
			}
			s.mu.Unlock()
		}
	})
}

func TestASignalFromTheFutureEnds(t *testing.T) {
	const year = 365 * 24 * time.Hour
	s := newSite(t, 1)
	s.pass(year)
	for i := range 10 {
		s.try(slowdoor.Login{User: "mara", IP: bot(i)})
	}
	s.pass(time.Second)
	s.pass(-year)
	s.try(slowdoor.Login{User: "mara", IP: bot(10)})
	s.pass(time.Second)
	if got := strings.Join(s.signals, " "); got != "account_attacked[mara] signal_ended[mara]" {
		t.Errorf("the signals are %s", got)
	}
}

func TestActiveSignalsAreEveryReplicas(t *testing.T) {
	s, ctx := newSite(t, 2), context.Background()
	attacked, idle := s.replicas[0], s.replicas[1]
	s.replicas = s.replicas[:1]
	for i := range 10 {
		s.try(slowdoor.Login{User: "MARA", IP: bot(i)})
	}
	s.pass(time.Second)
	s.clock.advance(5 * time.Minute)

	for _, g := range []*slowdoor.Guard{attacked, idle} {
		got := must(g.ActiveSignals(ctx))
		if len(got) != 1 || got[0].Kind != slowdoor.EventAccountAttacked || got[0].User != "mara" || got[0].Wait != 10*time.Minute {
			t.Errorf("the active signals are %+v", got)
		}
	}
	s.clock.advance(10 * time.Minute)
	if got := must(idle.ActiveSignals(ctx)); len(got) != 0 {
		t.Errorf("after its end, the active signals are %+v", got)
	}
	if s.pass(0); len(s.signals) != 2 {
		t.Errorf("listing has changed the events, to %q", s.signals)
	}
}
