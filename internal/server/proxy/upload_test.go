package proxy

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"testing/iotest"

	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/config"
)

func TestAStalledUploadIsNotBlamedOnTheApp(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer upstream.Close()
	cfg, err := config.Load(config.Input{Flags: map[string]string{"store": "memory", "upstream": upstream.URL}})
	if err != nil {
		t.Fatal(err)
	}
	a, err := app.Open(app.Options{Config: cfg, Secrets: config.RandomSecrets(), Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	defer a.Stop()
	if err := a.Apply(cfg); err != nil {
		t.Fatal(err)
	}

	w := httptest.NewRecorder()
	New(a).ServeHTTP(w, httptest.NewRequest(http.MethodPut, "/", iotest.ErrReader(os.ErrDeadlineExceeded)))
	if w.Code != http.StatusRequestTimeout {
		t.Errorf("got %d %s", w.Code, w.Body)
	}
}
