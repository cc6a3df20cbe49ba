//go:build unix

package e2e_test

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base32"
	"encoding/base64"
	bin "encoding/binary"
	"fmt"
	"net"
	"net/http/cookiejar"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const giteaPassword = appPassword

const giteaSettings = `RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %s
ROOT_URL = http://localhost:%[1]s%s/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
; A cheaper hash, so that 50 logins fit in max_wait on a busy machine.
PASSWORD_HASH_ALGO = pbkdf2_v1
[openid]
ENABLE_OPENID_SIGNIN = true
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Info
COLORIZE = false
logger.router.MODE =
logger.access.MODE = console
ACCESS_LOG_TEMPLATE = REQUEST {{.Ctx.Req.Method}} {{.Ctx.Req.UserAgent}}
`

// A gitea is a real Gitea, with a client that goes straight to it.
type gitea struct {
	*proctest.Process
	direct  webtest.Client
	dir     string
	command func(args ...string) *exec.Cmd
}

func startGitea(t *testing.T, users ...string) *gitea { return startGiteaWith(t, "", users...) }

// startGiteaWith takes further sections for its settings.
func startGiteaWith(t *testing.T, sections string, users ...string) *gitea {
	proctest.Need(t, "git")
	program := proctest.Need(t, "gitea")
	dir := sharedDir(t)
	address := proctest.FreeAddress()
	_, port, _ := net.SplitHostPort(address)
	settings := write(t, dir, "app.ini", fmt.Sprintf(giteaSettings, port, os.Getenv(appPathVariable))+sections)

	// Gitea refuses to run as root, and nobody may not be able to read the checkout.
	if os.Geteuid() == 0 {
		run(t, exec.Command("cp", program, dir))
		program = filepath.Join(dir, "gitea")
	}
	attr := unprivileged(t, dir)
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(program, append([]string{"--work-path", dir, "--config", settings}, args...)...)
		cmd.Dir, cmd.SysProcAttr = dir, attr
		cmd.Env = []string{"HOME=" + dir, "USER=gitea", "PATH=" + os.Getenv("PATH")}
		return cmd
	}

	run(t, command("migrate"))
	g := &gitea{direct: webtest.Client{T: t, Base: "http://" + address}, dir: dir, command: command}
	for _, user := range users {
		g.addUser(t, user)
	}
	provider := startProvider(t)
	run(t, command("admin", "auth", "add-oauth", "--name", "outside", "--provider", "gitea", "--key", "a", "--secret", "b", "--use-custom-urls", "true",
		"--custom-auth-url", provider+"/authorize", "--custom-token-url", provider+"/token", "--custom-profile-url", provider+"/user"))
	g.Process = proctest.Launch(t, command("web"))
	g.Await("Starting new Web server")
	proctest.AwaitListener(t, address)
	return g
}

func (g *gitea) addUser(t *testing.T, name string) {
	run(t, g.command("admin", "user", "create", "--username", name, "--email", name+"@example.com", "--password", giteaPassword, "--must-change-password=false"))
}

func (g *gitea) app() *realApp {
	return &realApp{name: "gitea", direct: g.direct, loginPage: "/user/login"}
}

// received counts, in Gitea's own log, the POSTs that had a User-Agent.
func (g *gitea) received(agent string) int {
	g.direct.Do("GET /api/healthz", "", "User-Agent: after-"+agent)
	g.Await("GET after-" + agent)
	return strings.Count(g.Output.String(), "REQUEST POST "+agent+"\n")
}

func basic(user string) string { return basicAs(user, giteaPassword) }

func basicAs(user, password string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// enrolSecondFactor turns on one-time codes for a user, through the web pages,
// and returns their secret.
func (g *gitea) enrolSecondFactor(t *testing.T, user string) string {
	const path = "/user/settings/security/two_factor/enroll"
	browser := webtest.Client{T: t, Base: g.direct.Base, Jar: must(cookiejar.New(nil))}
	browser.Do("POST /user/login", webtest.Form("user_name", user, "password", giteaPassword), webtest.FormType)
	page := browser.Do("GET "+path, "").Body
	find := func(pattern string) string {
		if m := regexp.MustCompile(pattern).FindStringSubmatch(page); m != nil {
			return m[1]
		}
		return ""
	}
	secret := find(`secret: ([A-Z2-7]{16,})`)
	form := webtest.Form("_csrf", find(`name="_csrf" value="(.*?)"`), "passcode", totp(secret, 0))
	if got := browser.Do("POST "+path, form, webtest.FormType); got.Header.Get("Location") != "/user/settings/security" {
		t.Fatalf("enrolling gave %d %v", got.Status, got.Header)
	}
	return secret
}

// totp returns the code of RFC 6238 for so many periods from now.
func totp(secret string, ahead int64) string {
	mac := hmac.New(sha1.New, must(base32.StdEncoding.WithPadding(base32.NoPadding).DecodeString(secret)))
	mac.Write(bin.BigEndian.AppendUint64(nil, uint64(time.Now().Unix()/30+ahead)))
	sum := mac.Sum(nil)
	return fmt.Sprintf("%06d", (bin.BigEndian.Uint32(sum[sum[19]&15:])&0x7fffffff)%1_000_000)
}
