package api

import "net/http"

func (a *API) forwardAuth(w http.ResponseWriter, r *http.Request) error {
	a.app.Current().Gate.ServeForwardAuth(w, r)
	return nil
}

// nginxForwardAuth answers every refusal with 403, since nginx turns any other
// into a 500. Retry-After tells its configuration to make that a 429.
func (a *API) nginxForwardAuth(w http.ResponseWriter, r *http.Request) error {
	return a.forwardAuth(forbidding{w}, r)
}

type forbidding struct{ http.ResponseWriter }

func (f forbidding) WriteHeader(status int) {
	if f.Header().Get("Retry-After") != "" {
		status = http.StatusForbidden
	}
	f.ResponseWriter.WriteHeader(status)
}
