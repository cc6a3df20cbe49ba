// Api shows how to rate-limit an API that has users.
//
// One generous limit by address comes before authentication. It is all that an
// invalid token can touch, so invented tokens make no new buckets. Each route's
// own budget comes after, by user: colleagues behind one address do not share
// it, and all of one user's tokens do.
//
//	go run ./examples/api
//	curl -i -H 'Authorization: Bearer mara-laptop' http://127.0.0.1:8090/reports/1/pdf
package main

import (
	"fmt"
	"log"
	"net/http"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/httpguard"
)

func main() {
	server := &http.Server{Addr: "127.0.0.1:8090", Handler: routes(), ReadTimeout: 10 * time.Second}
	log.Printf("listening on %s", server.Addr)
	log.Fatal(server.ListenAndServe())
}

func routes() http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern, rate string, handler http.HandlerFunc) {
		mux.Handle(pattern, httpguard.Limit(slowdoor.MustLimiter(rate), httpguard.ByUser)(handler))
	}
	handle("GET /reports/{id}/pdf", "5/minute", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "report %q\n", r.PathValue("id"))
	})
	handle("GET /search", "60/minute", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "no results")
	})

	// Behind a proxy, pass a clientip.Resolver in place of nil.
	perAddress := httpguard.Limit(slowdoor.MustLimiter("600/minute"), httpguard.ByIP(nil))
	return perAddress(authenticate(mux))
}

// owners stands in for a database of tokens.
var owners = map[string]string{"mara-laptop": "mara", "mara-ci": "mara", "odo-laptop": "odo"}

func authenticate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, ok := owners[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
		if !ok {
			http.Error(w, "A valid token is required.", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, httpguard.WithUser(r, user))
	})
}
