package authlog

import (
	"regexp"
	"strconv"
	"strings"
)

// A dialect is one form of a message about a login.
type dialect struct {
	verdict verdict
	start   string // which saves trying the expression on most lines
	rest    *regexp.Regexp
}

var dialectParts = strings.NewReplacer(
	"UNKNOWN", `(?P<unknown>(?:invalid|illegal) user )?`, "USER", `(?P<user>.*)`, "NAME", `(?P<user>.*?)`,
	"HOST", `(?P<address>\S+)`, "PORT", `(?P<port>\d{1,5})`, "NOBODY", `(?P<unknown>)`)

func form(v verdict, start, rest string) dialect {
	return dialect{v, start, regexp.MustCompile("^" + dialectParts.Replace(rest))}
}

// dialects are the messages that [readCommon] does not know, and the first that fits is taken.
// USER takes as much as it can, and is for lines whose end only the server writes. NAME takes
// as little, and is for the others. NOBODY says that there is no such user.
var dialects = []dialect{
	// OpenSSH. The words after "PAM:" are the system's: Linux has "Authentication failure",
	// the BSDs and macOS "Authentication error", and Solaris "Authentication failed".
	form(failedInPAM, "error: PAM: ", `(?i:authentication (?:failure|failed|error)|permission denied|user not known[a-z ]*|unknown user|no account present for user|have exhausted[a-z ]*) for UNKNOWNUSER from HOST(?: via \S+)?$`),
	form(outOfTries, "error: maximum authentication attempts exceeded for ", `UNKNOWNUSER from HOST port PORT ssh2(?: \[preauth\])?$`),
	form(named, "Disconnecting invalid user ", `NOBODYNAME HOST port PORT: `),
	form(named, "", `(?:Connection \w+ by|Disconnected from|Disconnecting) authenticating user NAME HOST port PORT\b`),
	form(named, "Illegal user ", `NOBODYUSER from HOST(?: port PORT)?$`),
	form(named, "User ", `NOBODYNAME from HOST not allowed because `),
	form(named, "Failed none for ", `UNKNOWNUSER from HOST port PORT ssh\d$`),
	form(named, "Failed ", `(?:publickey|hostbased|gssapi\S*|unknown) for UNKNOWNNAME from HOST port PORT ssh\d(?:: |$)`),
	form(failed, "Failed password for ", `UNKNOWNNAME from HOST port PORT ssh1(?:: |$)`),

	// Dropbear, as on OpenWrt.
	form(connected, "Child connection from ", `\[?(?P<address>[^\s\]]+)\]?:PORT$`),
	form(failed, "", `[Bb]ad (?:PAM )?password attempt for 'USER' from <?HOST:PORT>?$`),
	form(failed, "Too-long password attempt for ", `'USER' from HOST:PORT$`),
	form(failed, "", `[Ll]ogin attempt for nonexistent userNOBODY(?: 'USER')?(?: from <?HOST:PORT>?)?$`),
	form(noLogin, "", `.* succeeded .*, extra auth required$`),
	form(accepted, "", `(?:(?:PAM )?[Pp]assword auth|[Pp]ubkey auth|Auth) succeeded (?:with blank password )?for 'NAME' (?:with .* )?from HOST:PORT$`),
	form(named, "Exit before auth", `(?: from <HOST:PORT>:)? \(user 'NAME', \d+ fails\)`),
	form(connected, "Exit before auth", ` from <HOST:PORT>`),

	// PAM's summary of failures that have their own lines.
	form(noLogin, "PAM ", `\d+ more authentication failure`),

	// What is left of these starts is a login in a form that is not known.
	form(unclear, "Failed ", `\S+ for `),
	form(unclear, "Accepted ", `\S+ for `),
	form(unclear, "error: PAM: ", `.* for .* from `),
	form(unclear, "", `(?:[Ii]nvalid user |(?:Disconnecting|Disconnected from|Connection \w+ by) (?:invalid|authenticating) user |[Bb]ad .*password attempt|.*auth succeeded)`),
}

func readDialect(line string) message {
	if (strings.HasPrefix(line, "pam_") || strings.HasPrefix(line, "authentication ")) && strings.Contains(line, "authentication failure; ") {
		return message{verdict: failedInModule}
	}
	// These are most of the lines that are about no login.
	for _, start := range []string{"pam_", "Received disconnect ", "Disconnected from user "} {
		if strings.HasPrefix(line, start) {
			return message{}
		}
	}
	mayNameUser := strings.Contains(line, " user") || strings.Contains(line, " for ")
	for _, d := range dialects {
		rest, ok := strings.CutPrefix(line, d.start)
		if !ok || d.start == "" && !mayNameUser {
			continue
		}
		if groups := d.rest.FindStringSubmatchIndex(rest); groups != nil {
			return d.message(rest, groups)
		}
	}
	if mayNameUser && looksLikeLogin(line) {
		return message{verdict: unclear}
	}
	return message{}
}

func (d dialect) message(rest string, groups []int) message {
	group := func(name string) (text string, found bool) {
		if i := d.rest.SubexpIndex(name); i >= 0 && groups[2*i] >= 0 {
			return rest[groups[2*i]:groups[2*i+1]], true
		}
		return "", false
	}
	m := message{verdict: d.verdict}
	m.user, _ = group("user")
	_, m.unknown = group("unknown")
	// Where a client has written both the name and the end of the line, either may imitate
	// the address. Then only the connection's other lines are believed.
	if m.unknown && m.verdict == named && strings.Count(rest, " port ") > 1 {
		return m
	}
	address, _ := group("address")
	port, _ := group("port")
	m.address = strings.Trim(address, "[]")
	m.port, _ = strconv.Atoi(port) // it is digits, or there is none
	return m
}
