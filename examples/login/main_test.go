package main

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"testing"

	"github.com/slowdoor/slowdoor"
)

func TestBothDoorsShareABudget(t *testing.T) {
	guard, err := slowdoor.New(slowdoor.Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer guard.Close()
	app := routes(guard)

	var got []int
	for i := range 6 {
		password := "wrong" + strconv.Itoa(i)
		r := httptest.NewRequest(http.MethodGet, "/api/hello", nil)
		r.SetBasicAuth("mara", password)
		if i%2 == 0 {
			r = httptest.NewRequest(http.MethodPost, "/login", nil)
			r.PostForm = map[string][]string{"name": {"mara"}, "password": {password}}
		}
		w := httptest.NewRecorder()
		app.ServeHTTP(w, r)
		got = append(got, w.Code)
	}
	if want := []int{401, 401, 401, 401, 401, 429}; !slices.Equal(got, want) {
		t.Errorf("statuses are %v, want %v", got, want)
	}
}
