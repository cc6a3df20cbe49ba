package proxy

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"

	"github.com/slowdoor/slowdoor/internal/web"
)

// A grpcWriter turns an HTTP error into a gRPC status. A gRPC client would take a 429 for
// a broken server, and show neither the reason nor the wait.
type grpcWriter struct {
	http.ResponseWriter
	status int    // of an error that is being held back
	body   []byte // its start
}

const maxErrorBody = 4 << 10

// grpcCodes are the codes that say what HTTP's statuses do. Any other is UNKNOWN.
var grpcCodes = map[int]string{
	http.StatusBadRequest:            "3",  // INVALID_ARGUMENT
	http.StatusUnsupportedMediaType:  "3",  // INVALID_ARGUMENT
	http.StatusRequestTimeout:        "4",  // DEADLINE_EXCEEDED
	http.StatusForbidden:             "7",  // PERMISSION_DENIED
	http.StatusRequestEntityTooLarge: "8",  // RESOURCE_EXHAUSTED
	http.StatusTooManyRequests:       "8",  // RESOURCE_EXHAUSTED
	http.StatusNotFound:              "12", // UNIMPLEMENTED
	http.StatusMisdirectedRequest:    "12", // UNIMPLEMENTED
	http.StatusBadGateway:            "14", // UNAVAILABLE
	http.StatusServiceUnavailable:    "14", // UNAVAILABLE
	http.StatusGatewayTimeout:        "14", // UNAVAILABLE
	http.StatusUnauthorized:          "16", // UNAUTHENTICATED
}

const grpcUnknown = "2"

func (w *grpcWriter) WriteHeader(status int) {
	if status >= http.StatusBadRequest && !web.IsGRPCType(w.Header().Get("Content-Type")) {
		w.status = status
		return
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *grpcWriter) Write(b []byte) (int, error) {
	if w.status == 0 {
		return w.ResponseWriter.Write(b)
	}
	w.body = append(w.body, b[:min(len(b), maxErrorBody-len(w.body))]...)
	return len(b), nil
}

// FlushError is for [http.ResponseController].
func (w *grpcWriter) FlushError() error {
	if w.status != 0 {
		return nil
	}
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// Unwrap is for [http.ResponseController].
func (w *grpcWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// finish sends an error that was held back, as an answer with nothing but headers.
func (w *grpcWriter) finish() {
	if w.status == 0 {
		return
	}
	var own struct{ Detail string }
	_ = json.Unmarshal(w.body, &own) // any other body has no detail
	h := w.Header()
	for _, name := range []string{"Content-Length", "Content-Encoding", "Trailer"} {
		delete(h, name)
	}
	h.Set("Content-Type", web.GRPCType)
	h.Set("Grpc-Status", cmp.Or(grpcCodes[w.status], grpcUnknown))
	h.Set("Grpc-Message", url.PathEscape(cmp.Or(own.Detail, "HTTP status "+strconv.Itoa(w.status))))
	if seconds, err := strconv.ParseUint(h.Get("Retry-After"), 10, 32); err == nil {
		h.Set("Grpc-Retry-Pushback-Ms", strconv.FormatUint(seconds*1000, 10))
	}
	w.ResponseWriter.WriteHeader(http.StatusOK)
}
