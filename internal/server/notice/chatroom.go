package notice

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/outside"
)

// chatPace is the least time between two posts to one chat. It is Slack's limit.
const chatPace = time.Second

// A chatRoom delivers messages to one chat, in turn and at the pace that its service allows.
type chatRoom struct {
	queue *queue
	call  func(ctx context.Context, method, target string, header http.Header, body []byte) (outside.Response, error)

	isRateLimited atomic.Bool // the last answer was a 429

	// Only the queue's goroutine uses these.
	notBefore time.Time
	gone      *config.Chat // it has been deleted, and gets nothing more until a reload
}

func (room *chatRoom) send(ctx context.Context, chat *config.Chat, m message) error {
	if chat == room.gone {
		return nil
	}
	select {
	case <-time.After(time.Until(room.notBefore)):
	case <-ctx.Done():
		return ctx.Err()
	}
	p := chatFormats[chat.Service](m)
	resp, err := room.call(ctx, http.MethodPost, postURL(chat), withCustom(p.header, chat.Header), p.body)

	wait := requestedWait(resp)
	room.notBefore = time.Now().Add(max(chatPace, wait))
	room.isRateLimited.Store(resp.Status == http.StatusTooManyRequests)

	// An answer's body stays out of the error, since it may repeat the URL.
	answered := fmt.Errorf("the service answered %d", resp.Status)
	switch status := resp.Status; {
	case status/100 == 2:
		return nil
	case err != nil:
		return withoutSecrets(err, chat.URL, chat.Header)
	case status == http.StatusGone, status == http.StatusNotFound && (chat.Service == config.Slack || chat.Service == config.Discord):
		room.gone = chat // Discord restricts a client that keeps calling a deleted webhook
		return deliveryError{error: fmt.Errorf("%w, so it gets no more until a reload", answered), final: true}
	case status >= 500, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout,
		status == http.StatusNotFound: // a proxy's, perhaps, while the server behind it restarts
		return deliveryError{error: answered, wait: wait}
	}
	return deliveryError{error: answered, final: true}
}

// postURL asks Discord to answer only once it has saved the message, or a failure would go unreported.
func postURL(chat *config.Chat) string {
	u, err := url.Parse(chat.URL)
	if err != nil || chat.Service != config.Discord {
		return chat.URL
	}
	query := u.Query()
	query.Set("wait", "true")
	u.RawQuery = query.Encode()
	return u.String()
}

// requestedWait returns how long an answer says not to post again. Discord also says so
// in a refusal's body, and in the headers of the last post that it will take.
func requestedWait(resp outside.Response) time.Duration {
	wait := retryAfter(resp.Header.Get("Retry-After"))
	var refusal struct {
		RetryAfter json.Number `json:"retry_after"`
	}
	if resp.Status == http.StatusTooManyRequests && json.Unmarshal(resp.Body, &refusal) == nil {
		wait = max(wait, retryAfter(refusal.RetryAfter.String()))
	}
	if resp.Header.Get("X-RateLimit-Remaining") == "0" {
		wait = max(wait, retryAfter(resp.Header.Get("X-RateLimit-Reset-After")))
	}
	return wait
}
