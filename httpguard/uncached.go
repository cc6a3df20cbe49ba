package httpguard

import (
	"bufio"
	"net"
	"net/http"
)

// uncached forces Cache-Control: no-store, whatever a later handler sets, so that no cache
// stores a response that has a device token.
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
