package config

import (
	"cmp"
	"slices"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/gate"
)

// Sites that name the same users have one budget and one trust for each of them, so they
// have the same guards. This file works those out from what each of the sites says.

// DefaultUsers is what the settings call the users that have no name, which are the top level's.
const DefaultUsers = "default"

func (r *reader) usersName(n *node) string {
	name := r.text(n)
	if !siteName.MatchString(name) {
		r.fail(n, "use up to 64 letters, digits, - and _", "%q is not a valid name", name)
	}
	if name == DefaultUsers {
		return ""
	}
	return name
}

// groupByUsers gives each site its peers, and checks the settings that their guards depend on.
func (r *reader) groupByUsers(drafts []*draft) {
	groups := map[string][]*draft{}
	for _, d := range drafts {
		groups[d.Users] = append(groups[d.Users], d)
	}
	for _, d := range drafts {
		d.peers = groups[d.Users]
		first := d.peers[0]
		for key, differs := range map[string]bool{
			"dry_run": d.DryRun != first.DryRun,
			"signals": !d.setting("signals").equals(first.setting("signals")),
			"confirm": !d.setting("confirm").equals(first.setting("confirm")),
		} {
			if differs {
				r.fail(cmp.Or(d.own.get(key), first.own.get(key)), "set it alike in both, or give them different users",
					"%s and %s have the same users, and so the same guards", first.Title(), d.Title())
			}
		}
	}
}

// namingSettings say how one app takes names, so no site inherits them from the top level.
var namingSettings = []string{"ignore_case", "fold", "names_per_account"}

// guardsOfUsers returns the setting guards for a site's users. What those sites say comes
// first, then what the top level says of the guards that they use, and then their presets.
func (r *reader) guardsOfUsers(d *draft) *node {
	guards := &node{path: d.own.childPath("guards"), where: d.own.where}
	presets := &node{}
	for _, peer := range d.peers {
		if own := peer.own.get("guards"); r.entries(own) != nil {
			if mine, theirs := own.conflictWith(guards); mine != nil {
				r.fail(mine, "keep one, since sites with the same users have the same guards", "is set differently at %s", theirs.where)
			}
			guards.fillFrom(own)
		}
		if preset := peer.preset.get("guards"); preset != nil {
			presets.fillFrom(preset)
		}
	}
	if slices.ContainsFunc(d.peers, mayTellCaseApart) {
		presets.get(gate.DefaultGuard).remove("ignore_case")
	}

	if d.top != nil {
		for _, guard := range r.entries(d.top.own.get("guards")) {
			usesIt := func(peer *draft) bool { return peer.namesGuard(guard.key) }
			if guard.key == gate.DefaultGuard || cmp.Or(guards.get(guard.key), presets.get(guard.key)) != nil || slices.ContainsFunc(d.peers, usesIt) {
				inherited := guard.clone()
				inherited.remove(namingSettings...)
				guards.fillFrom(&node{items: []*node{inherited}})
			}
		}
	}
	guards.fillFrom(presets)
	return guards
}

// mayTellCaseApart reports whether mara and Mara could be two accounts of a site's app.
func mayTellCaseApart(d *draft) bool {
	hasLogins := d.preset != nil || d.own.get("logins") != nil
	return hasLogins && d.preset.get("guards").get(gate.DefaultGuard).get("ignore_case") == nil
}

// namesGuard reports whether one of the site's own logins has a guard, or its forward auth.
func (d *draft) namesGuard(name string) bool {
	mentions := []*node{d.own.get("forward_auth").get("guards")}
	if list := mentions[0]; list != nil {
		mentions = append(mentions, list.items...)
	}
	if logins := d.own.get("logins"); logins != nil {
		for _, login := range logins.items {
			mentions = append(mentions, login.get("guard"))
		}
	}
	return slices.ContainsFunc(mentions, func(n *node) bool { return n != nil && n.text == name })
}

// checkSharedTables compares the guards that have one name. They keep their entries in one
// table, whichever users they are for, since that is how an address counts everywhere.
func (r *reader) checkSharedTables(drafts []*draft) {
	type table struct {
		site  *draft
		guard slowdoor.Config
	}
	tables := map[string]table{}
	for _, d := range drafts {
		for name, g := range d.Guards {
			first, seen := tables[name]
			if !seen {
				tables[name] = table{d, g}
			} else if g.MaxKeys != first.guard.MaxKeys || g.Policy.RefuseWhenFull != first.guard.Policy.RefuseWhenFull {
				at := cmp.Or(d.own.get("guards").get(name), first.site.own.get("guards").get(name), d.own)
				r.fail(at, "set max_keys and when_full at the top level's guard of that name, or give this guard another name",
					"%s and %s both have a guard named %s, whose max_keys or when_full differ", first.site.Title(), d.Title(), name)
			}
		}
	}
}
