//go:build unix

package e2e_test

import (
	"bufio"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// Dovecot's own delays are off, and it runs as one user.
const dovecotSettings = `
base_dir = DIR/run
state_dir = DIR/state
default_internal_user = USER
default_internal_group = GROUP
default_login_user = USER
first_valid_uid = 1
log_path = /dev/stderr
protocols = imap
listen = 127.0.0.1
ssl = no
disable_plaintext_auth = no
login_trusted_networks = 127.0.0.1
auth_failure_delay = 0
mail_location = maildir:DIR/mail/%u
userdb {
  driver = static
  args = uid=USER gid=GROUP
}
service anvil {
  chroot =
  unix_listener anvil-auth-penalty {
    mode = 0
  }
}
service imap-login {
  chroot =
  inet_listener imap {
    port = PORT
  }
}
`

// A dovecot is a real Dovecot, set up as the docs say.
type dovecot struct {
	t            *testing.T
	address, dir string
}

// copyDovecot makes Debian's build run from a new directory, so that it need not
// be installed as a service. Its two compiled-in paths get others of their length.
func copyDovecot(t *testing.T) (dir string) {
	program := must(filepath.EvalSymlinks(proctest.Need(t, "dovecot")))
	usr := filepath.Dir(filepath.Dir(program))
	dir = "/tmp/sd" + rand.Text()[:7]
	check(t, os.Mkdir(dir, 0o755))
	t.Cleanup(func() { os.RemoveAll(dir) })
	for from, to := range map[string]string{program: "/dovecot", usr + "/lib/dovecot": "/l", usr + "/bin/doveconf": "/dc"} {
		run(t, exec.Command("cp", "-a", from, dir+to))
	}
	paths := strings.NewReplacer("/usr/lib/dovecot", dir+"/l", "/usr/bin/doveconf", dir+"/dc")
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		return os.WriteFile(path, []byte(paths.Replace(string(must(os.ReadFile(path))))), 0)
	}))
	return dir
}

// startDovecot can have its passdb add a domain to each name.
func startDovecot(t *testing.T, api string, renames bool) *dovecot {
	blocks := shownBlocks("dovecot.md", "")
	documented, name := blocks[0], "%u"
	if renames {
		documented, name = documented+blocks[1], "%n@example.org"
	}
	passdb := "passdb {\n  driver = static\n  args = password={PLAIN}open-sesame user=" + name + "\n}\n"
	return launchDovecot(t, passdb+strings.NewReplacer("http://127.0.0.1:8081", api, "API_TOKEN", apiToken).Replace(documented))
}

// launchDovecot starts Dovecot with further settings, which must have a passdb.
func launchDovecot(t *testing.T, further string) *dovecot {
	d := &dovecot{t: t, address: proctest.FreeAddress(), dir: copyDovecot(t)}
	attr := unprivileged(t, d.dir)
	uid := os.Geteuid()
	if attr.Credential != nil {
		uid = int(attr.Credential.Uid)
	}
	account := must(user.LookupId(strconv.Itoa(uid)))
	_, port, _ := net.SplitHostPort(d.address)
	settings := strings.NewReplacer("DIR", d.dir, "USER", account.Username, "GROUP", must(user.LookupGroupId(account.Gid)).Name, "PORT", port).Replace(dovecotSettings)
	file := write(t, d.dir, "dovecot.conf", settings+further)
	check(t, os.Chmod(file, 0o644))

	cmd := exec.Command(d.dir+"/dovecot", "-F", "-c", file)
	cmd.SysProcAttr = attr
	proctest.Launch(t, cmd).Await("starting up")
	return d
}

// ask sends lines on a new connection, and returns the first answer that starts with a prefix.
func (d *dovecot) ask(network, address, lines string, prefixes ...string) string {
	conn := must(net.Dial(network, address))
	defer conn.Close()
	fmt.Fprint(conn, lines)
	for answers := bufio.NewScanner(conn); answers.Scan(); {
		for _, prefix := range prefixes {
			if strings.HasPrefix(answers.Text(), prefix) {
				return answers.Text()
			}
		}
	}
	d.t.Fatal("Dovecot hung up")
	return ""
}

