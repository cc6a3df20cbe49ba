//go:build unix

package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/certtest"
	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// An operator has a shell beside a running server.
type operator struct {
	*proctest.Process
	t   *testing.T
	api webtest.Client
	env []string
	dir string // has the state, and slowdoor.yaml
}

func operate(t *testing.T, settings string) *operator {
	dir := t.TempDir()
	state := "SLOWDOOR_STATE_DIR=" + dir
	p := slowdoor(t, []string{state, "SLOWDOOR_API_TOKEN=" + apiToken}, "serve", "--config", write(t, dir, "slowdoor.yaml", settings))
	address := p.Await(`api_listening address=(\S+)`)
	return &operator{p, t, webtest.Client{T: t, Base: "http://" + address}, []string{
		state, "SLOWDOOR_API_LISTEN=" + address, pathWithBinary(),
	}, dir}
}

func pathWithBinary() string { return "PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH") }

func (o *operator) fail(times int, user, ip string) {
	for range times {
		o.api.Do("POST /api/v0/record", fmt.Sprintf(`{"user":"%s","ip":%q}`, user, ip), "Authorization: Bearer "+apiToken)
	}
}

// run returns the last group of a pattern that a shell line's output must match.
func (o *operator) run(line string, status int, pattern string) string {
	o.t.Helper()
	cmd := exec.Command("bash", "-c", line)
	cmd.Env = o.env
	out, _ := cmd.CombinedOutput() // the status is checked
	found := regexp.MustCompile("(?s)" + pattern).FindStringSubmatch(string(out))
	if cmd.ProcessState.ExitCode() != status || found == nil || strings.ContainsAny(string(out), "\x1b\u202e") {
		o.t.Fatalf("%s: want status %d and %s, got %v and\n%s", line, status, pattern, cmd.ProcessState, out)
	}
	return found[len(found)-1]
}

func TestWhyPrintsTheCommandThatReleases(t *testing.T) {
	o := operate(t, "{}")
	o.fail(5, "mara", "192.0.2.7")
	for inJSON, inShell := range map[string]string{
		"odo":                      "odo",
		`-\u001b[2J'\"$(id)\u202e`: `$'-\e[2J\'"$(id)\xe2\x80\xae'`,
	} {
		o.run("slowdoor trust -- "+inShell+" 203.0.113.1", 0, `Trusted`) // or the odd name would be hidden
		o.fail(5, inJSON, "198.51.100.1")
		o.run("slowdoor locks list", 0, `RULE .*user_ip +5 +locked for [\dms]+ +\S+\|198.51.100.1`)
		why := "slowdoor why --guard login -- " + inShell + " 198.51.100.1"
		release := o.run(why, 0, `is refused, in the suspect lane.\nRule user_ip has locked it after 5 failures of the kind that this rule counts. That ends in [45]m\S*, at \d{4}-.*To release: (.*)\n`)
		o.run(release, 0, `Entries released for .* at 198.51.100.1: [1-9]`)
		o.run(why, 0, `^[^\n]* may log in, in the stranger lane. Failures left: 5.\n\nKNOWN +LAST USED\naddress 203.0.113.1 +\d+s ago\n\nTHE OWNER'S ATTEMPTS.*\ntrusted .*\nSTRANGERS' ATTEMPTS.*\nfailed`)
	}
	o.run("slowdoor why MARA", 0, `^MARA is locked at the addresses below.*Add the user's address.*locked for \S+ +mara\|192.0.2.7.*To release: slowdoor locks release MARA\n`)
	o.run("slowdoor why mara 192.0.2.7 --json", 0, `^{"allowed":false,"lane":"suspect","remaining":0,"reason":"locked","rule":"user_ip",.*"entries":\[{`)
	o.Await(`msg=released guard=login user=(odo)`)
}

