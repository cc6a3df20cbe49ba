package report_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/report"
)

func TestClientsTextIsSafeForATerminal(t *testing.T) {
	const hostile = "a\x1b[2J\r\nLocks\t\u202e\x9b\xff"
	place := report.Place{Site: hostile, Guard: hostile}
	leaders := []report.Leader{{Name: hostile, Realm: hostile, Count: 1, Place: place}}
	section := report.Section{Total: 1, Entries: []report.Entry{{
		Kind: hostile, Signal: hostile, Place: place, Realm: hostile, User: hostile, IP: hostile, Source: hostile, Rule: hostile, Detail: hostile, From: hostile, Replica: hostile,
	}, {Kind: slowdoor.EventSignalEnded, Signal: hostile}}}
	r := report.Report{
		Counts: report.Counts{Failures: 1}, ByGuard: []report.GuardCounts{{Place: place}, {}},
		Sources: leaders, Targets: leaders, Refused: leaders, Signals: section, Changes: section,
	}
	text := r.Text(time.UTC)
	if strings.Contains(text, "\nLocks") || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) || r == '\uFFFD' }) {
		t.Errorf("the text is %q", text)
	}
}