func verdict(answer string) string {
	switch {
	case strings.Contains(answer, "Too many attempts"):
		return "refused"
	case strings.Contains(answer, "OK"):
		return "right"
	}
	return "wrong"
}

func (d *dovecot) imap(user, password, ip string) string {
	return verdict(d.ask("tcp", d.address, fmt.Sprintf("a ID (\"x-originating-ip\" %q)\r\nb LOGIN %s %s\r\n", ip, user, password), "b "))
}

// smtp asks as Postfix does, with no session id.
func (d *dovecot) smtp(user, password, ip string) string {
	return d.plain("\x00"+user+"\x00"+password, ip)
}

func (d *dovecot) plain(message, ip string) string {
	plain := base64.StdEncoding.EncodeToString([]byte(message))
	lines := fmt.Sprintf("VERSION\t1\t0\nCPID\t%d\nAUTH\t1\tPLAIN\tservice=smtp\tnologin\trip=%s\tresp=%s\n", guesses.Add(1), ip, plain)
	return verdict(d.ask("unix", filepath.Join(d.dir, "run/auth-client"), lines, "OK", "FAIL"))
}

func TestDovecot(t *testing.T) { testDovecot(t, false) }

func TestADovecotThatChangesNames(t *testing.T) { testDovecot(t, true) }

func testDovecot(t *testing.T, renames bool) {
	p := slowdoor(t, []string{"SLOWDOOR_API_TOKEN=" + apiToken, "SLOWDOOR_ADMIN_TOKEN=" + adminToken}, "serve")
	api := webtest.Client{T: t, Base: "http://" + p.Await(`api_listening address=(\S+)`)}
	d := startDovecot(t, api.Base, renames)
	want := func(what, got, want string) {
		t.Helper()
		if got != want {
			t.Fatalf("%s: %s, want %s", what, got, want)
		}
	}
	// Dovecot does not wait for its reports, so they may still be on their way.
	awaitCount := func(user string, failures int) {
		t.Helper()
		entry := fmt.Sprintf(`"identifier":%q,"attempts":%d,"in_flight":0`, user, failures)
		webtest.Eventually(t, entry, func() bool {
			return strings.Contains(api.Do("GET /api/v0/meta/login-rate-limit?include=all", "", "Authorization: Bearer "+adminToken).Body, entry)
		})
	}

	want("the owner", d.imap("mara", sitePassword, "192.0.2.1"), "right")
	p.Await("login_succeeded")
	for i := range 5 {
		want("a guess", d.imap("mara", strconv.Itoa(i), "198.51.100.1"), "wrong")
	}
	for i := range 20 {
		want("a further guess", d.imap("mara", sitePassword+strings.Repeat("x", i), "198.51.100.1"), "refused")
		want("a login that Dovecot only reports", d.plain("odo\x00mara\x00"+strconv.Itoa(i+5), "198.51.100.1"), "wrong")
	}
	awaitCount("mara", 5)

	for i := range 5 {
		want("a guess by SMTP", d.smtp("mara", "smtp"+strconv.Itoa(i), fmt.Sprintf("198.18.%d.1", i)), "wrong")
	}
	awaitCount("mara", 10)
	if got := api.Do("POST /api/v0/attempts", `{"user":"mara","ip":"203.0.113.1"}`, "Authorization: Bearer "+apiToken); got.Status != 429 {
		t.Errorf("the web login's ceiling is not spent: %d", got.Status)
	}
	want("a new address", d.smtp("mara", sitePassword, "203.0.113.1"), "refused")
	for range 12 {
		want("the known address", d.imap("mara", sitePassword, "192.0.2.1"), "right")
		want("the known address by SMTP", d.smtp("mara", sitePassword, "192.0.2.1"), "right")
	}

	for range 15 {
		if got := d.imap("odo", "old-password", "192.0.2.2"); got == "right" {
			t.Fatal("the old password works")
		}
	}
	want("the new password beside a stale client", d.imap("odo", sitePassword, "192.0.2.2"), "right")
	awaitCount("odo", 1)
}
