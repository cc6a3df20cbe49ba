package main

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/httpguard"
)

func (s *service) routes() http.Handler {
	byCustomer := func(r *http.Request) string { return customerOf(r).id }
	metered := httpguard.LimitAll(
		httpguard.Budget{Limiter: s.rate, Key: byCustomer, Rate: func(r *http.Request) slowdoor.Rate { return customerOf(r).plan.rate }},
		httpguard.Budget{Limiter: s.quota, Key: byCustomer, Rate: func(r *http.Request) slowdoor.Rate { return customerOf(r).plan.quota }, Cost: pages},
	)
	mux := http.NewServeMux()
	mux.Handle("GET /render", metered(http.HandlerFunc(s.render)))
	return s.authenticate(mux)
}

// pages is what a request costs of the quota. The client names it, so it is never less than 1.
func pages(r *http.Request) int {
	n, _ := strconv.Atoi(r.URL.Query().Get("pages"))
	return max(1, n)
}

func (s *service) render(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Has("broken") { // it stands in for work that fails
		s.refund(r.Context(), customerOf(r), pages(r))
		http.Error(w, "The document could not be rendered. It has not been charged.", http.StatusInternalServerError)
		return
	}
	fmt.Fprintf(w, "rendered %d pages\n", pages(r))
}

type customerKey struct{}

func customerOf(r *http.Request) customer {
	c, _ := r.Context().Value(customerKey{}).(customer)
	return c
}

func (s *service) authenticate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c, ok := s.customers[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
		if !ok {
			http.Error(w, "A valid API key is required.", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), customerKey{}, c)))
	})
}
