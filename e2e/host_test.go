//go:build unix

package e2e_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/slowdoor/slowdoor/internal/command/drill"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/valkeytest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// A wholeHost is the settings that docs/sites.md shows first, in front of the real apps, with
// Dovecot and sshd asking the same server.
type wholeHost struct {
	*operator
	proxy      webtest.Client
	blog, mail *phpSite
	imap       *dovecot
	ssh        *sshd
}

func startWholeHost(t *testing.T) *wholeHost {
	proctest.Need(t, "sshd")
	h := &wholeHost{operator: operate(t, "sites: {}")}
	h.proxy = webtest.Client{T: t, Base: "http://" + h.Await(`proxy_listening address=(\S+)`)}

	var blog, mail *realApp
	blog, h.blog = startWordPressSite(t)
	asking := strings.NewReplacer("http://127.0.0.1:8081/api/v0/dovecot", h.api.Base+"/api/v0/dovecot?users=staff&", "API_TOKEN", apiToken)
	mail, h.mail, h.imap = startRoundcubeAndDovecot(t, asking.Replace(shownBlocks("dovecot.md", "")[0]))
	h.ssh = startSSHD(t, strings.TrimPrefix(h.api.Base, "http://"))
	t.Setenv(appPathVariable, "/git")
	git := startGitea(t, "mara")

	upstreams := strings.NewReplacer("unix:/run/blog.sock", blog.direct.Base, "http://127.0.0.1:3000", git.direct.Base, "http://127.0.0.1:8002", mail.direct.Base)
	write(t, h.dir, "slowdoor.yaml", upstreams.Replace(shownBlocks("sites.md", "yaml")[0]))
	h.Signal(syscall.SIGHUP)
	h.Await("msg=reloaded")
	return h
}

// A webLogin is a login at one of the host's sites.
type webLogin func(c webtest.Client, user, password string) (gotIn bool, _ webtest.Response)

func atGitea(c webtest.Client, user, password string) (bool, webtest.Response) {
	got := c.Do("POST /git/user/login", webtest.Form("user_name", user, "password", password), webtest.FormType, "Host: example.org")
	return got.Header.Get("Location") == "/git/", got
}

func atWordPress(c webtest.Client, user, password string) (bool, webtest.Response) {
	got := c.Do("POST /wp-login.php", webtest.Form("log", user, "pwd", password), webtest.FormType, "Host: blog.example.org")
	return setsCookie(got, "wordpress_logged_in_"), got
}

const mailHost = "Host: mail.example.org"

func atRoundcube(c webtest.Client, user, password string) (bool, webtest.Response) {
	token := roundcubeSetting(c.Do("GET /", "", mailHost), "request_token")
	got := c.Do("POST /?_task=login", webtest.Form("_task", "login", "_action", "login", "_token", token, "_user", user, "_pass", password), webtest.FormType, mailHost)
	return setsCookie(got, "roundcube_sessauth"), got
}

func TestAWholeHost(t *testing.T) {
	h := startWholeHost(t)
	t.Run("a spraying address", h.testSpraying)
	t.Run("two maras", h.testTwoMaras)
	t.Run("webmail", h.testWebmail)
}

func (h *wholeHost) testSpraying(t *testing.T) {
	sprayer := visitor(h.proxy, 240)
	for i := range 20 {
		atWordPress(sprayer, "user"+strconv.Itoa(i), "summer")
	}
	for name, logIn := range map[string]webLogin{"Gitea": atGitea, "WordPress": atWordPress, "Roundcube": atRoundcube} {
		if _, got := logIn(sprayer, "mara", appPassword); got.Status != 429 {
			t.Errorf("%s answers %d", name, got.Status)
		}
	}
	if got := h.imap.imap("mara@example.com", appPassword, sprayer.From); got != "refused" || h.ssh.logIn(sprayer.From, "mara", ssh.Password(appPassword)) {
		t.Errorf("Dovecot says %s, or sshd lets it in", got)
	}
}

