package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
)

func startService(t *testing.T) *service {
	s, err := newService()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		s.rate.Close()
		s.quota.Close()
	})
	return s
}

func render(s *service, key, query string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(http.MethodGet, "/render?"+query, nil), httptest.NewRecorder()
	r.Header.Set("Authorization", "Bearer "+key)
	s.routes().ServeHTTP(w, r)
	return w
}

func TestAQuotaOverAMonth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // its clock starts on 1 January 2000
		february := time.Date(2000, time.February, 1, 0, 0, 0, 0, time.UTC)
		time.Sleep(time.Until(february) - time.Hour)
		s := startService(t)
		want := func(key, query string, status int) http.Header {
			t.Helper()
			w := render(s, key, query)
			if w.Code != status {
				t.Fatalf("%s with %s got %d, want %d", key, query, w.Code, status)
			}
			return w.Header()
		}
		want("no-key", "", 401)
		want("acme-key", "pages=90", 200)
		want("acme-key", "pages=10&broken", 500)
		want("acme-key", "pages=10", 200)
		if reset := want("acme-key", "pages=-5", 429).Get("X-RateLimit-Reset"); reset != fmt.Sprint(february.Unix()) {
			t.Errorf("the quota resets at %s, want %d", reset, february.Unix())
		}
		want("globex-key", "pages=5000", 200)

		larger := s.customers["acme-key"]
		larger.plan.quota.Count = 110
		s.customers["acme-key"] = larger
		want("acme-key", "pages=10", 200)
		want("acme-key", "pages=1", 429)

		time.Sleep(time.Until(february))
		want("acme-key", "pages=110", 200)
	})
}

func TestGRPCSharesTheBudgets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, listener := startService(t), bufconn.Listen(1<<16)
		server := s.grpcServer()
		go func() { _ = server.Serve(listener) }()
		defer server.Stop()
		conn, err := grpc.NewClient("passthrough:///metered", grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		client := grpc_health_v1.NewHealthClient(conn)
		as := func(key string) context.Context {
			return metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+key)
		}
		var trailer metadata.MD
		call := func(key, service string) codes.Code {
			_, err := client.Check(as(key), &grpc_health_v1.HealthCheckRequest{Service: service}, grpc.Trailer(&trailer))
			return status.Code(err)
		}

		render(s, "acme-key", "pages=3")
		got := map[codes.Code]int{call("no-key", ""): 1, call("acme-key", "unknown"): 1}
		for range 10 {
			got[call("acme-key", "")]++
		}
		if want := (map[codes.Code]int{codes.Unauthenticated: 1, codes.NotFound: 1, codes.OK: 8, codes.ResourceExhausted: 2}); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("got %v, want %v", got, want)
		}
		if wait := trailer.Get("grpc-retry-pushback-ms"); fmt.Sprint(wait) != "[6000]" {
			t.Errorf("a refused client is told to wait %v", wait)
		}
		stream, err := client.Watch(as("acme-key"), &grpc_health_v1.HealthCheckRequest{})
		if err == nil {
			_, err = stream.Recv()
		}
		if status.Code(err) != codes.ResourceExhausted {
			t.Errorf("a stream got %v", err)
		}
		// Three pages and eight calls have been charged, and the call that failed has not.
		if d, _ := s.quota.Peek(t.Context(), "acme", 1); d.Remaining != 100-3-8 {
			t.Errorf("the quota has %d left", d.Remaining)
		}
	})
}
