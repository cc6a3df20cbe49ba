package main

import (
	"context"
	"strconv"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/slowdoor/slowdoor"
)

// grpcServer serves gRPC's own health service, which stands in for a real one.
func (s *service) grpcServer() *grpc.Server {
	server := grpc.NewServer(grpc.UnaryInterceptor(s.meterCall), grpc.StreamInterceptor(s.meterStream))
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	return server
}

// meterCall charges a call to its customer's budgets, and refunds the quota if the call fails.
func (s *service) meterCall(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	c, err := s.charge(ctx)
	if err != nil {
		return nil, err
	}
	answer, err := handle(ctx, request)
	if err != nil {
		s.refund(ctx, c, 1)
	}
	return answer, err
}

// meterStream charges a stream as one call. Without it, streams would be free and need no key.
func (s *service) meterStream(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	if _, err := s.charge(stream.Context()); err != nil {
		return err
	}
	return handle(server, stream)
}

func (s *service) charge(ctx context.Context) (customer, error) {
	header := strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), ",")
	c, ok := s.customers[strings.TrimPrefix(header, "Bearer ")]
	if !ok {
		return c, status.Error(codes.Unauthenticated, "a valid API key is required")
	}
	d, err := slowdoor.TakeAll(ctx,
		slowdoor.Charge{Limiter: s.rate, Key: c.id, Cost: 1, Rate: c.plan.rate},
		slowdoor.Charge{Limiter: s.quota, Key: c.id, Cost: 1, Rate: c.plan.quota},
	)
	switch {
	case err != nil:
		return c, status.Error(codes.Unavailable, "the request could not be metered")
	case !d.Allowed:
		// A gRPC client that retries waits this long first.
		_ = grpc.SetTrailer(ctx, metadata.Pairs("grpc-retry-pushback-ms", strconv.FormatInt(d.RetryAfter.Milliseconds(), 10)))
		return c, status.Errorf(codes.ResourceExhausted, "the plan's limit is reached; try again in %v", d.RetryAfter)
	}
	return c, nil
}
