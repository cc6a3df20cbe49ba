package server_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// A chatService keeps what is posted to each path: the query, some headers and the body.
// It never answers at /hangs, and refuses at /refuses.
type chatService struct {
	*httptest.Server
	mu    sync.Mutex
	posts map[string][]string
}

func newChatService(t *testing.T) *chatService {
	s := &chatService{posts: map[string][]string{}}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the tests look at it
		s.mu.Lock()
		s.posts[r.URL.Path] = append(s.posts[r.URL.Path], fmt.Sprintln(r.URL.RawQuery, r.Header["Authorization"], r.Header["Webhook-Signature"], string(body)))
		s.mu.Unlock()
		switch r.URL.Path {
		case "/hangs":
			<-t.Context().Done()
		case "/refuses":
			http.Error(w, r.URL.Path, http.StatusForbidden)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *chatService) at(path string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.posts[path]
}

func (s *chatService) first(t *testing.T, path string) string {
	t.Helper()
	webtest.Eventually(t, "a post to "+path, func() bool { return len(s.at(path)) > 0 })
	return s.at(path)[0]
}

func TestALockIsToldInEveryChatWithoutALinkOrASecret(t *testing.T) {
	s, token := newChatService(t), filepath.Join(t.TempDir(), "token")
	writeFile(t, token, "Bearer hunter2\n")
	t.Setenv("SLOWDOOR_WEBHOOK_SECRET", "whsec_"+strings.Repeat("A", 32))
	t.Setenv("SLACK_URL", s.URL+"/slack")
	f := start(t, strings.NewReplacer("BASE", s.URL, "TOKEN", token).Replace(`
sites: {blog: {public_url: "https://blog.example"}}
notices:
  webhook: {url: BASE/webhook, headers: {Authorization: {file: TOKEN}}}
  slack: [BASE/hangs, {env: SLACK_URL}, BASE/refuses, {url: BASE/signals, topics: signal}]
  mattermost: BASE/mattermost
  discord: BASE/discord?thread_id=7
  ntfy: {url: BASE/ntfy, headers: {authorization: {file: TOKEN}}}`), nil)
	const name = `"site":"blog","user":"<!channel> @everyone"`
	f.api.Do("POST /api/v0/trust", `{`+name+`,"ip":"203.0.113.1"}`, asApp) // or the odd name would be hidden
	for range 5 {
		f.api.Do("POST /api/v0/record", `{`+name+`,"ip":"192.0.2.7"}`, asApp)
	}

	for path, want := range map[string]string{
		"/slack": `\u0026lt;!channel\u0026gt; [@]everyone`, "/mattermost": `\\x3c!channel\\x3e [@]everyone`,
		"/discord": "thread_id=7&wait=true", "/ntfy": "[Bearer hunter2]",
	} {
		if got := s.first(t, path); !strings.Contains(got, want) || !strings.Contains(got, "Site:     blog") || strings.Contains(got, "unlock") {
			t.Errorf("%s got %s", path, got)
		}
	}
	if got := s.first(t, "/webhook"); !strings.Contains(got, "[Bearer hunter2] [v1,") || !strings.Contains(got, "unlock_url") {
		t.Errorf("the webhook got %s", got)
	}
	webtest.Eventually(t, "the refusal is logged", func() bool {
		return strings.Contains(f.log.String(), `channel="slack 3" error="the service answered 403"`)
	})
	if log := f.log.String(); strings.Contains(log, "hunter2") || strings.Contains(log, "/refuses") || s.at("/signals") != nil {
		t.Errorf("the chat for signals got %q, and the log is\n%s", s.at("/signals"), log)
	}
}

func TestAFloodOfLocksIsThrottledAndHidesNoSignal(t *testing.T) {
	s := newChatService(t)
	f := start(t, "notices: {ntfy: "+s.URL+"/before}", nil)
	f.reload(fmt.Sprintf("notices: {ntfy: [%s/refuses, {url: %[1]s/signals, topics: signal}]}", s.URL))
	for i := range 25 {
		for range 5 {
			f.api.Do("POST /api/v0/record", fmt.Sprintf(`{"user":"user%d","ip":"198.18.%[1]d.1"}`, i), asApp)
		}
	}
	webtest.Eventually(t, "15 of the locks are held back", func() bool { return strings.Count(f.log.String(), "notice_throttled event=locked") == 15 })
	if got := s.first(t, "/signals"); !strings.Contains(got, string(slowdoor.EventStuffingDetected)) || s.at("/before") != nil {
		t.Errorf("got %s, and the old chat %q", got, s.at("/before"))
	}
}
