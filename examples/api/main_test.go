package main

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
)

func TestBudgets(t *testing.T) {
	api := routes()
	statuses := map[string]map[int]int{}
	get := func(step, path, token string) {
		r := httptest.NewRequest(http.MethodGet, path, nil)
		r.Header.Set("Authorization", "Bearer "+token)
		w := httptest.NewRecorder()
		api.ServeHTTP(w, r)
		if statuses[step] == nil {
			statuses[step] = map[int]int{}
		}
		statuses[step][w.Code]++
	}
	for i := range 4 {
		get("two tokens", "/reports/"+strconv.Itoa(i)+"/pdf", "mara-laptop")
		get("two tokens", "/reports/1/pdf", "mara-ci")
	}
	get("a colleague", "/reports/1/pdf", "odo-laptop")
	get("another route", "/search", "mara-ci")
	for i := range 600 {
		get("invented tokens", "/search", strconv.Itoa(i))
	}

	want := map[string]map[int]int{
		"two tokens": {200: 5, 429: 3}, "a colleague": {200: 1}, "another route": {200: 1}, "invented tokens": {401: 590, 429: 10},
	}
	if !maps.EqualFunc(statuses, want, maps.Equal) {
		t.Errorf("got %v, want %v", statuses, want)
	}
}
