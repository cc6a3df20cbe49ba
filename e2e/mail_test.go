//go:build unix

package e2e_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/certtest"
	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// A mailbox is a real SMTP server that keeps what it gets.
type mailbox struct {
	url string
	api webtest.Client
}

func startMailbox(t *testing.T, flags ...string) mailbox {
	smtp, api := proctest.FreeAddress(), proctest.FreeAddress()
	flags = append(flags, "--smtp", smtp, "--listen", api, "--database", t.TempDir()+"/mail.db", "--disable-version-check", "--smtp-disable-rdns")
	proctest.Launch(t, exec.Command(proctest.Need(t, "mailpit"), flags...))
	proctest.AwaitListener(t, smtp)
	proctest.AwaitListener(t, api)
	return mailbox{"smtp://" + smtp, webtest.Client{T: t, Base: "http://" + api + "/api/v1"}}
}

type message struct {
	ID, Subject, Text, HTML string
	To, Cc, Bcc             []struct{ Address string }
}

// await returns the mail to an address, once there is at least so much.
func (m mailbox) await(address string, n int) (found []message) {
	webtest.Eventually(m.api.T, "mail to "+address, func() bool {
		found = webtest.Decode[struct{ Messages []message }](m.api.T, m.api.Do("GET /search?query=to:"+address, "")).Messages
		return len(found) >= n
	})
	for i, summary := range found {
		found[i] = webtest.Decode[message](m.api.T, m.api.Do("GET /message/"+summary.ID, ""))
	}
	return found
}

func TestMail(t *testing.T) {
	mail := startMailbox(t)
	lookup := httptest.NewServer(http.NotFoundHandler())
	defer lookup.Close()
	settings := fmt.Sprintf("notices: {mail: {server: %q, from: slowdoor@example.org, operator: ops@example.org, users_url: %q}}", mail.url, lookup.URL)
	p := slowdoor(t, []string{"SLOWDOOR_API_TOKEN=" + apiToken, "SLOWDOOR_LOG_LEVEL=debug"}, "serve", "--config", write(t, t.TempDir(), "slowdoor.yaml", settings))
	api := webtest.Client{T: t, Base: "http://" + p.Await(`api_listening address=(\S+)`)}
	lock := func(i int, user, email string) {
		for range 5 {
			api.Do("POST /api/v0/record", fmt.Sprintf(`{"user":%q,"email":%q,"ip":"198.18.%d.1"}`, user, email, i), "Authorization: Bearer "+apiToken)
		}
	}
	lock(0, "typed@example.net", "")
	for i := range 15 {
		lock(1+i, fmt.Sprint("x\r\nBcc: thief@example.net\r\n\r\n<b>", i), "owner@example.org")
	}
	p.Await(`(?s)(.*notice_throttled event=locked){20}`)

	toOwner, toOperator := mail.await("owner@example.org", 1), mail.await("ops@example.org", 10)
	p.Stop()
	for _, m := range append(toOwner, toOperator[0]) {
		if len(m.To)+len(m.Cc)+len(m.Bcc) != 1 || m.HTML != "" || strings.Contains(m.Text, "\nBcc") {
			t.Errorf("got %+v", m)
		}
	}
	if len(toOwner) != 1 || !strings.Contains(toOwner[0].Text, `"x\r\nBcc: thief@example.net\r\n\r\n<b>0"`) || len(mail.await("example.net", 0)) > 0 {
		t.Errorf("the owner has %+v, or mail has gone to what a client typed", toOwner)
	}
}

func TestMailToAnotherMachineNeedsTLS(t *testing.T) {
	const password = "the-mail-password"
	dir := t.TempDir()
	cert, key := certtest.Write(t, dir, "localhost")
	otherCert, _ := certtest.Write(t, t.TempDir(), "localhost")
	secured := func(flag string) []string {
		return []string{flag, "--smtp-tls-cert", cert, "--smtp-tls-key", key, "--smtp-auth-file", write(t, dir, "passwords", "slowdoor:"+password)}
	}
	lookup := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var question map[string]string
		if err := json.NewDecoder(r.Body).Decode(&question); err != nil || !maps.Equal(question, map[string]string{"guard": "login", "realm": "acme", "user": "MARA"}) {
			t.Errorf("users_url is asked %v: %v", question, err)
		}
		fmt.Fprint(w, `{"user": "mara", "email": "mara@example.org"}`)
	}))
	defer lookup.Close()

	for _, c := range []struct {
		name, scheme, trusted string
		flags                 []string
		failure               string // what the log says if no mail may go
	}{
		{"STARTTLS", "smtp", cert, secured("--smtp-require-starttls"), ""},
		{"smtps", "smtps", cert, secured("--smtp-require-tls"), ""},
		{"an unknown certificate", "smtp", otherCert, secured("--smtp-require-starttls"), "unknown authority"},
		{"no TLS", "smtp", cert, []string{"--smtp-auth-accept-any", "--smtp-auth-allow-insecure"}, "does not support STARTTLS"},
	} {
		t.Run(c.name, func(t *testing.T) {
			mail := startMailbox(t, c.flags...)
			// Only "localhost" in small letters is exempt from TLS, so this stands for another machine.
			server := strings.Replace(mail.url, "smtp://127.0.0.1", c.scheme+"://slowdoor@LOCALHOST", 1)
			settings := fmt.Sprintf("notices: {mail: {server: %q, from: slowdoor@example.org, operator: ops@example.org, users_url: %q}}", server, lookup.URL)
			env := []string{"SLOWDOOR_API_TOKEN=" + apiToken, "SLOWDOOR_SMTP_PASSWORD=" + password, "SSL_CERT_FILE=" + c.trusted}
			p := slowdoor(t, env, "serve", "--config", write(t, t.TempDir(), "slowdoor.yaml", settings))
			api := webtest.Client{T: t, Base: "http://" + p.Await(`api_listening address=(\S+)`)}
			for range 5 {
				api.Do("POST /api/v0/record", `{"realm":"acme","user":"MARA","ip":"198.18.0.1"}`, "Authorization: Bearer "+apiToken)
			}

			if c.failure != "" {
				p.Await(`(notice_failed .*` + c.failure + `)`)
				if got := mail.await("example.org", 0); len(got) > 0 {
					t.Errorf("mail has gone out: %+v", got)
				}
			} else {
				mail.await("ops@example.org", 1)
				if text := mail.await("mara@example.org", 1)[0].Text; !strings.Contains(text, `"mara"`) {
					t.Errorf("the owner's mail lacks the account's own name: %s", text)
				}
			}
			if p.Stop(); strings.Contains(p.Output.String(), password) {
				t.Error("the log has the password")
			}
		})
	}
}
