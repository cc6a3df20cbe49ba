// Package web holds the HTTP that keeps no state and that every face of slowdoor
// shares: its own answers and pages, none of which may be cached, the device
// cookie, and the time limits on bodies.
package web

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// WriteHeader starts an answer of the given type.
func WriteHeader(w http.ResponseWriter, status int, contentType string) {
	h, values := w.Header(), []string{contentType, "no-store", "nosniff"} // one allocation for the three
	h["Content-Type"], h["Cache-Control"], h["X-Content-Type-Options"] = values[0:1:1], values[1:2:2], values[2:]
	w.WriteHeader(status)
}

// WriteJSON answers with a value.
func WriteJSON(w http.ResponseWriter, status int, value any) {
	WriteHeader(w, status, "application/json")
	_ = json.NewEncoder(w).Encode(value) // fails only if the client has left
}

// WriteDetail answers with an error's explanation.
func WriteDetail(w http.ResponseWriter, status int, detail string) {
	if status == http.StatusRequestEntityTooLarge {
		abandonBody(w)
	}
	WriteJSON(w, status, struct {
		Detail string `json:"detail"`
	}{detail})
}

// Seconds rounds a wait up to whole seconds.
func Seconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }

// The headers that describe a limit, in net/http's canonical spelling.
const (
	LimitHeader     = "X-Ratelimit-Limit"
	RemainingHeader = "X-Ratelimit-Remaining"
	ResetHeader     = "X-Ratelimit-Reset"
)

// BudgetHeaders lists them.
var BudgetHeaders = [...]string{LimitHeader, RemainingHeader, ResetHeader}

// SetBudget sets them, the last to a Unix time that is rounded up. The three share
// their memory, since every limited request has them.
func SetBudget(w http.ResponseWriter, limit, remaining int, reset time.Time) {
	digits := strconv.AppendInt(make([]byte, 0, 64), int64(limit), 10)
	first := len(digits)
	digits = strconv.AppendInt(digits, int64(remaining), 10)
	second := len(digits)
	all := string(strconv.AppendInt(digits, (reset.UnixMilli()+999)/1000, 10))
	h, values := w.Header(), []string{all[:first], all[first:second], all[second:]}
	h[LimitHeader], h[RemainingHeader], h[ResetHeader] = values[0:1:1], values[1:2:2], values[2:]
}

// SetRetryAfter sets that header.
func SetRetryAfter(w http.ResponseWriter, d time.Duration) {
	w.Header()["Retry-After"] = []string{strconv.FormatInt(Seconds(d), 10)}
}

// InWords is a wait in English, for operators.
func InWords(d time.Duration) string { return Site{}.Wording.Default().Wait(d) }

// abandonBody has net/http answer without waiting for the rest of the body, and
// pause before it hangs up, so that a client that is still sending gets the answer
// and not a reset. Exceeding a MaxBytesReader is the only way to ask for that.
func abandonBody(w http.ResponseWriter) {
	_, _ = io.ReadAll(http.MaxBytesReader(w, io.NopCloser(strings.NewReader(" ")), 0))
}
