// Command loginapp serves a guarded login on an address, with its state in memory, or in the Valkey
// at a second address. node/login.js is the same app with rate-limiter-flexible.
package main

import (
	"io"
	"log"
	"net/http"
	"os"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/httpguard"
	"github.com/slowdoor/slowdoor/valkeystore"
)

func main() {
	cfg := slowdoor.Config{Secrets: []string{"the-benchmarks-secret-0123456789abcdef"}, Signals: &slowdoor.Signals{}, OnEvent: func(slowdoor.Event) {}}
	if len(os.Args) > 2 {
		// An outage must end the measurement, or this process's memory would answer in Valkey's place.
		cfg.Store = must(valkeystore.Open(valkeystore.Config{URL: "valkey://" + os.Args[2] + "?timeout=3s", OnEvent: func(e slowdoor.Event) {
			if e.Kind == slowdoor.EventStoreFailed {
				log.Fatal(e.Message)
			}
		}}))
	}
	login := httpguard.Login{Guard: must(slowdoor.New(cfg)), ClientIP: must(clientip.New(clientip.Config{Hops: 1}))}

	log.Fatal(http.ListenAndServe(os.Args[1], http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		password := r.PostFormValue("password")
		attempt, ok := login.Begin(w, r, r.PostFormValue("name"), password)
		if !ok {
			return
		}
		answer := "wrong"
		if password == "right" {
			attempt.Succeed()
			answer = "welcome"
		} else {
			attempt.Fail()
		}
		_, _ = io.WriteString(w, answer) // the load notices a lost answer
	})))
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