func TestWhyLeadsToTheRightRemedy(t *testing.T) {
	o := operate(t, "guards: {otp: {preset: code}, trial: {dry_run: true}}")
	failAt := func(guard string) {
		for range 5 {
			o.api.Do("POST /api/v0/record", `{"guard":"`+guard+`","user":"tina","ip":"192.0.2.7"}`, "Authorization: Bearer "+apiToken)
		}
	}
	failAt("otp")
	failAt("trial")
	o.Await(`msg=warning message="these guards are in a (dry run), and stop nothing yet: trial"`)
	o.run("slowdoor why tina 192.0.2.7 --guard trial", 0, `may log in.*locks of a dry run.*tina\|192.0.2.7\n(.*\n)?$`)
	o.run("slowdoor locks list", 0, `other guards, add --guard: otp, trial\n$`)
	o.run("slowdoor locks release tina", 0, `nothing has changed.\nThe guard otp has a lock of its own`)
	o.run("slowdoor why tina 192.0.2.7", 0, `^tina at 192.0.2.7 is refused at the guard otp.*To release: slowdoor locks release --guard otp tina 192.0.2.7\n$`)
	there := o.run("slowdoor why tina 192.0.2.7 --guard login", 0, `may log in.*The guard otp has a lock of its own. To see it: ([^\n]*)\n`)
	o.run(o.run(there, 0, `is refused.*\n\nTo release: (.*)`), 0, `: [1-9].\n$`)

	for i := range 10 {
		o.fail(1, "bob", fmt.Sprintf("198.18.%d.1", i))
	}
	o.run(o.run("slowdoor why bob 192.0.2.9", 0, `only this address in: ([^\n]*)`), 0, `Trusted bob`)
	if said := o.run("slowdoor why bob 192.0.2.9", 0, `may log in, in the known lane.*`); strings.Contains(said, "To release") {
		t.Errorf("a remedy is offered for nothing: %s", said)
	}

	o.fail(5, "odo", "203.0.113.1")
	o.run("slowdoor why 203.0.113.1", 0, `^203.0.113.1 is locked for the users below.*To release: slowdoor locks release 203.0.113.1\n`)
}

func TestLocksAreListedAndReleased(t *testing.T) {
	o := operate(t, "deny: [203.0.113.0/24]")
	o.run("slowdoor locks list", 0, `^0 shown. The guard has 0 locked, of 0 tracked.\n$`)
	for i, user := range []string{"mara", "odo", "192.0.9.9"} {
		o.fail(5, user, fmt.Sprintf("192.0.%d.7", i))
	}
	const list = "slowdoor locks list --rule user_ip "
	cursor := o.run(list+"--limit 2", 0, `2 shown.*add (\S+)`)
	o.run(list+cursor, 0, `1 shown[^\n]*\n$`)
	o.run(list+"--search ODO --json", 0, `"returned_entries":1,.*"identifier":"odo\|192.0.1.7"`)

	o.run("slowdoor locks release mara", 0, `for mara: [1-9]`)
	o.run("slowdoor locks release 192.0.1.7", 0, `for 192.0.1.7: [1-9]`)
	o.run(list, 0, `192.0.9.9\|192.0.2.7\n\n1 shown`)
	o.run(o.run("slowdoor why 192.0.9.9 ''", 0, `To release: (.*)`), 0, `: [1-9]`)
	o.run(list, 0, `^0 shown`)
	o.run("slowdoor locks clear --json", 0, `^{"cleared":[1-9]`)
	o.run("slowdoor locks list --all", 0, `of 0 tracked`)
	o.run("slowdoor why mara 203.0.113.5", 0, `is refused.\nThe address is on the deny list`)
}

func TestBlocksArePlacedExplainedAndLifted(t *testing.T) {
	o := operate(t, "allow: 203.0.113.5")
	o.run("slowdoor trust mara 203.0.113.5", 0, `Trusted`)
	o.run("slowdoor block 203.0.113.77/24 --for 7d", 0, `^Blocked 203.0.113.0/24 for 7d.\n$`)
	o.run(`slowdoor block $'Odo\e'`, 0, `^Blocked the user "Odo\\x1b" for 1h.\nIf the account has another name`)
	o.run("slowdoor blocks", 0, `^ENDS IN +WHO\n(7d|6d23h) +203.0.113.0/24\n\S+ +the user "Odo\\x1b"\n$`)
	o.run(o.run("slowdoor why mara 203.0.113.5", 0, `is refused.\nThere is a block on 203.0.113.0/24. That ends in .*To lift it: (.*)\n`), 0, `Lifted`)
	o.run(o.run("slowdoor why odo 192.0.2.1", 0, `a block on the user .*To lift it: (.*)\n`), 0, `^Lifted the block on the user odo`)
	o.run("slowdoor blocks", 0, `^Nothing is blocked`)
	o.Await(`msg=blocked ip=203.0.113.0/24 wait_seconds=(604800)`)
	o.Await(`msg=unblocked user="(Odo)`)

	o.run("slowdoor unblock odo", 1, `no block on exactly that`)
	o.run("slowdoor block 203.0.113.0/33", 2, `is not an address.*--user`)
	o.run("slowdoor block odo --for 0", 2, `--for: "0" is not`)
	o.run("slowdoor block odo --for 400d", 1, `366 days`)
	o.run("slowdoor block --user 192.0.2.1 --json", 0, `^{"user":"192.0.2.1","expires_in":3600}`)
	operate(t, "guards: {login: {fold: exact}}").run("slowdoor block ab && slowdoor block aB && slowdoor locks release ab && slowdoor blocks", 0, `WHO\n\S+ +the user aB\n$`)
	operate(t, "dry_run: true").run("slowdoor block odo", 0, `dry run`)
}

