package trust

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/slowdoor/slowdoor/internal/wire"
)

// MaxDevices is how many devices are listed for one name. Others keep their trust.
const MaxDevices = 16

const profileVersion = 1

// A Profile is what is known of one exact name besides its trust. No decision about a
// stranger reads it, so a stranger cannot tell what it holds.
type Profile struct {
	Used      int64    // when it was last written
	Forgotten int64    // when all the trust of its account was last revoked
	Owner     Owner    // zero until the app has said whose name this is
	Devices   []Device // those whose tokens are for this name, least recently used first
}

// A Device is a client that has been given a token.
type Device struct {
	Token            // as last issued, which was at its last login
	First int64      // when it got its first token
	Name  string     // such as "Firefox on Linux"
	IP    netip.Addr // that of its last login
}

func (d *Device) hasReturned() bool { return d.Issued > d.First }

// Note lists the device that has just been given a token.
func (p *Profile) Note(t Token, name string, ip netip.Addr) {
	device := Device{Token: t, First: t.Issued, Name: name, IP: ip}
	if i := slices.IndexFunc(p.Devices, func(d Device) bool { return d.ID == t.ID }); i >= 0 {
		if device.First = p.Devices[i].First; name == "" {
			device.Name = p.Devices[i].Name
		}
		p.Devices = slices.Delete(p.Devices, i, i+1)
	}
	if p.Devices = append(p.Devices, device); len(p.Devices) > MaxDevices {
		i := p.leastMissed()
		p.Devices = slices.Delete(p.Devices, i, i+1)
	}
}

// leastMissed returns the device to take off a full list. A script that drops its token
// looks like a new device at each login, and must not push the real ones out.
func (p *Profile) leastMissed() int {
	earlier := p.Devices[:len(p.Devices)-1]
	for i, d := range earlier {
		isAlike := func(later Device) bool { return !later.hasReturned() && later.IP == d.IP && later.Name == d.Name }
		if !d.hasReturned() && slices.ContainsFunc(p.Devices[i+1:], isAlike) {
			return i
		}
	}
	return max(0, slices.IndexFunc(earlier, func(d Device) bool { return !d.hasReturned() }))
}

// Expires is when the profile may be removed. It outlasts the tokens of all the account's
// names, although a login under one of them renews the others' only once a day.
func (p *Profile) Expires() int64 { return p.Used + TokenLifetime + day }

// IsStale reports whether the profile should be written again to keep it from expiring.
func (p *Profile) IsStale(now int64) bool { return now-p.Used >= day }

// Append appends the stored form of p to b.
func (p *Profile) Append(b []byte) []byte {
	b = binary.AppendVarint(append(b, profileVersion), p.Used)
	b = appendTexts(binary.AppendVarint(b, p.Forgotten), p.Owner.Names)
	if p.Owner.Exists() {
		b = wire.AppendBytes(wire.AppendBytes(wire.AppendBytes(b, p.Owner.ID), p.Owner.Name), p.Owner.Email)
		b = wire.AppendBytes(b, p.Owner.gained.Append(nil))
	}
	b = binary.AppendUvarint(b, uint64(len(p.Devices)))
	for _, d := range p.Devices {
		b = binary.AppendVarint(binary.AppendVarint(append(b, d.ID[:]...), d.Issued), d.Issued-d.First)
		b = wire.AppendBytes(wire.AppendBytes(b, d.Name), d.IP.AsSlice())
	}
	return b
}

// Decode replaces p with a stored profile. A nil record is an empty one.
func (p *Profile) Decode(record []byte) error {
	if *p = (Profile{Devices: p.Devices[:0]}); record == nil {
		return nil
	}
	r := wire.Open(record, profileVersion)
	p.Used, p.Forgotten, p.Owner.Names = r.Int(), r.Int(), readTexts(&r, MaxNames)
	if p.Owner.Exists() {
		p.Owner.ID, p.Owner.Name, p.Owner.Email = string(r.Bytes()), string(r.Bytes()), string(r.Bytes())
		if p.Owner.gained.Decode(r.Bytes()) != nil {
			r.Fail()
		}
	}
	for range r.Count() {
		var d Device
		r.Fill(d.ID[:])
		d.Issued = r.Int()
		d.First, d.Name = d.Issued-r.Int(), string(r.Bytes())
		d.IP, _ = netip.AddrFromSlice(r.Bytes()) // it is empty for a client with no address
		p.Devices = append(p.Devices, d)
	}
	return r.Close()
}

func appendTexts(b []byte, texts []string) []byte {
	b = binary.AppendUvarint(b, uint64(len(texts)))
	for _, text := range texts {
		b = wire.AppendBytes(b, text)
	}
	return b
}

func readTexts(r *wire.Reader, most int) (texts []string) {
	n := r.Count()
	if n > most {
		r.Fail()
		return nil
	}
	for range n {
		texts = append(texts, string(r.Bytes()))
	}
	return texts
}
