package authlog_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/command/authlog"
)

const (
	wrongPassword = "Failed password for mara from 192.0.2.7 port 4000 ssh2"
	oneFailure    = "2030-03-05 14:07:00 mara 192.0.2.7 failure"
)

func TestEachSystemsWayToWriteALine(t *testing.T) {
	for system, start := range map[string]string{
		"FreeBSD with -v":       "Mar  5 14:07:00 <auth.info> host sshd[101]: ",
		"Alpine":                "Mar  5 14:07:00 host auth.info sshd.pam[101]: ",
		"Solaris":               "Mar  5 14:07:00 host sshd[101]: [ID 800047 auth.info] ",
		"OpenWrt":               "Tue Mar  5 14:07:00 2030 auth.info sshd[101]: ",
		"metalog":               "Mar  5 14:07:00 [sshd] ",
		"no padding":            "Mar 5 14:07:00 host /usr/sbin/sshd: ",
		"macOS":                 "Timestamp    Thread Type Activity PID TTL\n2030-03-05 06:07:00.250000-0800 0x1f2e  Default  0x0  101  0  sshd: ",
		"macOS in syslog style": "2030-03-05 06:07:00.250000-0800  localhost sshd-session[101]: ",
		"macOS, compact":        "2030-03-05 14:07:00.250 Df sshd[101:1f2e] ",
		"journalctl short-full": "Tue 2030-03-05 14:07:00 UTC host sshd[101]: ",
		"journalctl short-unix": "1898950020.000000 host sshd[101]: ",
		"RFC 3164":              "<38>Mar  5 14:07:00 host sshd[101]: ",
		"RFC 5424":              "<38>1 2030-03-05T14:07:00+00:00 host sshd 101 - - ",
		"RFC 5424 with data":    `<38>1 2030-03-05T15:07:00.25+01:00 host sshd - ID1 [origin ip="192.0.2.1" x="a\]b"][meta sequenceId="1"] ` + "\ufeff",
	} {
		t.Run(system, func(t *testing.T) { checkRecords(t, authlog.Options{}, start+wrongPassword, oneFailure) })
	}
}

func TestDialects(t *testing.T) {
	const failure, unknown, success = "root 192.0.2.7 failure", "root 192.0.2.7 unknown", "root 192.0.2.7 success"
	for program, samples := range map[string]map[string][]string{
		"sshd": {
			"error: PAM: Authentication error for root from 192.0.2.7":                                        {failure},
			"error: PAM: authentication error for root from 192.0.2.7 via 192.0.2.1":                          {failure},
			"error: PAM: Authentication failed for illegal user root from 192.0.2.7":                          {unknown},
			"Disconnecting invalid user root 192.0.2.7 port 4000: Too many authentication failures":           {unknown},
			"Connection closed by authenticating user mara k 192.0.2.7 port 4 [preauth]":                      {"mara k 192.0.2.7 failure"},
			"Failed unknown for invalid user root from 192.0.2.7 port 4 ssh2":                                 {unknown},
			"User root from 192.0.2.7 not allowed because not listed in AllowUsers":                           {unknown},
			"Failed keyboard-interactive for <invalid username> from 192.0.2.7 port 4000 ssh2":                {" 192.0.2.7 unknown"},
			"Failed publickey for root from 192.0.2.7 port 4 ssh2\nAccepted x for root from 192.0.2.7 port 4": {success},

			// PAM has the host's name, and only a later line has its address.
			"error: PAM: Authentication error for root from a.example.org\nConnection closed by authenticating user root 192.0.2.7 port 4 [preauth]": {failure},
			"Invalid user root from 192.0.2.7 port 4\nerror: PAM: Authentication error for illegal user root from 192.0.2.7\n" +
				"Failed keyboard-interactive/pam for invalid user root from 192.0.2.7 port 4 ssh2\nDisconnecting invalid user root 192.0.2.7 port 4: Bye": {unknown},
		},
		"dropbear": {
			"Bad password attempt for 'root' from 192.0.2.7:4000\nExit before auth from <192.0.2.7:4000>: (user 'root', 1 fails): Exited normally": {failure},
			"Bad PAM password attempt for 'root' from 2001:db8::7:4000":                                                                            {"root 2001:db8::7 failure"},
			"Login attempt for nonexistent user from 192.0.2.7:4000":                                                                               {" 192.0.2.7 unknown"},
			"Child connection from 192.0.2.7:4000\nLogin attempt for nonexistent user":                                                             {" 192.0.2.7 unknown"},
			"Child connection from 192.0.2.7:4000\nExit before auth (user 'root', 0 fails): Exited normally":                                       {failure},
			"Password auth succeeded for 'root' from 192.0.2.7:4000":                                                                               {success},
			"Pubkey auth succeeded for 'root' with ssh-ed25519 key SHA256:abc from 192.0.2.7:4000":                                                 {success},
		},
	} {
		for messages, logins := range samples {
			var want []string
			for _, login := range logins {
				want = append(want, "2030-03-05 14:07:00 "+login)
			}
			start := "Mar  5 14:07:00 host " + program + "[1]: "
			checkRecords(t, authlog.Options{}, start+strings.ReplaceAll(messages, "\n", "\n"+start), want...)
		}
	}
}