func TestTrustIsGivenAndForgotten(t *testing.T) {
	o := operate(t, "public_url: https://app.example\nguards: {login: {}, plain: {preset: layered}}")
	o.run("slowdoor trust mara 192.0.2.7", 0, `Trusted mara at 192.0.2.7`)
	o.run("slowdoor why mara 192.0.2.7", 0, `known lane`)
	o.run("slowdoor forget mara", 0, `Forgot`)
	o.run("slowdoor why mara 192.0.2.7", 0, `stranger lane`)
	o.run("slowdoor trust mara 192.0.2.7 --guard plain", 1, `no trusted lanes`)
	token := o.run(`echo "<$(slowdoor unlock-link mara)>"`, 0, `^It works once, within 1h.\n<https://app.example/\S+token=([\w-]+)>`)
	if got := o.api.Do("POST /api/v0/unlock", `{"token":"`+token+`"}`, "Authorization: Bearer "+apiToken); got.Status != 200 {
		t.Errorf("the link got %d %s", got.Status, got.Body)
	}
}

func TestCommandsExplainTheirFailures(t *testing.T) {
	o := operate(t, "{}")
	o.run("SLOWDOOR_ADMIN_TOKEN=wrong slowdoor locks list", 1, `the token in SLOWDOOR_ADMIN_TOKEN is not the server's admin token\nhint: `)
	o.run("SLOWDOOR_ADMIN_TOKEN="+apiToken+" slowdoor locks clear", 1, `not the server's admin token`)
	o.run("slowdoor locks list --state-dir "+t.TempDir(), 1, `cannot read the admin token from .*\nhint: `)
	o.run("slowdoor locks list --guard none", 1, `There is no guard named "none". There are: login.`)
	o.Await(`msg=api_call_invalid route=\S+ status=(401) ip=127.0.0.1`)
	o.run("slowdoor trust mara", 2, `follow this:\n  slowdoor trust mara 192`)
	o.run("slowdoor release mara", 2, `Did you mean this\?\s+locks`)
	o.run("slowdoor why mara nowhere", 2, `"nowhere" is not an IP address`)
	o.run("slowdoor locks lst", 2, `unknown command "lst"`)
	o.Stop()
	o.run("slowdoor why mara", 1, `no answer from the server at 127.0.0.1:.*\nhint: start it`)
	o.run("slowdoor version", 0, `^slowdoor version \S+\n$`)
	o.run("slowdoor completion bash | bash -n && slowdoor __complete locks re", 0, `^release\t`)
}

func TestCommandsAcceptOnlyTheServersCertificate(t *testing.T) {
	settings := func() string {
		cert, key := certtest.Write(t, t.TempDir())
		return fmt.Sprintf("api_tls: {cert_file: %s, key_file: %s}", cert, key)
	}
	own := settings()
	o := operate(t, own)
	o.run("slowdoor locks list --config "+write(t, t.TempDir(), "own.yaml", own), 0, `0 shown`)
	o.run("slowdoor locks list --config "+write(t, t.TempDir(), "other.yaml", settings()), 1, `not the one in api_tls`)
	o.run("slowdoor locks list", 1, `is not slowdoor's API\nhint: .*--config`)
}

func TestSecretsInTheWrongFieldReachNoFile(t *testing.T) {
	o := operate(t, "limits: [{name: api, key: user, rate: 1/day}]")
	for _, secret := range []string{"Plum-Tractor-91!", "0f3a9c2d17be4a6c5d8e0f3a9c2d17be4a6c5d8e", "Qw7Tractor2x"} {
		o.fail(5, secret, "192.0.2.7")
		o.run("slowdoor why '"+secret+"' 192.0.2.7", 0, `user_ip +5 +locked for \S+ +\(hidden:\w{8}\)\|192.0.2.7`)
		for _, want := range []int{200, 429} {
			if got := o.api.Do("POST /api/v0/limits/api", fmt.Sprintf(`{"key":%q}`, secret), "Authorization: Bearer "+apiToken); got.Status != want {
				t.Errorf("the limit answers %d, want %d", got.Status, want)
			}
		}
	}
	o.Stop()
	files := []string{o.Output.String()}
	for _, file := range must(filepath.Glob(strings.TrimPrefix(o.env[0], "SLOWDOOR_STATE_DIR=") + "/state*")) {
		files = append(files, string(must(os.ReadFile(file))))
	}
	kept := strings.ToLower(strings.Join(files, "\n"))
	if !strings.Contains(kept, "key=(hidden:") || strings.Contains(kept, "tractor") || strings.Contains(kept, "0f3a9c2d17be") {
		t.Errorf("the log and the state are:\n%q", strings.ReplaceAll(kept, "\x00", ""))
	}
}

