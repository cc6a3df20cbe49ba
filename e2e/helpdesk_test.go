//go:build unix

package e2e_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const helpDeskSettings = `
signals: off
public_url: https://example.org
client_ip: {trusted_proxies: 10.9.0.0/16}
allow: [10.8.0.0/16]
guards:
  login: {rules: {subnet: {max_failures: 30, window: 90s}}}
  otp: {preset: code}
  vpn: {}
sites:
  blog: {hosts: [blog.example.org], upstream: "http://127.0.0.1:9"}
  wiki: {hosts: [example.org], path: /wiki, upstream: "http://127.0.0.1:9", users: staff}
`

// A desk is an operator at the dashboard, and the users who call.
type desk struct {
	browser
	server *replica
	width  int
}

const phoneWidth = 360

// TestHelpDesk does an operator's jobs at a desktop, and on a phone in the dark. The jobs share
// a browser and a server, so each has its own names and addresses.
func TestHelpDesk(t *testing.T) {
	t.Parallel()
	for _, screen := range []struct {
		name, scheme string
		width        int
	}{{"desktop", "light", 1100}, {"phone", "dark", phoneWidth}} {
		s := &site{t: t, settings: write(t, t.TempDir(), "slowdoor.yaml", helpDeskSettings)}
		b := startBrowser(t)
		d := desk{b, s.start(), screen.width}
		check(t, chromedp.Do(b.ctx, chromedp.EmulateViewport(int64(d.width), 800)))
		b.useScheme(screen.scheme)
		must(chromedp.Call(b.ctx, emulation.SetTouchEmulationEnabled, emulation.SetTouchEmulationEnabledParams{Enabled: d.width == phoneWidth}))
		b.forbidMischief(d.server.api.Base)
		d.open("")
		d.enter("token", adminToken)

		for _, job := range []struct {
			name string
			do   func(desk)
		}{
			{"a remedy that helps the botnet", desk.letOnlyTheOwnerIn},
			{"success that did nothing", desk.missAnAccount},
			{"the wrong user", desk.actOnWhomTheFormNames},
			{"another name", desk.coverEveryName},
			{"another guard or tenant", desk.lookEverywhere},
			{"search", desk.search},
			{"moving rows", desk.tapAfterARefresh},
			{"one device", desk.revokeOneDevice},
			{"a block", desk.blockAddresses},
			{"rules and lanes", desk.explainTerms},
			{"sites", desk.chooseASite},
			{"no scripts", desk.workWithoutScripts},
		} {
			t.Run(screen.name+"/"+job.name, func(t *testing.T) {
				d.t, d.server.t, d.server.api.T = t, t, t
				job.do(d)
			})
		}
	}
}

// An apiLogin begins an attempt, and an identity settles it.
type apiLogin struct {
	Site   string `json:"site,omitempty"`
	Guard  string `json:"guard,omitempty"`
	Realm  string `json:"realm,omitempty"`
	User   string `json:"user,omitempty"`
	IP     string `json:"ip,omitempty"`
	Device string `json:"device,omitempty"`
}

type identity struct {
	Outcome    string `json:"outcome"`
	Account    string `json:"account,omitempty"`
	Email      string `json:"email,omitempty"`
	DeviceName string `json:"device_name,omitempty"`
}

// attempt returns whether the attempt was admitted, and any device token that it earned.
func (d desk) attempt(c apiLogin, end identity) (admitted bool, device string) {
	d.t.Helper()
	begun := d.server.call("POST /api/v0/attempts", string(must(json.Marshal(c))))
	if begun.Status == http.StatusTooManyRequests {
		return false, ""
	}
	id := webtest.Decode[struct{ Attempt string }](d.t, begun).Attempt
	settled := d.server.call("POST /api/v0/attempts/"+id, string(must(json.Marshal(end))))
	if settled.Status != http.StatusOK {
		d.t.Fatalf("an attempt gets %s, and its outcome %s", begun.Body, settled.Body)
	}
	return true, webtest.Decode[struct{ Device string }](d.t, settled).Device
}

func (d desk) logIn(c apiLogin, who identity) (device string) {
	d.t.Helper()
	who.Outcome = "success"
	admitted, device := d.attempt(c, who)
	if !admitted {
		d.t.Fatalf("%+v cannot log in", c)
	}
	return device
}

func (d desk) guess(c apiLogin, times int) (checked int) {
	for range times {
		if admitted, _ := d.attempt(c, identity{Outcome: "failure"}); admitted {
			checked++
		}
	}
	return checked
}

var bots int

