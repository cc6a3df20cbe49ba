package learn

import (
	"fmt"
	"net/http"
	"strings"
)

// An entry is the settings that have been learned.
type entry struct {
	logins     []*loginEntry // the one that was seen first
	hasNames   bool
	takesEmail bool // the form says that it takes a name or an e-mail address
	onlyBasic  bool // the app reads any scheme as Basic, so the others have to be closed
	unsettled  []string
}

// doubt records something that could not be settled, and what to do about it.
func (e *entry) doubt(text string) { e.unsettled = append(e.unsettled, text) }

// A loginEntry is one item of logins. Its tests and hints are already YAML.
type loginEntry struct {
	match, when, secrets, drop         []string
	user, names, verify, session       string
	neutral, pending, failure, success string
	drill                              []string

	comments map[string]string // by setting
}

func (l *loginEntry) explain(setting, comment string) {
	if l.comments == nil {
		l.comments = map[string]string{}
	}
	l.comments[setting] = comment
}

func (l *loginEntry) setTests(p proposal, wrong *answer) {
	l.success = p.success.String()
	if wrong.Status >= http.StatusInternalServerError {
		p.failure = test{status: wrong.Status} // or it would count as no verdict
	}
	if !p.failure.isEmpty() {
		l.failure = p.failure.String()
	}
}

const otherDoors = "This is only the door that you used. The app may check passwords elsewhere too: an API, Basic, XML-RPC, a mobile app's login, a change of password."

func (e *entry) String() string {
	var b strings.Builder
	for _, text := range e.unsettled {
		writeComment(&b, "", "NOT SETTLED: "+text)
	}
	switch {
	case e.takesEmail:
		writeComment(&b, "", "The form takes a name or an e-mail address, so each of them gets half of an account's ceiling.")
		b.WriteString("guards: {login: {names_per_account: 2}}\n")
	case e.hasNames:
		writeComment(&b, "", "If an account can log in by its name and also by its e-mail address, add:")
		b.WriteString("# guards: {login: {names_per_account: 2}}\n")
	}
	writeComment(&b, "", otherDoors)
	b.WriteString("logins:\n")
	for i, login := range e.logins {
		login.write(&b)
		if i == 0 && login.user != "basic" {
			writeComment(&b, "    ", "If accounts can have a second factor, add a pending test for the answer that asks for it.")
		}
	}
	if e.onlyBasic {
		b.WriteString(closeOtherSchemes)
	}
	return b.String()
}

const closeOtherSchemes = `# The app reads a password from Authorization whatever its scheme, where it would not be counted.
closed:
  - match: "* /"
    when: {"header:Authorization": {not: "(?i)^(basic |$)"}}
    message: Only Basic is accepted in Authorization.
`

func (l *loginEntry) write(b *strings.Builder) {
	indent := "  - "
	set := func(setting, value string) {
		if value == "" || value == "[]" || value == "{}" {
			return
		}
		if comment := l.comments[setting]; comment != "" {
			writeComment(b, strings.Replace(indent, "- ", "", 1), comment)
		}
		b.WriteString(indent + setting + ": " + value + "\n")
		indent = "    "
	}
	setText := func(setting, text string) {
		if text != "" {
			set(setting, scalar(text))
		}
	}
	var conditions []string
	for _, source := range l.when {
		conditions = append(conditions, fmt.Sprintf("%q: .", source))
	}
	set("match", oneOrList(l.match))
	set("when", "{"+strings.Join(conditions, ", ")+"}")
	setText("user", l.user)
	l.explain("names", "Other names get a 400, since the app might read ma<b>ra as mara. Add any characters that your users' names have.")
	setText("names", l.names)
	set("secret", oneOrList(l.secrets))
	set("drop_cookies", list(l.drop))
	set("neutral", l.neutral)
	set("pending", l.pending)
	set("failure", l.failure)
	set("success", l.success)
	setText("session", l.session)
	if l.verify != "" {
		set("verify", "{get: "+scalar(l.verify)+"}")
	}
	set("drill", "{"+strings.Join(l.drill, ", ")+"}")
}

func writeComment(b *strings.Builder, indent, text string) {
	const width = 100
	line := indent + "#"
	for word := range strings.FieldsSeq(text) {
		if len(line)+1+len(word) > width {
			b.WriteString(line + "\n")
			line = indent + "#"
		}
		line += " " + word
	}
	b.WriteString(line + "\n")
}
