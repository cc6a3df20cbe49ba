package main

import (
	"encoding/json"
	"log"
	"net/http"
)

// input has the fields of all the routes' bodies.
type input struct{ User, Password, Ticket, Code string }

// A handler answers a request that has a JSON body. Its error becomes a 503.
type handler func(http.ResponseWriter, *http.Request, input) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var in input
	if json.NewDecoder(http.MaxBytesReader(w, r.Body, 4<<10)).Decode(&in) != nil {
		answer(w, http.StatusBadRequest, "detail", "The body must be JSON, of at most 4 KiB.")
	} else if err := h(w, r, in); err != nil {
		log.Print(err)
		answer(w, http.StatusServiceUnavailable, "detail", "Please try again later.")
	}
}

func answer(w http.ResponseWriter, status int, field, value string) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{field: value}) // fails only if the client has left
}
