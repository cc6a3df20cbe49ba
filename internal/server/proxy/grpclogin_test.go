package proxy

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"testing"
	"testing/synctest"

	"github.com/slowdoor/slowdoor/internal/web"
)

// A lateError is a gRPC app that sends its headers, no message, and then an error.
type lateError struct{}

func (a lateError) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{
		StatusCode:    http.StatusOK,
		Header:        http.Header{"Content-Type": {web.GRPCType}},
		ContentLength: -1,
		Body:          io.NopCloser(a),
		Trailer:       http.Header{grpcStatus: {"16"}},
	}, nil
}

// Read lets every other goroutine go first, as on a busy machine.
func (lateError) Read([]byte) (int, error) {
	synctest.Wait()
	return 0, io.EOF
}

func TestAnAwaitedGRPCErrorEndsTheStreamWithItsHeaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rp := httputil.ReverseProxy{
			Transport:      lateError{},
			Rewrite:        func(*httputil.ProxyRequest) {},
			ModifyResponse: func(resp *http.Response) error { awaitGRPCError(resp); return nil },
		}
		w := httptest.NewRecorder()
		rp.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/", nil))
		if status := w.Header().Get(grpcStatus); status != "16" || w.Flushed {
			t.Errorf("the status is %q, and the headers were sent before the end: %v", status, w.Flushed)
		}
	})
}
