// Login is a web app with a guarded login form, and a guarded API that takes
// Basic credentials. Its one account is mara, with the password open-sesame.
//
//	go run ./examples/login
//	for n in 1 2 3 4 5 6; do curl -d "name=mara&password=wrong$n" http://127.0.0.1:8090/login; done
//	curl -i -u mara:open-sesame http://127.0.0.1:8090/api/hello
package main

import (
	"crypto/subtle"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/httpguard"
)

func main() { log.Fatal(serve("127.0.0.1:8090")) }

func serve(address string) error {
	guard, err := slowdoor.New(slowdoor.Config{
		// A real app also sets Secrets, so that device tokens outlive the process.
		OnEvent: func(e slowdoor.Event) { slog.Info(string(e.Kind), slog.Any("", e)) },
	})
	if err != nil {
		return err
	}
	defer guard.Close()

	log.Printf("open http://%s/", address)
	server := &http.Server{Addr: address, Handler: routes(guard), ReadTimeout: 10 * time.Second}
	return server.ListenAndServe()
}

const form = `<!doctype html>
<title>Log in</title>
<form method="post" action="/login">
  <label>Name <input name="name" value="mara"></label>
  <label>Password <input name="password" type="password"></label>
  <button>Log in</button>
</form>`

func routes(guard *slowdoor.Guard) http.Handler {
	login := httpguard.Login{Guard: guard}
	mux := http.NewServeMux()

	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, form) })

	mux.HandleFunc("POST /login", func(w http.ResponseWriter, r *http.Request) {
		name, password := r.PostFormValue("name"), r.PostFormValue("password")
		attempt, ok := login.Begin(w, r, name, password)
		if !ok {
			return
		}
		defer attempt.Fail()
		if !passwordMatches(name, password) {
			http.Error(w, "Wrong name or password.", http.StatusUnauthorized)
			return
		}
		attempt.Succeed()
		fmt.Fprintln(w, "Welcome.")
	})

	// Both doors use one guard, so they share one budget.
	requireBasic := login.Basic("example", func(_ *http.Request, name, password string) (bool, error) {
		return passwordMatches(name, password), nil
	})
	mux.Handle("GET /api/hello", requireBasic(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "Hello.")
	})))
	return mux
}

// passwordMatches stands in for a look-up and a password hash.
func passwordMatches(name, password string) bool {
	return name == "mara" && subtle.ConstantTimeCompare([]byte(password), []byte("open-sesame")) == 1
}
