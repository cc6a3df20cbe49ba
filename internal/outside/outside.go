// Package outside is the HTTP client for third-party services, such as CAPTCHA providers
// and webhooks. It bounds a call's time, an answer's size, and the number of calls at
// once.
package outside

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"
)

const (
	// maxCalls keeps a flood of logins from becoming a flood of calls.
	maxCalls = 64
	maxBody  = 1 << 20
)

// A Service is the client for one such service.
type Service struct {
	client http.Client
	calls  chan struct{}
}

// New returns a service whose calls end after a timeout, and follow no redirect.
func New(timeout time.Duration) *Service {
	return &Service{calls: make(chan struct{}, maxCalls), client: http.Client{
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// A Response has been read whole.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// Do makes a call. Its error leaves out the URL, which may hold a secret or a
// part of a password's hash.
func (s *Service) Do(ctx context.Context, method, target string, header http.Header, body []byte) (_ Response, err error) {
	defer func() {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
	}()
	select {
	case s.calls <- struct{}{}:
		defer func() { <-s.calls }()
	default:
		return Response{}, errors.New("too many calls are under way")
	}
	req, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(body))
	if err != nil {
		return Response{}, err
	}
	req.Header = header
	req.Header.Set("User-Agent", cmp.Or(header.Get("User-Agent"), "slowdoor"))
	resp, err := s.client.Do(req)
	if err != nil {
		return Response{}, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxBody))
	return Response{resp.StatusCode, resp.Header, data}, err
}