// botnet makes twelve guesses from new subnets, which spends a name's ceiling.
func (d desk) botnet(c apiLogin) (checked int) {
	for range 12 {
		bots++
		c.IP = fmt.Sprintf("198.%d.%d.1", 18+bots/250%2, bots%250)
		checked += d.guess(c, 1)
	}
	return checked
}

// wantLane checks what a login would be told: its lane, or else why it is refused.
func (d desk) wantLane(c apiLogin, want string) {
	d.t.Helper()
	got := webtest.Decode[struct{ Lane, Reason string }](d.t, d.server.call("POST /api/v0/check", string(must(json.Marshal(c)))))
	if got.Reason != want && (got.Reason != "" || got.Lane != want) {
		d.t.Errorf("%+v gets %+v, want %s", c, got, want)
	}
}

func (d desk) open(page string) {
	d.t.Helper()
	check(d.t, chromedp.Do(d.ctx, chromedp.Navigate(d.server.api.Base+"/slowdoor/"+page)))
}

// find uses the frame's search box.
func (d desk) find(text string) {
	d.t.Helper()
	d.enter("who", text)
}

func evaluate[T any](d desk, script string) T {
	d.t.Helper()
	got, err := chromedp.Run(d.ctx, chromedp.Evaluate[T](script))
	check(d.t, err)
	return got
}

// wantAnswer checks the style of an action's answer, and its words.
func (d desk) wantAnswer(tone, words string) {
	d.t.Helper()
	got := evaluate[string](d, `(a => a.className + ": " + a.innerText)(document.getElementById("answer"))`)
	if !strings.HasPrefix(got, "notice "+tone+":") || !strings.Contains(got, words) {
		d.t.Errorf("the answer is %q, want %s with %q", got, tone, words)
	}
}

func (d desk) wantVerdict(want string) {
	d.t.Helper()
	if got := evaluate[string](d, `document.querySelector(".verdict h2").innerText`); got != want {
		d.t.Errorf("the verdict is %q, want %q", got, want)
	}
}

func (d desk) wantRemedies(want string) {
	d.t.Helper()
	if got := evaluate[string](d, `[...document.querySelectorAll(".remedies button")].map(b => b.innerText).join(", ")`); got != want {
		d.t.Errorf("the remedies are %q, want %q", got, want)
	}
}

// choose clicks what a selector names, which leads to another page.
func (d desk) choose(selector string) {
	d.t.Helper()
	_, err := chromedp.RunResponse(d.ctx, chromedp.Click(chromedp.CSS(selector)))
	check(d.t, err)
}

func (d desk) forget(user string) {
	d.t.Helper()
	d.press("Forget all of "+user+"'s", chromedp.Click(chromedp.CSS("summary")))
}

// look checks that the page fits the screen, and saves its picture if the test keeps any.
func (d desk) look(name string) {
	d.t.Helper()
	if width := evaluate[int](d, "document.documentElement.scrollWidth"); width > d.width {
		d.t.Errorf("the page %s is %d wide, on a screen of %d", name, width, d.width)
	}
	if flag.Lookup("test.artifacts").Value.String() == "true" {
		picture := must(chromedp.Run(d.ctx, chromedp.FullScreenshot(100)))
		check(d.t, os.WriteFile(filepath.Join(d.t.ArtifactDir(), fmt.Sprint(name, "-", d.width, ".png")), picture, 0o600))
	}
}

func (d desk) letOnlyTheOwnerIn() {
	mara, hotel := apiLogin{User: "mara", IP: "192.0.2.1"}, apiLogin{User: "mara", IP: "192.0.2.77"}
	d.logIn(mara, identity{Account: "mara", Email: "mara@example.org", DeviceName: "Firefox on Linux"})
	d.botnet(mara)

	d.find("mara")
	d.wantVerdict("Refused at the guard login")
	d.wantRemedies("Make unlock link, Release mara") // and no trust in the latest attempt's address
	d.see(`gives guessers a fresh budget[\s\S]*The owner's[^\n]*\s+Succeeded from 192.0.2.1\s[\s\S]*Strangers'[^\n]*\s+Refused from 198`)
	d.look("refused")
	d.choose(`#other-attempts a`)
	d.wantRemedies("")

	d.find("mara")
	d.enter("ip", hotel.IP)
	d.wantRemedies("Trust 192.0.2.77, Make unlock link, Release mara at 192.0.2.77")
	d.look("remedies")
	d.choose(".remedies button")
	d.wantAnswer("good", "192.0.2.77 is now a known address of mara and mara@example.org")
	d.wantVerdict("Allowed from 192.0.2.77")
	d.look("trusted")
	if checked := d.botnet(mara); checked > 0 {
		d.t.Errorf("the botnet has gained %d guesses", checked)
	}
	d.logIn(hotel, identity{})
}

