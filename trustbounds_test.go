package slowdoor_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/slowdoor/slowdoor"
)

// TestOneAccountCannotCrowdOutOthersTrust has an account's owner log in ten times as
// often as the store has keys, and each time fail until the trust gained is demoted.
func TestOneAccountCannotCrowdOutOthersTrust(t *testing.T) {
	const maxKeys, name = 100, "eveningstar"
	address := func(n int) netip.Addr { return netip.AddrFrom4([4]byte{20, byte(n >> 8), byte(n), 1}) }
	for how, eve := range map[string]func(n int) slowdoor.Login{
		"letter case": func(n int) slowdoor.Login {
			spelled := []byte(name)
			for i := range spelled {
				spelled[i] -= byte(n>>i&1) * ('a' - 'A')
			}
			return slowdoor.Login{User: string(spelled)}
		},
		"odd names": func(n int) slowdoor.Login { return slowdoor.Login{User: fmt.Sprintf("%s<%d>", name, n), OddName: true} },
		"addresses": func(n int) slowdoor.Login { return slowdoor.Login{User: name, IP: address(n)} },
		"devices":   func(int) slowdoor.Login { return slowdoor.Login{User: name} },
	} {
		t.Run(how, func(t *testing.T) {
			guard, _ := newGuardOnFakeClock(t, slowdoor.Config{MaxKeys: maxKeys, MaxWait: -1})
			// try settles an attempt if it is admitted, and returns its lane.
			try := func(login slowdoor.Login, right bool) (lane slowdoor.Lane, device string) {
				attempt, err := guard.Begin(t.Context(), login)
				if err != nil {
					return "", ""
				}
				if right || attempt.Lane() == slowdoor.LaneStranger { // where a failure would lock the name
					return attempt.Lane(), must(attempt.Succeed(t.Context())).Device
				}
				must(attempt.Fail(t.Context()))
				return attempt.Lane(), ""
			}
			home := netip.MustParseAddr("192.0.2.7")
			_, device := try(slowdoor.Login{User: "Mara", IP: home}, true)

			demoted := 0
			for n := range 10 * maxKeys {
				login := eve(n)
				if _, token := try(login, true); !login.IP.IsValid() {
					login.Device = token
				}
				for i := range 10 {
					login.Secret = fmt.Sprint(n, "-", i)
					if lane, _ := try(login, false); i == 9 && lane != slowdoor.LaneStranger {
						demoted++
					}
				}
			}
			byAddress, _ := try(slowdoor.Login{User: "Mara", IP: home}, true)
			byDevice, _ := try(slowdoor.Login{User: "Mara", Device: device}, true)
			if byAddress != slowdoor.LaneKnown || byDevice != slowdoor.LaneDevice || demoted == 0 {
				t.Errorf("after %d demotions, Mara's address is in the lane %q and her device in %q", demoted, byAddress, byDevice)
			}
		})
	}
}
