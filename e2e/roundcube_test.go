//go:build unix

package e2e_test

import (
	"errors"
	"io"
	"math/rand/v2"
	"mime/multipart"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// roundcubeSetting returns one of the values that a page gives its scripts.
func roundcubeSetting(page webtest.Response, name string) string {
	if m := regexp.MustCompile(`"` + name + `":"(\w+)"`).FindStringSubmatch(page.Body); m != nil {
		return m[1]
	}
	return ""
}

// postToRoundcube sends a form with the token of the client's session.
func postToRoundcube(c webtest.Client, target string, pairs ...string) webtest.Response {
	token := roundcubeSetting(c.Do("GET /", ""), "request_token")
	return c.Do("POST "+target, webtest.Form(append(pairs, "_token", token)...), webtest.FormType)
}

func roundcubeDoor(target string, pairs ...string) presetDoor {
	return presetDoor{target, func(c webtest.Client, user, password string) bool {
		return setsCookie(postToRoundcube(c, target, slices.Concat(pairs, []string{"_user", user, "_pass", password})...), "roundcube_sessauth")
	}}
}

var roundcubeLogin = roundcubeDoor("/?_task=login", "_task", "login", "_action", "login")

func TestRoundcube(t *testing.T) {
	app, site := startRoundcubeSite(t)
	trial := presetTrial{
		app:       app,
		doors:     []presetDoor{roundcubeLogin, roundcubeDoor("/index.php/x?_task=login&_action=login")},
		spellings: []string{"mara", "mara@example.com", "MARA", " mara ", "Mara@EXAMPLE.com", "mara@ｅxample.com", "ma<b>ra", "mara@exam\u00adple.com", "mara@example。com"},
		checked:   site.checked("mara"),
	}
	trial.run(t)
	t.Run("spellings", trial.testSpellingsAreReal)
	t.Run("drill", func(t *testing.T) { drillPreset(t, app, "_pass") })
	t.Run("borrowed trust", func(t *testing.T) { testRoundcubeBorrowedTrust(t, trial) })
	t.Run("present password", func(t *testing.T) { testRoundcubePresentPassword(t, trial) })
	t.Run("memory", func(t *testing.T) { testUploadMemory(t, app) })
	t.Run("browser", func(t *testing.T) { useRoundcube(t, behindPreset(t, app).Base) })
}

func testRoundcubeBorrowedTrust(t *testing.T, trial presetTrial) {
	eve := visitor(behindPreset(t, trial.app), 0)
	for _, door := range []presetDoor{roundcubeDoor("/?_task=mail&_action=compose"), roundcubeDoor("/?_task=mail", "_action", "login"), roundcubeLogin} {
		if eve = returning(eve, 0); !roundcubeLogin.try(eve, "eve", appPassword) {
			t.Fatal("eve cannot log in")
		}
		door.try(eve, "mara", "x")
	}
	trial.wantLocked(t, eve)
}

// Whoever finds a session open must not get to guess its password at leisure.
func testRoundcubePresentPassword(t *testing.T, trial presetTrial) {
	c := visitor(behindPreset(t, trial.app), 0)
	if !roundcubeLogin.try(c, "mara", appPassword) {
		t.Fatal("mara cannot log in")
	}
	change := func(c webtest.Client, from, to string) string {
		return postToRoundcube(c, "/?_task=settings&_action=plugin.password-save", "_curpasswd", from, "_newpasswd", to, "_confpasswd", to).Body
	}
	// These are right, and must leave the whole budget to be spent below.
	for _, pair := range [][2]string{{appPassword, "for-a-moment-only"}, {"for-a-moment-only", appPassword}} {
		if page := change(withSessionOf(c, 99), pair[0], pair[1]); !strings.Contains(page, "Successfully saved") {
			t.Fatalf("changing the password gets %s", page)
		}
		// Dovecot looks at its file of passwords only once a second.
		webtest.Eventually(t, "the new password", func() bool { return roundcubeLogin.try(visitor(trial.app.direct, 0), "mara", pair[1]) })
	}
	checked := 0
	for i := range 40 {
		if strings.Contains(change(withSessionOf(c, 1+i), strconv.Itoa(i), "a-new-one"), "Current password incorrect") {
			checked++
		}
	}
	if checked != ceiling/2 {
		t.Errorf("Roundcube checked %d guesses", checked)
	}
}

// Roundcube's attachments go to the same path as its login, so the gate watches all their bytes.
func testUploadMemory(t *testing.T, app *realApp) {
	peakAfter := func(size int) int {
		c, server := guarded(t, app.direct.Base, "--app", app.name)
		defer server.Stop()
		c = visitor(c, 0)
		roundcubeLogin.try(c, "eve", appPassword)
		_, compose, _ := strings.Cut(c.Do("GET /?_task=mail&_action=compose", "").Header.Get("Location"), "?")
		page := c.Do("GET /?"+compose, "")

		body, writer := io.Pipe()
		form := multipart.NewWriter(writer)
		go func() {
			file, err := form.CreateFormFile("_attachments[]", "large.bin")
			if err == nil {
				_, err = io.CopyN(file, rand.NewChaCha8([32]byte{}), int64(size))
			}
			writer.CloseWithError(errors.Join(err, form.Close()))
		}()
		target := c.Base + "/?_task=mail&_action=upload&_remote=1&_id=" + roundcubeSetting(page, "compose_id")
		request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, target, body))
		request.Header.Set("Content-Type", form.FormDataContentType())
		request.Header.Set("X-Roundcube-Request", roundcubeSetting(page, "request_token"))
		answer, err := (&http.Client{Jar: c.Jar}).Do(request)
		check(t, err)
		defer answer.Body.Close()
		if text := string(must(io.ReadAll(answer.Body))); !strings.Contains(text, "add2attachment_list") {
			t.Fatalf("%d bytes get %d %s", size, answer.StatusCode, text)
		}
		return server.PeakMemory()
	}
	small, large := peakAfter(100<<10), peakAfter(200<<20)
	t.Logf("peak memory is %.1f MB after 100 KB, and %.1f MB after 200 MB", float64(small)/1e6, float64(large)/1e6)
	// Garbage may fill the few megabytes at which Go first collects it.
	if large > small+8<<20 {
		t.Error("the large upload took more memory")
	}
}
