package webtest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"testing"
)

// ServeFront runs a front proxy until the test ends, and returns its URL. Like nginx, it reads
// a request's whole body first. ReverseProxy alone can still be reading when net/http closes
// the body to begin a quick answer, and then it cuts that answer short.
func ServeFront(t *testing.T, proxy *httputil.ReverseProxy) string {
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	t.Cleanup(front.CloseClientConnections) // or Close waits for a page's stream of events
	return front.URL
}