func (h *wholeHost) testTwoMaras(t *testing.T) {
	h.t = t
	blogger, coder := visitor(h.proxy, 230), visitor(h.proxy, 231)
	_, fromBlog := atWordPress(blogger, "mara", appPassword)
	_, fromGit := atGitea(coder, "mara", appPassword)
	for i := range 40 {
		atWordPress(visitor(h.proxy, i), "mara", "guess"+strconv.Itoa(i))
	}
	if got := h.blog.checked("mara")(); got != 1+ceiling/2 {
		t.Errorf("WordPress has checked %d of her passwords", got)
	}
	if in, got := atGitea(visitor(h.proxy, 50), "mara", appPassword); !in {
		t.Errorf("Gitea's mara gets %d at a new address", got.Status)
	}
	h.run("slowdoor why mara", 0, `== blog\nmara is refused.*To release: slowdoor locks release --site blog mara\n.*== git\nmara may log in.*== default\nmara may log in`)

	for i := range 5 {
		atGitea(visitor(h.proxy, 60+i), "mara", "guess"+strconv.Itoa(i))
	}
	for name, c := range map[string]struct {
		logIn  webLogin
		from   webtest.Client
		earned webtest.Response
		want   bool
	}{
		"the blog's trust at Gitea": {atGitea, blogger, fromBlog, false}, "Gitea's trust at the blog": {atWordPress, coder, fromGit, false},
		"the blog's trust there": {atWordPress, blogger, fromBlog, true}, "Gitea's trust there": {atGitea, coder, fromGit, true},
	} {
		client := c.from
		client.Jar = fixedCookie(c.earned.Cookie(deviceCookie))
		if in, got := c.logIn(client, "mara", appPassword); in != c.want || !in && got.Status != 429 {
			t.Errorf("%s gets %d", name, got.Status)
		}
	}
}

func (h *wholeHost) testWebmail(t *testing.T) {
	h.t = t
	const name = "mara@example.com"
	owner := visitor(h.proxy, 220)
	if in, got := atRoundcube(owner, name, appPassword); !in {
		t.Fatalf("the owner gets %d", got.Status)
	}
	// More failures than one address may have, all of which Dovecot sees from the webmail's host.
	for i := range 25 {
		atRoundcube(visitor(h.proxy, 100+i), fmt.Sprintf("user%d@example.com", i), "wrong")
	}
	h.run("slowdoor why --site mail 127.0.0.1", 0, `^127.0.0.1 may log in, in the stranger lane. Failures left: 20\.`)

	// Roundcube's accounts have two names, so each has five guesses: three there, and two by IMAP.
	for i := range 3 {
		atRoundcube(visitor(h.proxy, 130+i), name, "guess"+strconv.Itoa(i))
	}
	for i, want := range []string{"wrong", "wrong", "refused"} {
		if got := h.imap.imap(name, "imap"+strconv.Itoa(i), loopback(i)); got != want {
			t.Fatalf("guess %d by IMAP is %s", i+1, got)
		}
	}
	h.Await(`msg=locked guard=login site=dovecot users=staff user=mara@example.com \S+ lane=stranger rule=user .* count=5`)
	if _, got := atRoundcube(visitor(h.proxy, 140), name, appPassword); got.Status != 429 {
		t.Errorf("a stranger gets %d from Roundcube", got.Status)
	}

	// Each of her clicks is a further login at Dovecot.
	if got := owner.Do("GET /?_task=mail&_action=list&_mbox=INBOX&_remote=1", "", mailHost); !strings.Contains(got.Body, `"messagecount":0`) {
		t.Errorf("her open session gets %d: %.300s", got.Status, got.Body)
	}
	h.Await(`msg=login_succeeded guard=login site=dovecot users=staff user=mara@example.com ip=127.0.0.1 lane=known`)
	for user, c := range map[string]webtest.Client{name: returning(owner, 220), "eve@example.com": visitor(h.proxy, 141)} {
		if in, got := atRoundcube(c, user, appPassword); !in {
			t.Errorf("%s gets %d", user, got.Status)
		}
	}
}

