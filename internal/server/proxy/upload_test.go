package proxy

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"testing"
	"testing/iotest"
)

func TestAStalledUploadIsNotBlamedOnTheApp(t *testing.T) {
	app := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer app.Close()
	rp := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: app.Listener.Addr().String()})
	rp.ErrorHandler = new(Proxy).upstreamFailed

	w := httptest.NewRecorder()
	forward(*rp, w, httptest.NewRequest(http.MethodPut, "/", iotest.ErrReader(os.ErrDeadlineExceeded)))
	if w.Code != http.StatusRequestTimeout {
		t.Errorf("got %d %s", w.Code, w.Body)
	}
}
