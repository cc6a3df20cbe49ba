package dashboard

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
)

// A trustRow is one of an account's devices or known addresses.
type trustRow struct {
	Device, ID string // empty for an address
	Where      name   // the address, or where the device last was
	Guard      string
	LastUsed   moment
	Revoke     button

	Demoted, Refused bool
	Rule             term    // that has demoted it, if one of the account's entries tells
	Ends             *moment // likewise
}

func (r trustRow) isGood() bool { return !r.Demoted && !r.Refused }

func (p *accountPage) addTrust(places []place) {
	isBlocked := slices.ContainsFunc(p.standing.Blocks, func(b app.Block) bool { return b.User != "" })
	for _, d := range p.standing.Devices {
		s := p.user()
		s.Guard, s.Device = d.Guard, d.ID
		row := trustRow{Device: cmp.Or(d.Name, "Device"), ID: d.ID, Guard: p.unlessMain(d.Guard), LastUsed: p.moment(d.LastUsed), Refused: isBlocked}
		row.Revoke = button{Do: "revoke", Label: "Revoke", Spoken: "Revoke the device " + visible(d.Name) + " " + d.ID, Subject: s}
		if d.IP.IsValid() {
			row.Where = p.searchName(d.IP.String())
		}
		p.markDemotion(&row, d.Guard, slowdoor.LaneDevice, d.ID, netip.Prefix{})
		p.Trust = append(p.Trust, row)
	}
	for _, a := range p.standing.Addresses {
		s := p.user()
		s.Guard, s.IP = a.Guard, a.Network.Addr().String()
		row := trustRow{Where: p.networkName(a.Network), Guard: p.unlessMain(a.Guard), LastUsed: p.moment(a.LastUsed)}
		row.Revoke = button{Do: "revoke", Label: "Revoke", Spoken: "Revoke the address " + a.Text(), Subject: s}
		// The check also shows what counts by the address alone, which the account's entries do not.
		if i := slices.IndexFunc(places, func(at place) bool { return at.Guard == a.Guard && at.ip == a.Network.Addr() }); i >= 0 {
			row.Refused, row.Demoted = !places[i].Allowed, places[i].Lane != slowdoor.LaneKnown && places[i].Lane != ""
		}
		p.markDemotion(&row, a.Guard, slowdoor.LaneKnown, "", a.Network)
		p.Trust = append(p.Trust, row)
	}
}

// markDemotion looks for an entry that keeps a device, or else a network, out of its lane.
func (p *accountPage) markDemotion(row *trustRow, guard string, lane slowdoor.Lane, device string, network netip.Prefix) {
	g := p.guardNamed(guard)
	i := slices.IndexFunc(p.standing.Entries, func(e app.Entry) bool {
		rule := g.Settings.Policy.Rule(e.Rule)
		return e.Guard == guard && e.Demoted && !e.DryRun && rule != nil && slices.Contains(rule.Lanes, lane) &&
			(e.By == slowdoor.ByUser || e.By == slowdoor.ByDevice && e.Device == device || e.Network.Overlaps(network))
	})
	if i >= 0 {
		e := p.standing.Entries[i]
		row.Demoted, row.Rule, row.Ends = true, ruleTerm(g, e.Rule), new(p.after(e.Wait))
	}
}