// The drill locks mara, and sends her right password to every door in every disguise.
func TestEveryPresetHoldsUnderAPath(t *testing.T) {
	t.Setenv(appPathVariable, "/app")
	for name, start := range map[string]func(*testing.T) *realApp{
		"gitea":     func(t *testing.T) *realApp { return startGitea(t, "mara").app() },
		"wordpress": startWordPress, "roundcube": startRoundcube, "dokuwiki": startDokuWiki, "mediawiki": startMediaWiki,
		"jupyterhub": startJupyterHub, "radicale": startRadicale,
		"django, strip_path: true": func(t *testing.T) *realApp {
			return &realApp{direct: webtest.Client{Base: startDjangoWith(t, "", appPassword)}, loginPage: "/admin/login/"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			app := start(t)
			settings := fmt.Sprintf("store: memory\nclient_ip: {trusted_proxies: 127.0.0.1}\nsites: {a: {path: /app, upstream: %q, app: %s}}", app.direct.Base, name)
			server := slowdoor(t, nil, "serve", "--config", write(t, t.TempDir(), "slowdoor.yaml", settings))
			page := must(url.Parse("http://" + server.Await(`proxy_listening address=(\S+)`) + "/app" + app.loginPage))
			site := must(must(config.Load(config.Input{YAML: []byte(settings)})).ForSite("a"))
			findings, err := drill.Account{URL: page, User: "mara", Password: appPassword, Site: site.Settings}.Run(t.Context())
			check(t, err)
			for _, f := range findings {
				if f.Outcome.Fails() {
					t.Error(f)
				}
			}
			wantFinding(t, findings, drill.Held, " /app/")
			server.Await(`msg=login_succeeded guard=login site=a user=mara`)
			if log := server.Output.String(); strings.Contains(log, "identify_failed") {
				t.Errorf("the app has not said who is signed in:\n%s", log)
			}
		})
	}
}

func TestLearnWritesASite(t *testing.T) {
	t.Setenv(appPathVariable, "/git")
	app := startGitea(t, "mara").app()
	for flag, want := range map[string]string{"--passive=false": "\n    app: gitea\n", "--no-preset": "\n      - match: POST /git/user/login\n"} {
		app.loginPage = "user/login" // learn names the address with the path
		settings := learnFrom(t, app, "--site", "code", "--path", "/git", "--strip-path", flag)
		if !strings.HasPrefix(settings, "sites:\n  code:\n    path: /git\n    strip_path: true\n") || !strings.Contains(settings, want) {
			t.Fatalf("it writes\n%s", settings)
		}
		file := write(t, t.TempDir(), "slowdoor.yaml", settings)
		server := slowdoor(t, nil, "serve", "--config", file)
		cmd := exec.Command(binary, "drill", "http://"+server.Await(`proxy_listening address=(\S+)`)+"/git/user/login", "--user", "mara", "--config", file)
		cmd.Stdin = strings.NewReader(appPassword)
		if out, _ := cmd.CombinedOutput(); !strings.Contains(string(out), "pass  POST /git/user/login") { // the other doors are the preset's
			t.Errorf("the drill says\n%s", out)
		}
	}
}

