package slowdoor

type outcome int

const (
	success outcome = iota
	failure
	unknownUser
	canceled
)

// settle is the step that ends an attempt.
func (d *decision) settle() {
	live := d.isLive(d.placesHeld())
	for i := range d.slots {
		// What is left of a released attempt must not lapse against its user. But
		// on a Cluster, places left in a subnet may be those that another
		// settlement is about to count.
		s := &d.slots[i]
		s.member = false
		if live || s.rule.byUser() {
			s.member = d.unreserve(s) || (s.rule.hint || s.rule.repeat) && (!d.shadow || !s.rule.dry)
		}
	}
	if live {
		d.conclude()
	}
	d.save()
}

func (d *decision) placesHeld() (n int64) {
	for i := range d.slots {
		s := &d.slots[i]
		n += flag(!s.rule.optional() && d.entry(s).IsReserved(d.id))
	}
	return n
}

// unreserve removes the attempt's reservation, and reports whether it was there.
func (d *decision) unreserve(s *slot) bool {
	found := d.entry(s).Unreserve(d.id)
	s.dirty = s.dirty || found
	return found
}

// isLive reports whether an attempt is still to be settled, given how many of
// its places were found.
func (d *decision) isLive(found int64) bool {
	switch {
	case d.places == 0:
		return d.now < d.deadline
	case d.now < d.deadline && d.shape == d.g.shape:
		return found == d.places // any that is missing has been settled or released
	default:
		// The policy has changed, or the clock had stepped back in some entries.
		return found > 0
	}
}

// record is the step that counts a failure with no attempt behind it.
func (d *decision) record() {
	d.lane = d.chooseLane()
	for i := range d.slots {
		d.slots[i].member = d.slots[i].rule.lanes&d.lane != 0
	}
	d.conclude()
	d.save()
}

// conclude applies the outcome to the member slots.
func (d *decision) conclude() {
	d.result.Settled = true
	switch d.outcome {
	case success:
		e := d.event(EventLoginSucceeded)
		e.Count = int(d.earlier)
		d.report(e)
		d.countSuccess()
	case failure, unknownUser:
		d.countFailure()
	case canceled:
		d.report(d.event(EventLoginCanceled))
	}
}

func (d *decision) countSuccess() {
	for i := range d.slots {
		switch s := &d.slots[i]; {
		case s.rule.repeat && s.entry.HasPrint(d.print):
			s.entry.DeletePrint(d.print)
			s.dirty = true
		case s.member && s.rule.cleared && !s.entry.Idle():
			s.entry.Clear(s.rule.spelling(&d.client))
			s.dirty = true
		}
	}
	// A login that began before Forget may have used the old password.
	if d.hasAccount && d.account.Revoked == d.revoked {
		d.earnTrust()
		d.saveAccount().Optional = true
	}
}

func (d *decision) countFailure() {
	// This is decided now and not at Begin, so that of several attempts in
	// flight with one secret, only the first counts.
	repeated := false
	for i := range d.slots {
		s := &d.slots[i]
		repeated = repeated || s.member && s.rule.repeat && d.entry(s).HasPrint(d.print)
	}
	e := d.event(EventLoginFailed)
	e.Repeat, e.UnknownUser = repeated, d.outcome == unknownUser
	d.report(e)

	for i := range d.slots {
		switch s := &d.slots[i]; {
		case !s.member:
		case s.rule.repeat == repeated:
			d.fail(s)
		case s.rule.repeat:
			d.entry(s).AddPrint(d.print, d.printsKept())
			s.dirty = true
		}
	}
}

// printsKept is how many wrong secrets an entry remembers. Without a user it
// stands for a whole address, such as a CI runner with many jobs' tokens.
func (d *decision) printsKept() int {
	if d.hasUser() {
		return 3
	}
	return 32
}

func (d *decision) fail(s *slot) {
	r := s.rule
	s.dirty = true
	if !r.Fail(d.entry(s), r.spelling(&d.client)) {
		return
	}
	e := d.lockEvent(d.event(EventLocked), s)
	d.report(e)
	if !r.demote && !r.dry && !r.repeat {
		d.result.Locked = true
		d.result.RetryAfter = max(d.result.RetryAfter, e.Wait)
	}
}
