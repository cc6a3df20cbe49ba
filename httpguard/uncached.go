package httpguard

import (
	"bufio"
	"net"
	"net/http"
)

// uncached keeps a later handler from letting a cache store the device cookie.
type uncached struct{ http.ResponseWriter }

func keepUncached(w http.ResponseWriter) {
	if _, ok := w.(uncached); ok {
		w.Header().Set("Cache-Control", "no-store")
	}
}

func (u uncached) WriteHeader(status int) {
	keepUncached(u)
	u.ResponseWriter.WriteHeader(status)
}

func (u uncached) Write(b []byte) (int, error) {
	keepUncached(u)
	return u.ResponseWriter.Write(b)
}

func (u uncached) Flush() {
	keepUncached(u)
	_ = http.NewResponseController(u.ResponseWriter).Flush() // a Flusher reports nothing
}

func (u uncached) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return http.NewResponseController(u.ResponseWriter).Hijack()
}

func (u uncached) Unwrap() http.ResponseWriter { return u.ResponseWriter }
