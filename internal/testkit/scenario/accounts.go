package scenario

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
)

// identity returns what a command says about who has logged in. A device is named after its jar.
func identity(c call) slowdoor.Identity {
	return slowdoor.Identity{
		Account: c.options["account"], ID: c.options["id"], Email: c.options["email"], Unique: c.options["unique"] != "",
		DeviceName: c.options["device"], NoDevice: c.options["script"] != "",
	}
}

func (w *world) account(c call) ([]string, error) {
	a, err := w.guard().Account(w.t.Context(), w.login(c))
	if err != nil {
		return nil, err
	}
	ago := func(t time.Time) string { return time.Unix(0, w.clock.Load()).Sub(t).String() }
	names := strings.Join(slices.Sorted(slices.Values(a.Names)), " ")
	lines := []string{words(when(!a.Known, "unknown"), a.Name, when(a.Email != "", "<"+a.Email+">"), "is", names)}
	for _, k := range a.Addresses {
		lines = append(lines, words("address", k.Network.String(), ago(k.LastUsed)))
	}
	for _, d := range a.Devices {
		lines = append(lines, words("device", d.Name, when(d.IP.IsValid(), d.IP.String()), ago(d.LastUsed)))
	}
	for _, name := range a.Alike {
		lines = append(lines, fmt.Sprintf("alike %q", name))
	}
	return lines, nil
}

func (w *world) revoke(c call) error {
	login := w.login(c)
	if login.IP != (netip.Addr{}) {
		return w.guard().RevokeAddress(w.t.Context(), login)
	}
	a, err := w.guard().Account(w.t.Context(), login)
	if err != nil {
		return err
	}
	id := "none"
	if i := slices.IndexFunc(a.Devices, func(d slowdoor.Device) bool { return d.Name == c.options["device"] }); i >= 0 {
		id = a.Devices[i].ID
	}
	return w.guard().RevokeDevice(w.t.Context(), login, id)
}