func (d desk) missAnAccount() {
	stolen := apiLogin{User: "Ines Berg", IP: "192.0.2.2"}
	atVPN := apiLogin{Guard: "vpn", User: stolen.User, IP: stolen.IP}
	stolen.Device, atVPN.Device = d.logIn(stolen, identity{}), d.logIn(atVPN, identity{})

	for typed, shown := range map[string]string{"INES BERG": "INES BERG", "Ines Berg ": `"Ines Berg "`, "inesberg": "inesberg"} {
		d.open("user?" + webtest.Form("name", typed))
		d.press("Make unlock link")
		d.wantAnswer("warn", "No login was remembered under exactly that spelling. Did you mean Ines Berg?")
		check(d.t, chromedp.Do(d.ctx, chromedp.Click(chromedp.CSS("summary"))))
		d.choose("[value=forget]")
		d.wantAnswer("warn", "Nothing has changed. No device or address was known for "+shown+".")
		d.wantLane(stolen, "device")
	}
	d.look("nothing-changed")
	d.choose("#answer a")
	d.wantVerdict("Allowed")

	d.open("user?guard=otp&name=Ines+Berg")
	d.forget("Ines Berg")
	d.wantAnswer("good", "Forgot 2 devices and 2 addresses of Ines Berg, at login and vpn.")
	d.wantLane(stolen, "stranger")
	d.wantLane(atVPN, "stranger")
}

func (d desk) actOnWhomTheFormNames() {
	kofi, nour := apiLogin{User: "kofi", IP: "192.0.2.3"}, apiLogin{User: "nour", IP: "192.0.2.4"}
	kofi.Device, nour.Device = d.logIn(kofi, identity{}), d.logIn(nour, identity{})

	// Neither the search box nor the URL has a say.
	d.find("kofi")
	check(d.t, chromedp.Do(d.ctx, chromedp.SendKeys(chromedp.CSS("[name=who]"), "nour")))
	evaluate[bool](d, `history.replaceState(null, "", "user?name=nour"), true`)
	d.forget("kofi")
	d.wantAnswer("good", "Forgot 1 device and 1 address of kofi")
	d.wantLane(kofi, "stranger")
	d.wantLane(nour, "device")
}

func (d desk) coverEveryName() {
	byName, byMail := apiLogin{User: "lena", IP: "192.0.2.50"}, apiLogin{User: "lena@example.org", IP: "192.0.2.50"}
	d.logIn(apiLogin{User: "lena", IP: "192.0.2.5"}, identity{Account: "lena", Email: byMail.User})
	d.botnet(byMail)

	d.find("lena")
	d.wantVerdict("Refused at the guard login")
	d.see("As lena@example.org. Too many failures on this name")
	d.press("Release lena")
	d.wantAnswer("good", "entries of lena and lena@example.org at the guard login")
	d.wantLane(byMail, "stranger")
	d.wantVerdict("Allowed")

	d.find("Lena Holm <lena@example.org>")
	d.follow("Block lena…")
	d.see("Every login as lena and lena@example.org will be refused")
	d.wantLane(byName, "stranger")
	d.press("Block lena")
	d.wantAnswer("good", "Blocked lena and lena@example.org for 1 day.")
	d.wantLane(byName, "blocked")
	d.wantLane(byMail, "blocked")

	d.find("lena")
	d.wantVerdict("Refused by a block")
	d.seeNo(">Trusted<")
	d.look("blocked")
	d.press("Lift")
	d.wantAnswer("good", "Lifted the block on lena and lena@example.org.")
	d.wantLane(byMail, "stranger")
}

