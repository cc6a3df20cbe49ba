package proxy

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/config"
)

func proxyTo(t *testing.T, handler http.HandlerFunc) *Proxy {
	upstream := httptest.NewServer(handler)
	t.Cleanup(upstream.Close)
	cfg, err := config.Load(config.Input{Flags: map[string]string{"store": "memory", "upstream": upstream.URL}})
	if err != nil {
		t.Fatal(err)
	}
	a, err := app.Open(app.Options{Config: cfg, Secrets: config.RandomSecrets(), Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		a.Stop()
		a.Close()
	})
	if err := a.Apply(cfg); err != nil {
		t.Fatal(err)
	}
	return New(a)
}

func TestAStalledUploadIsNotBlamedOnTheApp(t *testing.T) {
	p := proxyTo(t, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	w := httptest.NewRecorder()
	p.ServeHTTP(w, httptest.NewRequest(http.MethodPut, "/", iotest.ErrReader(os.ErrDeadlineExceeded)))
	if w.Code != http.StatusRequestTimeout {
		t.Errorf("got %d %s", w.Code, w.Body)
	}
}

// A lateEnd is a body whose one further read after the end waits until the answer has begun,
// as happens by chance on a busy machine.
type lateEnd struct {
	io.ReadCloser
	ended                bool
	answerBegun, wasRead chan struct{}
}

func (b *lateEnd) Read(p []byte) (int, error) {
	if b.ended {
		<-b.answerBegun
		defer close(b.wasRead)
	}
	n, err := b.ReadCloser.Read(p)
	b.ended = errors.Is(err, io.EOF)
	return n, err
}

func TestAQuickAnswerToAnUploadArrivesWhole(t *testing.T) {
	const half = 1 << 20
	body := &lateEnd{answerBegun: make(chan struct{}), wasRead: make(chan struct{})}
	p := proxyTo(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = w.Write(make([]byte, half))
		select {
		case <-body.wasRead:
			_, _ = w.Write(make([]byte, half))
		case <-r.Context().Done():
		}
	})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r = r.WithContext(r.Context())
		body.ReadCloser, r.Body = r.Body, body
		p.ServeHTTP(w, r)
	}))
	defer front.Close()

	client := http.Client{Timeout: 30 * time.Second}
	resp, err := client.Post(front.URL, "text/plain", strings.NewReader("hello"))
	close(body.answerBegun)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if n, err := io.Copy(io.Discard, resp.Body); n != 2*half || err != nil {
		t.Errorf("%d of %d bytes arrived: %v", n, 2*half, err)
	}
}
