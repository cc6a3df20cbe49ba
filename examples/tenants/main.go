// Tenants is the JSON login of a product with several tenants, for apps and scripts. It has
// a second factor, and a password reset that a stranger cannot block. Each of the tenants
// acme and globex has a user mara, whose password is open-sesame. Mail goes to the terminal.
//
//	go run ./examples/tenants
//	curl -d '{"user":"mara","password":"open-sesame"}' http://127.0.0.1:8090/acme/login
//	curl -i -H 'X-Slowdoor-Device: new' -d '{"ticket":"…","code":"…"}' http://127.0.0.1:8090/acme/login/code
//
//	curl -d '{"user":"mara"}' http://127.0.0.1:8090/acme/reset
//	curl -d '{"ticket":"…","code":"…","password":"another"}' http://127.0.0.1:8090/acme/reset/code
package main

import (
	"fmt"
	"log"
	"net/http"
	"time"
)

func main() {
	// A real app has a lasting secret and a store, so that devices stay known after a restart.
	handler, err := newApp(func(to, code string) { fmt.Printf("To %s: your code is %s\n", to, code) })
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{Addr: "127.0.0.1:8090", Handler: handler, ReadTimeout: 10 * time.Second}
	log.Printf("listening on http://%s", server.Addr)
	log.Fatal(server.ListenAndServe())
}