func (d desk) lookEverywhere() {
	d.logIn(apiLogin{User: "omar", IP: "192.0.2.6"}, identity{})
	d.guess(apiLogin{Guard: "otp", User: "omar", IP: "192.0.2.6"}, 5)
	d.find("omar")
	d.wantVerdict("Refused at the guard otp")
	d.wantRemedies("Release omar") // a code has no trusted lane
	d.look("other-guard")

	d.botnet(apiLogin{Realm: "acme", User: "tina"})
	for range 2 { // and again once a tina with no tenant has logged in
		d.find("tina")
		d.wantVerdict("A user of this name is refused in the tenant acme")
		d.logIn(apiLogin{User: "tina", IP: "192.0.2.7"}, identity{})
	}
	d.look("tenant")
	d.follow("acme/tina")
	d.wantVerdict("Refused at the guard login")
	d.find("acme/tina")
	d.press("Release acme/tina")
	d.wantLane(apiLogin{Realm: "acme", User: "tina", IP: "192.0.2.70"}, "stranger")

	d.guess(apiLogin{User: "pia", IP: "192.0.2.8"}, 5)
	d.find("pia")
	d.wantVerdict("Locked only at some addresses")
	d.wantRemedies("Make unlock link, Release pia")
	d.look("some-addresses")
	d.find("192.0.2.8")
	d.wantVerdict("Locked only for some users")
	d.look("address")
	d.find("pia 192.0.2.8")
	d.wantVerdict("Refused from 192.0.2.8 at the guard login")
}

func (d desk) search() {
	d.guess(apiLogin{User: "John Smith", IP: "192.0.2.9"}, 5)
	d.guess(apiLogin{User: "José", IP: "192.0.2.10"}, 5)
	for i := range 30 {
		d.guess(apiLogin{User: fmt.Sprint("user", i), IP: fmt.Sprint("203.0.113.", i)}, 1)
		d.guess(apiLogin{User: fmt.Sprint("user", i), IP: fmt.Sprint("2001:db8:1:2::", i)}, 1)
	}
	for typed, row := range map[string]string{
		"John Smith": "johnsmith at 192.0.2.9", "José": "jose at 192.0.2.10",
		"203.0.113.200": "203.0.113.0/24", "2001:db8:1:2::beef": "2001:db8:1:2::/64", "203.0.0.0/16": "203.0.113.0/24",
	} {
		d.open("locks")
		d.enter("q", typed)
		if got := evaluate[string](d, `[...document.querySelectorAll("tbody th")].map(th => th.innerText.trim()).join(", ")`); got != row {
			d.t.Errorf("a search for %s finds %q, want %q", typed, got, row)
		}
	}
	d.find("203.0.113.200")
	d.see("Refused at the guard login\\s+Anyone. Too many failures from this subnet")
	d.find("203.0.113.0/25")
	d.see(`203.0.113.0/24\s+subnet`)
	d.look("search")
}

type point struct{ X, Y float64 }

func (d desk) middleOf(selector string) point {
	return evaluate[point](d, "(e => { e.scrollIntoView({block: 'nearest'}); const r = e.getBoundingClientRect();"+
		"return {X: r.x + r.width/2, Y: r.y + r.height/2} })(document.querySelector(`"+selector+"`))")
}

// tap touches a point on the phone, and clicks it at the desktop. Nothing hovers there first.
func (d desk) tap(at point) {
	if d.width != phoneWidth {
		check(d.t, chromedp.Do(d.ctx, chromedp.MouseClickXY(at.X, at.Y)))
		return
	}
	must(chromedp.Call(d.ctx, input.DispatchTouchEvent, input.DispatchTouchEventParams{Type: "touchStart", TouchPoints: []*input.TouchPoint{{X: at.X, Y: at.Y}}}))
	must(chromedp.Call(d.ctx, input.DispatchTouchEvent, input.DispatchTouchEventParams{Type: "touchEnd", TouchPoints: []*input.TouchPoint{}}))
}

func (d desk) tapAfterARefresh() {
	row := func(n int) apiLogin {
		return apiLogin{User: fmt.Sprint("row", n), IP: fmt.Sprint("198.51.", 100+n, ".1")}
	}
	d.guess(row(2), 5)
	d.guess(row(4), 5)
	d.open("locks?q=row")
	aim := d.middleOf(`[aria-label^="Release row4"]`)

	// A new first row would put row2 where row4 is.
	d.guess(row(1), 5)
	d.see("There are changes")
	d.look("held")
	d.tap(aim)
	d.see("Released")
	d.wantAnswer("good", "Released row4 at 198.51.104.1 from the rule user_ip")
	d.wantLane(row(2), "locked")
	d.wantLane(row(4), "suspect")

	// A row that ends would pull the next one up. That waits until it is asked for.
	d.server.call("POST /api/v0/release", `{"user":"row1"}`)
	d.see(`There are changes[\s\S]*row1 at`)
	d.tap(d.middleOf("#changed"))
	webtest.Eventually(d.t, "row1 to go", func() bool { return evaluate[int](d, `document.querySelectorAll("tbody tr").length`) == 1 })
}

