package notice

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/outside"
)

// roomsAnswering returns rooms whose service gives one answer, and then 200. It adds the time of each post to a list.
func roomsAnswering(t *testing.T, first outside.Response, posts *[]time.Duration) *chatRooms {
	start := time.Now()
	call := func(ctx context.Context, _, _ string, _ http.Header, _ []byte) (outside.Response, error) {
		if *posts = append(*posts, time.Since(start)); len(*posts) == 1 {
			return first, nil
		}
		return outside.Response{Status: http.StatusOK}, ctx.Err()
	}
	return &chatRooms{byName: map[string]*chatRoom{}, open: func(string) *chatRoom {
		room := &chatRoom{queue: newQueue(slog.New(slog.DiscardHandler)), call: call}
		go room.queue.run(t.Context())
		return room
	}}
}

func TestAChatIsPostedToAsItsAnswersAllow(t *testing.T) {
	for _, c := range []struct {
		service config.ChatService
		first   outside.Response
		posts   int           // for two messages
		pause   time.Duration // before the second post
	}{
		{config.Slack, outside.Response{Status: 200}, 2, time.Second},
		{config.Slack, outside.Response{Status: 429, Header: http.Header{"Retry-After": {"30"}}}, 3, 30 * time.Second},
		{config.Slack, outside.Response{Status: 429, Header: http.Header{"Retry-After": {"1e99"}}}, 3, time.Hour},
		{config.Slack, outside.Response{Status: 403}, 2, time.Second},
		{config.Slack, outside.Response{Status: 410}, 1, 0},
		{config.Discord, outside.Response{Status: 429, Body: []byte(`{"retry_after": 64.5}`)}, 3, 64500 * time.Millisecond},
		{config.Discord, outside.Response{Status: 200, Header: http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset-After": {"2.5"}}}, 2, 2500 * time.Millisecond},
		{config.Discord, outside.Response{Status: 404}, 1, 0},
		{config.Ntfy, outside.Response{Status: 404}, 3, time.Second},
		{config.Ntfy, outside.Response{Status: 502}, 3, time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			var posts []time.Duration
			rooms, chat := roomsAnswering(t, c.first, &posts), &config.Chat{Service: c.service}
			rooms.tell(chat, message{"one", "a"})
			rooms.tell(chat, message{"two", "b"})
			time.Sleep(24 * time.Hour)
			if synctest.Wait(); len(posts) != c.posts || posts[min(1, len(posts)-1)] != c.pause {
				t.Errorf("%s, after %+v: posted at %v", c.service, c.first, posts)
			}

			rooms.tell(&config.Chat{Service: c.service}, message{"after a reload", "c"})
			if synctest.Wait(); !slices.Contains(posts, 24*time.Hour) {
				t.Errorf("%s, after %+v: nothing was posted after a reload", c.service, c.first)
			}
		})
	}
}

func TestAStopDoesNotWaitOutARateLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rooms := roomsAnswering(t, outside.Response{Status: 429, Header: http.Header{"Retry-After": {"600"}}}, new([]time.Duration))
		for range 2 {
			rooms.tell(&config.Chat{Service: config.Slack}, message{"a", "b"})
		}
		start := time.Now()
		if rooms.drain(t.Context()); time.Since(start) > time.Second {
			t.Errorf("it took %v", time.Since(start))
		}
	})
}

func TestAFailedPostsErrorHasNoSecret(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "%zz"+r.URL.RequestURI()+r.Header.Get("Authorization")) // net/http quotes it in its error
		w.WriteHeader(http.StatusFound)
	}))
	defer echo.Close()
	closed := httptest.NewServer(nil)
	closed.Close()
	for _, base := range []string{echo.URL, closed.URL} {
		chat := &config.Chat{Service: config.Ntfy, URL: base + "/hunter2?auth=hunter3", Header: http.Header{"Authorization": {"Bearer hunter4"}}}
		err := (&chatRoom{call: outside.New(sendTimeout).Do}).send(t.Context(), chat, message{"a", "b"})
		if err == nil || strings.Contains(err.Error(), "hunter") || strings.Contains(err.Error(), "127.0.0.1") {
			t.Errorf("got %v", err)
		}
	}
}
