package dashboard

import (
	"cmp"
	"math/big"
	"net/netip"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/netlist"
)

// newBlockPage shows whom a block would hit, and has the button that makes it.
type newBlockPage struct {
	*visit
	Failure string
	Subject subject
	Hits    string   // a sentence
	Risks   []string // likewise
	Seen    []name   // users who have lately failed from the addresses
	Instead []name   // other targets that may be meant, with links to this page for those
}

// maxSeen bounds the users that are listed for a block on addresses.
const maxSeen = 12

// A blockLength is an option in the list of lengths.
type blockLength struct {
	Value, Words string
	Chosen       bool
}

func (v *visit) BlockLengths() (options []blockLength) {
	chosen, _ := time.ParseDuration(v.params.Get("for")) // none is the default
	for _, d := range []time.Duration{15 * time.Minute, time.Hour, day, 7 * day, 30 * day, 365 * day} {
		options = append(options, blockLength{d.String(), exactly(d), d == cmp.Or(chosen, day)})
	}
	return options
}

// newBlock takes its target from a link's name and realm or ip, or as it was typed.
func (v *visit) newBlock() any {
	p := newBlockPage{visit: v}
	s := subject{Realm: v.params.Get("realm"), User: v.params.Get("name"), IP: v.params.Get("ip")}
	if s.User == "" && s.IP == "" {
		s.User, s.IP = readTyped(v.params.Get("who"))
	}
	var err error
	switch {
	case (s.User == "") == (s.IP == ""):
		err = &app.Mistake{Text: "Name either a user, or an address or a network."}
	case ident.IsHidden(s.User):
		err = &app.Mistake{Text: "That stands for a name that may be a password. To block it, type the name itself."}
	case s.User != "":
		err = p.previewUser(s)
	default:
		err = p.previewAddresses(s.IP)
	}
	if err != nil {
		p.Failure = v.explain(err)
	}
	return p
}

// preview fills in what users and addresses have in common.
func (p *newBlockPage) preview(s subject) (app.Reach, error) {
	target, err := p.state.ParseTarget(s.Site, s.Realm, s.User, s.IP)
	if err != nil {
		return app.Reach{}, err
	}
	p.Subject = p.targetSubject(target)
	reach, err := p.app.BlockReach(p.r.Context(), target)
	if len(reach.Replaces) > 0 {
		p.Risks = append(p.Risks, "It replaces a block that has "+p.after(reach.Replaces[0].Left).Left()+" left.")
	}
	return reach, err
}

func (p *newBlockPage) previewUser(s subject) error {
	standing, err := p.standing(slowdoor.Login{Realm: s.Realm, User: s.User})
	if err != nil {
		return err
	}
	reach, err := p.preview(subject{Site: p.SiteName, Realm: standing.Realm, User: standing.Names[0]})
	if err != nil {
		return err
	}
	p.Hits = "Every login as " + targetsText(reach.Targets) + " will be refused at every guard, even with the right password on a known device."
	switch {
	case len(standing.Alike) > 0:
		p.Hits += " It covers other spellings, and " + allNames(standing.Realm, standing.Alike) + " has logged in."
	case standing.Known:
	case netlist.MeantAsAddress(s.User):
		p.Risks = append(p.Risks, "This is not an address or a network, so it would be blocked as a user's name.")
	default:
		p.Risks = append(p.Risks, "No login under this name is remembered"+onSite(p.SiteName)+". Check the spelling.")
	}
	for _, o := range standing.Others {
		if o.RefusedAt != "" {
			other := p.at(o.Site, o.RefusedAt).userName(o.Realm, o.User)
			p.Instead = append(p.Instead, name{Text: other.Text + onSite(o.Site), Link: other.Block})
		}
	}
	return nil
}

func (p *newBlockPage) previewAddresses(text string) error {
	reach, err := p.preview(subject{IP: text})
	if err != nil {
		return err
	}
	span := reach.Targets[0].Range
	from, to := span.From(), span.To()
	where := from.String()
	if from != to {
		where = howManyAddresses(from, to) + " from " + from.String() + " to " + to.String()
	}
	p.Hits = "Every login from " + where + " will be refused, for every user and at every site, even with the right password on a known device."

	if span.Contains(p.client.IP) {
		p.Risks = append(p.Risks, "It covers your own address, "+p.client.IP.String()+". You could still use this dashboard, but not log in to what slowdoor guards.")
	}
	if reach.CoversProxy {
		p.Risks = append(p.Risks, "It covers a trusted proxy. Any login that is taken to come from the proxy itself would be refused.")
	}
	if reach.CoversAllowed {
		p.Risks = append(p.Risks, "It covers an allowed network. A block overrides the setting allow.")
	}
	if from == to {
		wider := netip.PrefixFrom(from, p.guard.Settings.Policy.SubnetPrefixV4).Masked()
		if from.Is6() {
			wider = netip.PrefixFrom(from, 64).Masked()
			p.Risks = append(p.Risks, "An IPv6 client can usually move to any other address of its /64.")
		}
		p.Instead = []name{{Text: wider.String(), Link: p.Link("block", "ip", wider.String(), "for", p.params.Get("for"))}}
	}
	return p.addSeen(from, to)
}

func howManyAddresses(from, to netip.Addr) string {
	n := new(big.Int).Sub(new(big.Int).SetBytes(to.AsSlice()), new(big.Int).SetBytes(from.AsSlice()))
	if n.BitLen() > 30 {
		return "over a billion addresses"
	}
	return "the " + number(int(n.Int64())+1) + " addresses"
}

// addSeen lists the users with an entry at an address. For a network it finds only locks,
// since anything more would read the whole store.
func (p *newBlockPage) addSeen(from, to netip.Addr) error {
	q := slowdoor.Query{Search: p.Subject.IP, Within: searchedLocks, SkipTotals: true}
	if from == to {
		q = slowdoor.Query{All: true, IP: from, SkipTotals: true}
	}
	page, err := p.guard.Entries(p.r.Context(), q)
	for _, e := range page.Entries {
		if user := p.labelName(e.Label); e.Label != "" && len(p.Seen) < maxSeen && !slices.Contains(p.Seen, user) {
			p.Seen = append(p.Seen, user)
		}
	}
	return err
}
