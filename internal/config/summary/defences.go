package summary

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/gate"
)

func writeDefences(w io.Writer, cfg *config.Config) {
	fmt.Fprintf(w, "\nBeside the rules\n")
	login := cfg.Guards[gate.DefaultGuard]
	if s := login.Signals; s == nil {
		row(w, "signals", "off")
	} else {
		row(w, "signals", "reported"+when(len(s.Challenge) > 0, "; strangers are challenged during "+join(s.Challenge, " and ")))
	}
	if up := cfg.StepUps[gate.DefaultGuard]; up.Challenger == nil {
		row(w, "challenge", "off")
	} else {
		row(w, "challenge", up.Challenger.Describe().Provider+when(up.IsDefault, ", for clients that step up"))
	}
	row(w, "confirming by mail", string(login.Confirm))
	row(w, "allowed", when(cfg.Allow.Len() > 0, count(cfg.Allow.Len(), "network")))
	row(w, "denied", when(cfg.Deny.Len() > 0, count(cfg.Deny.Len(), "network")))
	row(w, "a failure takes", when(cfg.MinFailure > 0, "at least "+cfg.MinFailure.String()))
	row(w, "leaked passwords", when(cfg.Breach.List != nil, map[bool]string{false: "reported", true: "refused"}[cfg.Breach.Refuse]))
	if hook := cfg.Notices.Webhook; hook != nil {
		row(w, "webhook", "on"+withHeaders(hook.Header))
	}
	for _, chat := range cfg.Notices.Chats {
		row(w, chat.Name, "notices of "+join(chat.Topics, ", ")+withHeaders(chat.Header))
	}
	if m := cfg.Notices.Mail; m != nil {
		row(w, "mail", "through "+m.Server.Host+when(m.Operator != "", ", to "+m.Operator)+when(m.KnowsOwners(), ", and to users"))
		row(w, "users' addresses", "from "+join(addressSources(m), ", or else from "))
	}
}

func writeListFiles(w io.Writer, files []config.ListFile) {
	if len(files) > 0 {
		fmt.Fprintf(w, "\nLists from files\n")
	}
	for _, f := range files {
		row(w, strings.TrimSuffix(f.Setting, ".file"), count(f.Networks, "network")+" from "+f.File+when(f.Headings > 0, ", below "+count(f.Headings, "heading")))
	}
}

// addressSources lists where a user's address is looked for, in that order.
func addressSources(m *config.Mail) []string {
	sources := []string{when(m.Owners != nil, "users_file"), when(m.OwnersURL != "", "users_url"), when(m.Identifies, "the app (identify)"), "callers of the API"}
	return slices.DeleteFunc(sources, func(source string) bool { return source == "" })
}

// withHeaders gives only their names, since the values are secrets.
func withHeaders(header http.Header) string {
	return when(len(header) > 0, "; with "+join(slices.Sorted(maps.Keys(header)), " and "))
}
