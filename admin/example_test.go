package admin_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/admin"
)

// staffMember stands for the program's own sessions.
func staffMember(r *http.Request) (name string, ok bool) {
	session, err := r.Cookie("session")
	return "Ana", err == nil && session.Value == "anas-session"
}

func Example() {
	guard, err := slowdoor.New(slowdoor.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer guard.Close()

	handler, err := admin.New(admin.Config{
		Prefix: "/admin/logins",
		Guards: []*slowdoor.Guard{guard},
		Authorize: func(r *http.Request) admin.Access {
			if name, ok := staffMember(r); ok {
				return admin.Access{Role: admin.Editor, Name: name}
			}
			return admin.Access{}
		},
	})
	if err != nil {
		log.Panic(err)
	}
	defer handler.Close()
	mux := http.NewServeMux()
	mux.Handle("/admin/logins/", handler)

	// A stranger tries to block a user, and then Ana does.
	for _, session := range []string{"a-guess", "anas-session"} {
		r := httptest.NewRequest("POST", "/admin/logins/api/v0/blocks", strings.NewReader(`{"user": "mallory", "expires_in": 3600}`))
		r.AddCookie(&http.Cookie{Name: "session", Value: session})
		w := httptest.NewRecorder()
		mux.ServeHTTP(w, r)

		status, err := guard.Check(context.Background(), slowdoor.Login{User: "mallory"})
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(w.Code, "mallory may log in:", status.Allowed)
	}
	// Output:
	// 403 mallory may log in: true
	// 200 mallory may log in: false
}
