package slowdoor_test

import (
	"errors"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/faulty"
)

// confirming returns a site of two replicas that confirm logins.
func confirming(t *testing.T, when slowdoor.Confirm) *site {
	s := newSite(t, 2)
	for _, g := range s.replicas {
		if err := g.Update(slowdoor.Config{Confirm: when, Signals: &slowdoor.Signals{Manual: true}, OnEvent: s.note}); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func (s *site) needsConfirmation(t *testing.T, login slowdoor.Login) bool {
	attempt := must(s.guard().Begin(t.Context(), login))
	defer func() { must(attempt.Cancel(t.Context())) }()
	return must(attempt.NeedsConfirmation(t.Context()))
}

func (s *site) hold(t *testing.T, user string, ip netip.Addr) (slowdoor.Hold, error) {
	return must(s.guard().Begin(t.Context(), slowdoor.Login{User: user, IP: ip})).Hold(t.Context(), user+"@example.org", user)
}

func (s *site) wantClaim(t *testing.T, waiting, code string, want error) (device string) {
	t.Helper()
	result, err := s.guard().Claim(t.Context(), waiting, code, slowdoor.Login{IP: home})
	if !errors.Is(err, want) || (result.Device == "") != (want != nil) {
		t.Errorf("the claim gives %+v and %v, want %v", result, err, want)
	}
	return result.Device
}

func TestALinkMakesTheWaitingClientKnownOnce(t *testing.T) {
	s, ctx := confirming(t, slowdoor.ConfirmAlways), t.Context()
	held, other := must(s.hold(t, "mara", home)), must(s.hold(t, "mara", bot(1)))
	if seen := must(s.guard().HeldLogin(ctx, held.Token)); seen.User != "mara" || seen.IP != home || seen.Confirmed || !s.needsConfirmation(t, mara) {
		t.Errorf("before the confirmation: %+v", seen)
	}
	s.wantClaim(t, held.Waiting, "", slowdoor.ErrUnconfirmed)
	if err := s.guard().Confirm(ctx, held.Waiting); !errors.Is(err, slowdoor.ErrNotFound) {
		t.Errorf("the waiting client confirms itself: %v", err)
	}

	if err := errors.Join(s.guard().Confirm(ctx, held.Token), s.guard().Confirm(ctx, held.Token)); err != nil { // a double click
		t.Fatal(err)
	}
	s.wantClaim(t, held.Token, "", slowdoor.ErrNotFound)
	s.wantClaim(t, other.Waiting, held.Code, slowdoor.ErrUnconfirmed)
	device := s.wantClaim(t, held.Waiting, "", nil)
	s.wantClaim(t, held.Waiting, held.Code, slowdoor.ErrNotFound)
	if err := s.guard().Confirm(ctx, held.Token); !errors.Is(err, slowdoor.ErrNotFound) {
		t.Errorf("the link works again: %v", err)
	}

	for login, want := range map[slowdoor.Login]bool{
		mara: false, {User: "mara", IP: bot(2), Device: device}: false,
		{User: "mara", IP: bot(1)}: true, {User: "odo", IP: home, Device: device}: true,
	} {
		if got := s.needsConfirmation(t, login); got != want {
			t.Errorf("%s at %v needs confirmation: %t", login.User, login.IP, got)
		}
	}
}

func TestAClaimThatTheStoreCutsShortCanBeMadeAgain(t *testing.T) {
	for updates := 0; ; updates++ {
		st := faulty.New(t)
		s := &site{replicas: []*slowdoor.Guard{newGuard(t, slowdoor.Config{Store: st.Store, Confirm: slowdoor.ConfirmAlways})}}
		held := must(s.hold(t, "mara", home))
		st.FailAfter(updates, slowdoor.ErrUnavailable)
		_, err := s.guard().Claim(t.Context(), held.Waiting, held.Code, slowdoor.Login{IP: home})
		if st.Fail(nil); err != nil {
			s.wantClaim(t, held.Waiting, held.Code, nil)
		}
		if s.wantClaim(t, held.Waiting, held.Code, slowdoor.ErrNotFound); err == nil {
			return
		}
	}
}

func TestACodeHasFiveTriesOnAllReplicas(t *testing.T) {
	s := confirming(t, slowdoor.ConfirmAlways)
	for wrong, want := range map[int]error{4: nil, 5: slowdoor.ErrUnconfirmed} {
		held := must(s.hold(t, name(wrong), home))
		for range wrong {
			s.wantClaim(t, held.Waiting, "1", slowdoor.ErrUnconfirmed)
		}
		s.wantClaim(t, held.Waiting, " "+held.Code[:4]+" "+held.Code[4:]+"\n", want)
		if want != nil && s.guard().Confirm(t.Context(), held.Token) == nil {
			s.wantClaim(t, held.Waiting, "", nil)
		}
	}
}

func TestAHoldEndsAfterAnHourOrWithForget(t *testing.T) {
	s := confirming(t, slowdoor.ConfirmAlways)
	first, second, forgotten := must(s.hold(t, "mara", bot(1))), must(s.hold(t, "mara", bot(2))), must(s.hold(t, "odo", bot(3)))
	if err := s.guard().Forget(t.Context(), slowdoor.Login{User: "odo"}); err != nil {
		t.Fatal(err)
	}
	s.wantClaim(t, forgotten.Waiting, forgotten.Code, slowdoor.ErrNotFound)
	s.pass(slowdoor.HoldLife - time.Second)
	s.wantClaim(t, first.Waiting, first.Code, nil)
	s.pass(time.Second)
	s.wantClaim(t, second.Waiting, second.Code, slowdoor.ErrNotFound)
}

func TestUnconfirmedLoginsAreBounded(t *testing.T) {
	s, sent := confirming(t, slowdoor.ConfirmAlways), 0
	for i := range 24 * 6 {
		if _, err := s.hold(t, "mara", bot(i)); err == nil {
			sent++
		} else if refusal(err).RetryAfter == 0 {
			t.Fatal(err)
		}
		s.pass(10 * time.Minute)
	}
	if sent != 16 {
		t.Errorf("%d logins were held in a day", sent)
	}
	// Those that the owner confirms, or that are withdrawn, use nothing up.
	for i := range 20 {
		unsent := must(s.hold(t, "odo", bot(i)))
		if err := s.guard().Withdraw(t.Context(), unsent); err != nil {
			t.Fatal(err)
		}
		s.wantClaim(t, unsent.Waiting, unsent.Code, slowdoor.ErrNotFound)
		held := must(s.hold(t, "odo", bot(i)))
		s.wantClaim(t, held.Waiting, held.Code, nil)
	}
}

func TestAnUnconfirmedLoginOutlastsItsWave(t *testing.T) {
	s := confirming(t, slowdoor.ConfirmWaves)
	want := func(when string, needs bool, users ...string) {
		t.Helper()
		for _, user := range users {
			if s.needsConfirmation(t, slowdoor.Login{User: user, IP: bot(999)}) != needs {
				t.Errorf("%s, %s needs confirmation: %t", when, user, !needs)
			}
		}
	}
	want("before the wave", false, "mara")
	s.startWave()
	want("in the wave", true, "mara", "odo", "ida")

	// A guesser has mara's password. Neither her own confirmation nor that of the guesser's
	// look-alike account ends that. Odo was only held twice at one address.
	must(s.hold(t, "mara", bot(500)))
	must(s.hold(t, "odo", bot(501)))
	for user, ip := range map[string]netip.Addr{"mara": bot(502), "mára": bot(500), "odo": bot(501)} {
		held := must(s.hold(t, user, ip))
		s.wantClaim(t, held.Waiting, held.Code, nil)
	}
	s.pass(29 * 24 * time.Hour)
	want("after the wave", true, "mara", "MARA ", "Mara@example.org")
	want("after the wave", false, "odo", "ida")
	s.pass(24 * time.Hour)
	want("after 30 days", false, "mara")
}

func TestConfirmNeedsDevicesAndSignals(t *testing.T) {
	for problem, cfg := range map[string]slowdoor.Config{
		"not a choice":    {Confirm: "yes"},
		"no device lane":  {Confirm: slowdoor.ConfirmAlways, Policy: slowdoor.LayeredPolicy()},
		"signals are off": {Confirm: slowdoor.ConfirmWaves},
	} {
		if err := cfg.Validate(); err == nil || !strings.Contains(err.Error(), problem) {
			t.Errorf("got %v, want %s", err, problem)
		}
	}
}
