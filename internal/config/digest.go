package config

import (
	"slices"
	"time"
	_ "time/tzdata" // a container may have no zones of its own

	"github.com/slowdoor/slowdoor/history"
)

// A Digest is a report of each day, for the operator.
type Digest struct {
	Hour, Minute int
	Zone         *time.Location

	ByMail bool // to notices.mail.operator
	Chats  []*Chat
}

// Latest returns the last time at which the digest was due, up to now.
func (d *Digest) Latest(now time.Time) time.Time {
	year, month, day := now.In(d.Zone).Date()
	if today := time.Date(year, month, day, d.Hour, d.Minute, 0, 0, d.Zone); !today.After(now) {
		return today
	}
	return time.Date(year, month, day-1, d.Hour, d.Minute, 0, 0, d.Zone)
}

const byMail = "mail"

// digest reads a time of day, or a section. The other notices have been read.
func (r *reader) digest(n *node, others Notices, cfg *Config) *Digest {
	if n == nil || isOff(n) {
		return nil
	}
	var there []string
	if others.Mail != nil && others.Mail.Operator != "" {
		there = append(there, byMail)
	}
	for _, chat := range others.Chats {
		there = append(there, string(chat.Service))
	}
	if there == nil {
		r.fail(n, "set notices.mail.operator, or a chat such as notices.slack", "has nowhere to go")
		return nil
	}

	d, to := &Digest{Hour: 8, Zone: time.UTC}, there
	at := func(n *node) {
		t, err := time.Parse("15:04", r.text(n))
		if d.Hour, d.Minute = t.Hour(), t.Minute(); err != nil {
			r.fail(n, `write such as "08:00" or "17:30"`, "%q is not a time of day", n.text)
		}
	}
	switch {
	case isOn(n):
	case n.kind == scalar:
		at(n)
	default:
		r.section(n, fields{"at": at, "zone": into(&d.Zone, r.zone), "to": into(&to, each(r, r.oneOf(slices.Compact(there)...)))})
	}
	d.ByMail = slices.Contains(to, byMail)
	d.Chats = slices.DeleteFunc(slices.Clone(others.Chats), func(c *Chat) bool { return !slices.Contains(to, string(c.Service)) })
	if cfg.History == history.Off {
		cfg.Warnings = append(cfg.Warnings, "history is off, so no digest is sent")
	}
	return d
}

// zone does not take Local, which replicas may disagree on.
func (r *reader) zone(n *node) *time.Location {
	zone, err := time.LoadLocation(r.text(n))
	if err != nil || zone == time.Local {
		r.fail(n, "write such as Europe/Berlin, America/New_York or UTC", "%q is not a time zone", n.text)
		return time.UTC
	}
	return zone
}