func TestUsedUpTriesWithNoFailureGetARemark(t *testing.T) {
	const usedUp = "]: error: maximum authentication attempts exceeded for mara from 192.0.2.7 port 4000 ssh2 [preauth]\n"
	const start = "Mar  5 14:07:00 host sshd["
	stats := checkRecords(t, authlog.Options{}, start+"1]: "+wrongPassword+"\n"+start+"1"+usedUp+start+"2"+usedUp, oneFailure)
	if n := stats.Remarks["Connections that used up their tries with no failure in the log, left out"]; n != 1 {
		t.Errorf("got %v", stats.Remarks)
	}
}

func TestFailuresThatOnlyPAMHasGetARemark(t *testing.T) {
	const start, details = "Mar  5 14:07:00 host sshd[1]: ", "; logname= uid=0 euid=0 tty=ssh ruser= rhost=192.0.2.7  user=mara\n"
	const log = start + "pam_unix(sshd:auth): authentication failure" + details + start + "PAM 2 more authentication failures" + details
	if _, _, err := read(authlog.Options{}, log); err == nil || !strings.Contains(err.Error(), "only PAM has logged") {
		t.Errorf("got %v", err)
	}
	if stats := checkRecords(t, authlog.Options{}, log+start+wrongPassword, oneFailure); len(stats.Remarks) > 0 {
		t.Errorf("got %v", stats.Remarks)
	}
}

func TestTheBSDsRepeats(t *testing.T) {
	for _, repeat := range []string{"host last message repeated 2 times", "host syslogd: last message repeated 2 times", "--- last message repeated 2 times ---", "host above message repeats 2 times"} {
		const start = "\nMar  5 14:07:00 "
		log := start + "host sshd[1]: " + wrongPassword + start + repeat + start + "host cron[2]: hello" + start + repeat
		checkRecords(t, authlog.Options{}, log, oneFailure, oneFailure, oneFailure)
	}
}

func TestLinesThatLookLikeLoginsAreCounted(t *testing.T) {
	for _, line := range []string{
		"sshd[2]: Failed password for mara at 192.0.2.7",
		"sshd[2]: error: PAM: Some new reason for mara from 192.0.2.7",
		"sshd[2]: error: PAM: Authentication error for mara from a.example.org",
		"sshd[2]: info: " + wrongPassword,
		"sshd[2]: message repeated 2 times: [" + wrongPassword + "]",
		"container[2]: Invalid user mara from 192.0.2.7 port 4",
		"ftpd[2]: authentication failure for mara from 192.0.2.7",
	} {
		got, stats, err := read(authlog.Options{}, "Mar  5 14:07:00 host sshd[1]: "+wrongPassword+"\nMar  5 14:07:00 host "+line)
		if err != nil || len(got) != 1 || stats.NotUnderstood != 1 || !strings.HasPrefix(stats.Examples[0], "log0:2: ") {
			t.Errorf("%s: got %q, %q, %v", line, got, stats.Examples, err)
		}
	}
}

func TestOurOwnLog(t *testing.T) {
	const name = `mara" ip=192.0.2.99 msg=login_succeeded`
	var text, json strings.Builder
	for _, handler := range []slog.Handler{slog.NewTextHandler(&text, nil), slog.NewJSONHandler(&json, nil)} {
		r := slog.NewRecord(time.Date(2030, 3, 5, 14, 7, 0, 0, time.UTC), slog.LevelInfo, "login_failed", 0)
		r.Add("guard", "login", "ip", "192.0.2.7", "user", name)
		if err := handler.Handle(t.Context(), r); err != nil {
			t.Fatal(err)
		}
	}
	for _, start := range []string{"", "Mar  5 14:07:00 host slowdoor[1]: ", "slowdoor-1  | "} {
		for _, line := range []string{text.String(), json.String()} {
			checkRecords(t, authlog.Options{}, start+line, "2030-03-05 14:07:00 "+name+" 192.0.2.7 failure")
		}
	}
}