func TestCommandsActOnTheAccountAndSayWhom(t *testing.T) {
	o := operate(t, "guards: {admin: {}}")
	call := func(path, body string) { o.api.Do("POST /api/v0/"+path, body, "Authorization: Bearer "+apiToken) }
	call("trust", `{"user":"mara","ip":"192.0.2.7","account":"mara","email":"mara@example.org","device_name":"laptop\u001b"}`)
	for i := range 10 {
		o.fail(1, "mara@example.org", fmt.Sprintf("198.18.%d.1", i))
		call("record", fmt.Sprintf(`{"realm":"acme","user":"tina","ip":"198.19.%d.1"}`, i))
	}
	const both = `mara, mara@example.org`

	o.run("slowdoor why mara", 0, `^mara is refused under the name mara@example.org.*Names: `+both+`.*slowdoor unlock-link mara@example.org\nA release would.*To release: `)
	o.run("slowdoor why mara --json", 0, `^{"allowed":false,`)
	o.run("slowdoor locks release Mara", 0, `nothing has changed.\nDid you mean mara, who has logged in\? Then: slowdoor locks release mara\n$`)
	o.run("slowdoor locks release mara", 0, `: [1-9]\d*.\nThat covers the account's names: `+both)
	o.run("slowdoor block mara", 0, `That covers the account's names: `+both)
	o.run("slowdoor trust mara 192.0.2.7", 0, `A block still refuses that login`)
	o.run(o.run("slowdoor why mara@example.org", 0, `is refused.*To lift it: (.*)\n`), 0, `^Lifted.*names: `+both)

	o.run("slowdoor why acme/tina", 0, `^acme/tina is refused.*To release: slowdoor locks release --realm acme tina\n$`)
	o.run("slowdoor block acme/tina", 1, `give the name alone, with the realm "acme"`)
	o.run("slowdoor locks release acme/tina", 0, `nothing has changed.*Then: slowdoor locks release --realm acme tina\n$`)
	o.run(o.run("slowdoor why tina", 0, `^tina is refused in a tenant.*To see it: ([^\n]*)`), 0, `^tina is refused, in the stranger lane`)

	o.run("slowdoor unlock-link 'mara '", 0, `has never logged in.\nDid you mean mara, .*slowdoor unlock-link mara\n`)
	o.run("slowdoor forget Mara", 1, `No device or address of Mara was known.*Then: slowdoor forget mara\n$`)
	o.run("slowdoor forget mara --guard admin", 1, `No device or address.*To forget those: slowdoor forget mara\n$`)
	device := o.run("slowdoor why mara", 0, `device (\w{8}) +\d+s ago +"laptop\\x1b" at 192.0.2.7`)
	o.run("slowdoor revoke mara@example.org "+device, 0, `^Revoked the device `+device)
	o.run("slowdoor revoke mara "+device, 1, `no such device`)
	o.run("slowdoor forget mara", 0, `^Forgot 0 devices and 1 address of `+both)
	o.run("slowdoor forget mara", 0, `^No device or address of mara was known`)
}

func TestOneTenantIsListedAlone(t *testing.T) {
	o := operate(t, "{}")
	for i, realm := range []string{"acme", "globex", ""} {
		for _, spelling := range []string{realm, realm, realm, strings.ToUpper(realm), strings.ToUpper(realm)} {
			o.api.Do("POST /api/v0/record", fmt.Sprintf(`{"realm":%q,"user":"tina","ip":"192.0.2.%d"}`, spelling, i), "Authorization: Bearer "+apiToken)
		}
		o.run("slowdoor block odo --for 1h --realm '"+realm+"'", 0, `odo`)
	}
	o.run("slowdoor block 203.0.113.0/24 --for 1h", 0, `203`)
	o.run("slowdoor locks list --realm ACME", 0, `^RULE[^\n]*\nuser_ip [^\n]* acme/tina\|192.0.2.0\n\n1 shown`)
	o.run("slowdoor blocks --realm ACME --json", 0, `^{"blocks":\[{"realm":"acme","user":"odo","expires_in":\d+}\]}`)
	if got := o.api.Do("POST /api/v0/attempts", `{"realm":"Acme","user":"odo"}`, "Authorization: Bearer "+apiToken); !strings.Contains(got.Body, `"blocked"`) {
		t.Errorf("another spelling of the realm gets round the block: %s", got.Body)
	}
}
