//go:build unix

package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

func TestACrashLoopRefillsNothing(t *testing.T) {
	site, dir, checked := newSite(t), t.TempDir(), 0
	for round := range 15 {
		r := site.start("--state-dir", dir)
		for i := range 12 {
			checked += r.guess("mara", fmt.Sprintf("198.18.%d.1", round*12+i), 1)
		}
		time.Sleep(20 * time.Millisecond)
		r.Kill()
	}
	if t.Logf("%d guesses were checked", checked); checked < 10 || checked > 20 {
		t.Error("want 10 to 20")
	}
}

func TestABackupRestoresAllThatWasDecided(t *testing.T) {
	o, backups := operate(t, "{}"), t.TempDir()
	call := func(api webtest.Client, path, body string) webtest.Response {
		return api.Do("POST /api/v0/"+path, body, "Authorization: Bearer "+apiToken)
	}
	device := func(user string) string {
		token := webtest.Decode[struct{ Device string }](t, call(o.api, "trust", `{"user":"`+user+`","ip":"192.0.2.1"}`)).Device
		return fmt.Sprintf(`{"user":%q,"device":%q}`, user, token)
	}
	own, stolen := device("ida"), device("lin")
	o.fail(5, "mara", "192.0.2.7")
	o.run("slowdoor forget lin && slowdoor block odo", 0, "Blocked")

	file := write(t, backups, "backup.db", "an earlier backup")
	o.run("slowdoor backup "+file, 0, `^Saved \d+ bytes in \S+backup.db.\nTo restore it.*SLOWDOOR_SECRET`)
	o.run("slowdoor backup --json "+file, 0, `^{"file":"\S+backup.db","bytes":\d+}\n$`)
	o.run("ls -A "+backups+"; stat -c %a "+file, 0, `^backup.db\n600\n$`)
	o.Await("msg=backup_made")

	o.run("slowdoor backup $SLOWDOOR_STATE_DIR/state.db", 1, "is a server's own state file\nhint: ")
	o.run("slowdoor backup "+backups, 1, "is not an ordinary file\nhint: ")
	o.run("slowdoor backup "+backups+"/none/backup.db", 1, "cannot save the backup as .*\nhint: ")
	o.run("SLOWDOOR_ADMIN_TOKEN="+apiToken+" slowdoor backup "+file, 1, "is not the server's admin token")
	o.run("ulimit -f 0; slowdoor backup "+file, 1, "cannot save the backup as .*file too large")
	operate(t, "store: memory").run("slowdoor backup "+file, 1, "Only the disk store has backups")

	// The failures above have left the good backup in place. Restore it as the manual says.
	dir := t.TempDir()
	o.run(fmt.Sprintf("cp %s %s/state.db && cp $SLOWDOOR_STATE_DIR/secret %[2]s", file, dir), 0, "^$")
	o.Kill()
	for range 2 { // from the backup, and from what the first start has added to it
		p := slowdoor(t, []string{"SLOWDOOR_API_TOKEN=" + apiToken}, "serve", "--state-dir", dir)
		api := webtest.Client{T: t, Base: "http://" + p.Await(`api_listening address=(\S+)`)}
		type answer struct{ Lane, Reason string }
		for login, want := range map[string]answer{
			own:                                {Lane: "device"},
			stolen:                             {Lane: "stranger"},
			`{"user":"ida","ip":"192.0.2.1"}`:  {Lane: "known"},
			`{"user":"mara","ip":"192.0.2.7"}`: {Lane: "suspect", Reason: "locked"},
			`{"user":"odo"}`:                   {Reason: "blocked"},
		} {
			if got := webtest.Decode[answer](t, call(api, "check", login)); got != want {
				t.Errorf("%s: got %+v, want %+v", login, got, want)
			}
		}
		if got := call(api, "record", `{"user":"kim"}`); got.Status != http.StatusOK || p.Stop() != 0 {
			t.Errorf("got %d, and the log\n%s", got.Status, p.Output.String())
		}
	}
	if must(os.Stat(filepath.Join(dir, "state.db"))).Size() <= must(os.Stat(file)).Size() {
		t.Error("the restored file has not grown")
	}
}