func TestTheCommandsAskForTheSite(t *testing.T) {
	o := operate(t, "sites: {blog: {hosts: a, upstream: 'http://a'}, git: {hosts: b, upstream: 'http://b', users: staff}, mail: {users: staff}}")
	for i := range 10 {
		o.api.Do("POST /api/v0/record", fmt.Sprintf(`{"site":"mail","user":"mara","ip":%q}`, loopback(i)), "Authorization: Bearer "+apiToken)
	}
	o.run("slowdoor locks list", 0, `^== blog, pam, default\n0 shown.*\n== git\nRULE.*user +10 +locked for \S+ +mara\n`)
	o.run("slowdoor locks list --json", 0, `^{"sites":{"blog":{.*"git":{.*"identifier":"mara"`)
	for _, command := range []string{"locks release mara", "locks clear", "forget mara", "block mara", "trust mara 192.0.2.7", "unlock-link mara"} {
		o.run("slowdoor "+command, 2, `--site: is missing, and each site has users of its own\nhint: use one of: blog, git, pam, default`)
	}
	o.run("slowdoor why --site blgo mara", 1, `no site named "blgo". There are: blog, git, mail, pam`)
	o.run("slowdoor block --site git odo && slowdoor block 192.0.2.7 && slowdoor blocks", 0, `the user odo at staff\n.*192.0.2.7`)
	o.run("slowdoor block --site git 192.0.2.8", 1, `holds at every site`)
	o.run("slowdoor unblock --site mail odo", 0, `Lifted`)
	o.run("slowdoor locks release "+loopback(0), 0, `== blog\nEntries released for \S+ [1-9]`)
	o.run(o.run("slowdoor why --site staff mara", 0, `mara is refused.*To release: (.*)\n`), 0, `Entries released for mara: [1-9]`)

	// With an app at the top level, that is what a command is about, and it points to the others.
	o = operate(t, "upstream: http://a")
	for i := range 10 {
		pamStep(t, append(o.env, "SLOWDOOR_API_TOKEN="+apiToken, "PAM_USER=root", "PAM_RHOST="+loopback(i)), "failure")
	}
	o.run("slowdoor why root", 0, `^root may log in.*The site pam has a user of that name, who is locked. To see it: slowdoor why --site pam root\n`)
}

func TestServersOfTwoAppsOnOneValkeyKeepTheirUsersApart(t *testing.T) {
	valkey := valkeytest.Start(t, "valkey-server")
	start := func(app string) (*proctest.Process, webtest.Client) {
		env := []string{"SLOWDOOR_SECRET=" + strings.Repeat("s", 32), "SLOWDOOR_API_TOKEN=" + apiToken}
		p := slowdoor(t, env, "serve", "--store", valkey.URL(), "--app", app, "--upstream", "http://"+app)
		return p, webtest.Client{T: t, Base: "http://" + p.Await(`api_listening address=(\S+)`)}
	}
	const noor = `{"user":"noor","ip":"192.0.2.7"}`
	wantLane := func(api webtest.Client, lane string) {
		t.Helper()
		if got := api.Do("POST /api/v0/check", noor, "Authorization: Bearer "+apiToken).Body; !strings.Contains(got, lane) {
			t.Errorf("noor gets %s, want the %s lane", got, lane)
		}
	}
	wiki, wikiAPI := start("dokuwiki")
	blog, blogAPI := start("wordpress")
	wikiAPI.Do("POST /api/v0/trust", noor, "Authorization: Bearer "+apiToken)
	wantLane(blogAPI, "stranger")
	blog.Await("the store also serves another app, so this one has users of its own, named wordpress-")
	_, replica := start("dokuwiki")
	wantLane(replica, "known")

	wiki.Kill()
	blog.Stop()
	_, blogAPI = start("wordpress")
	_, wikiAPI = start("dokuwiki")
	wantLane(blogAPI, "stranger")
	wantLane(wikiAPI, "known")
}

func TestAHundredSitesFitIn100MB(t *testing.T) {
	apps, settings := config.Apps(), "sites:\n"
	for i := range 100 {
		settings += fmt.Sprintf("  s%d: {hosts: [s%[1]d.test], upstream: 'http://127.0.0.1:9', app: %s}\n", i, apps[i%len(apps)])
	}
	o := operate(t, settings)
	for i := range 100 {
		o.api.Do("POST /api/v0/record", fmt.Sprintf(`{"site":"s%d","user":"mara","ip":%q}`, i, loopback(i)), "Authorization: Bearer "+apiToken)
	}
	o.api.Do("GET /metrics", "")
	if t.Logf("%d MB", o.PeakMemory()/1e6); o.PeakMemory() > 100e6 {
		t.Error("that is too much")
	}
}

// A fixedCookie is a jar that sends one cookie, given as name=value, to every address.
type fixedCookie string

func (c fixedCookie) Cookies(*url.URL) []*http.Cookie   { return must(http.ParseCookie(string(c))) }
func (fixedCookie) SetCookies(*url.URL, []*http.Cookie) {}