func (d desk) revokeOneDevice() {
	const markup = "<img src=x onerror=alert(1)>"
	laptop, phone := apiLogin{User: "ravi", IP: "192.0.2.11"}, apiLogin{User: "ravi", IP: "2001:db8:11::1"}
	laptop.Device, phone.Device = d.logIn(laptop, identity{DeviceName: markup}), d.logIn(phone, identity{DeviceName: "Safari on iPhone"})
	d.guess(laptop, 10)

	d.find("ravi")
	d.see(`Safari on iPhone[\s\S]*Trusted[\s\S]*alert\(1\)> [0-9a-f]{8}[^\n]*\s[^\n]*from 192.0.2.11\s+Demoted by device for 2\d:`)
	d.look("devices")
	d.choose(`[aria-label^="Revoke the device <img"]`)
	d.wantAnswer("good", "("+markup+") of ravi")
	d.choose(`[aria-label="Revoke the address 2001:db8:11::/64"]`)
	d.wantAnswer("good", "Revoked the address 2001:db8:11::/64 of ravi")
	d.wantLane(laptop, "known")
	d.wantLane(phone, "device")
	d.wantLane(apiLogin{User: phone.User, IP: phone.IP}, "stranger")
}

func (d desk) blockAddresses() {
	d.guess(apiLogin{User: "sam", IP: "198.51.100.12"}, 5)
	d.open("locks?q=sam")
	d.choose(`[aria-label="Block 198.51.100.12"]`)
	d.see(`Every login from 198.51.100.12 will be refused[\s\S]*failed from there: sam`)
	d.follow("198.51.100.0/24")
	d.see("the 256 addresses from 198.51.100.0 to 198.51.100.255")
	d.press("Block 198.51.100.0/24", chromedp.SendKeys(chromedp.CSS("[name=for]"), "7"))
	d.wantAnswer("good", "Blocked 198.51.100.0/24 for 7 days.")
	d.wantLane(apiLogin{User: "anyone", IP: "198.51.100.200"}, "blocked")
	d.look("blocks")

	d.press("Block…", chromedp.SendKeys(chromedp.CSS("main [name=who]"), "0.0.0.0/1"))
	d.see(`your own address, 127.0.0.1[\s\S]*a trusted proxy[\s\S]*an allowed network`)
	d.look("block")
	d.follow("Cancel")
	d.press("Lift")
	d.see("Nobody is blocked")
}

func (d desk) explainTerms() {
	for i := range 30 {
		d.guess(apiLogin{User: fmt.Sprint("term", i), IP: fmt.Sprint("198.51.120.", i)}, 1)
	}
	d.find("198.51.120.200")
	d.tap(d.middleOf(`.verdict [popovertarget="rule.login.subnet"]`))
	d.see("Counts failures from one subnet[^\n]*After 30 in 90 seconds it refuses further attempts for 5 minutes")
	d.look("rule")
	check(d.t, chromedp.Do(d.ctx, chromedp.KeyEvent("\r"), chromedp.SendKeys(chromedp.CSS(`.verdict [popovertarget="lane.stranger"]`), "\r")))
	d.see("For everyone with no known device or address")
}

func (d desk) chooseASite() {
	d.botnet(apiLogin{Site: "wiki", User: "uma"})
	d.logIn(apiLogin{Site: "blog", User: "uma", IP: "192.0.2.13"}, identity{})
	d.open("")
	d.see(`wiki users staff\s+example.org/wiki`)
	d.look("sites")
	d.find("uma")
	d.wantVerdict("A user of this name is refused on the site wiki")
	d.press("Show", chromedp.SendKeys(chromedp.CSS("select[name=site]"), "wiki"))
	d.wantVerdict("Refused")
	d.look("site")
	d.press("Release uma")
	d.wantAnswer("good", "of uma on the site wiki")
	d.wantLane(apiLogin{Site: "wiki", User: "uma", IP: "192.0.2.13"}, "stranger")
}

func (d desk) workWithoutScripts() {
	vera := apiLogin{User: "vera", IP: "192.0.2.14"}
	d.botnet(vera)
	d.withoutScripts()
	defer func() {
		must(chromedp.Call(d.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{}))
	}()
	d.open("")
	d.find("vera at " + vera.IP)
	d.tap(d.middleOf(".verdict .term"))
	d.see("It forgives one every 20 minutes")
	check(d.t, chromedp.Do(d.ctx, chromedp.KeyEvent("\r")))
	d.press("Trust " + vera.IP)
	d.wantLane(vera, "known")
	d.forget("vera")
	d.wantLane(vera, "locked")
}
