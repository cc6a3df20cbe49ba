package server_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	service "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/slowdoor/slowdoor/internal/testkit/certtest"
)

// A grpcApp echoes payloads. Its EmptyCall takes no password but the right one.
type grpcApp struct {
	service.UnimplementedTestServiceServer
}

func (grpcApp) EmptyCall(ctx context.Context, _ *service.Empty) (*service.Empty, error) {
	password := fmt.Sprint(metadata.ValueFromIncomingContext(ctx, "password"))
	if password == "[wrong1]" || password == "[right]" { // the verdict then comes only after the headers
		_ = grpc.SendHeader(ctx, nil) // the client would notice an error
	}
	if password != "[right]" {
		return nil, status.Error(codes.Unauthenticated, "wrong password")
	}
	return &service.Empty{}, nil
}

func (grpcApp) UnaryCall(ctx context.Context, r *service.SimpleRequest) (*service.SimpleResponse, error) {
	return &service.SimpleResponse{Payload: r.Payload}, grpc.SetTrailer(ctx, metadata.Pairs("cost", "3"))
}

func (grpcApp) FullDuplexCall(stream service.TestService_FullDuplexCallServer) error {
	for {
		switch r, err := stream.Recv(); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case r.Payload == nil:
			return status.Error(codes.Aborted, "no payload")
		default:
			if err := stream.Send(&service.StreamingOutputCallResponse{Payload: r.Payload}); err != nil {
				return err
			}
		}
	}
}

// startGRPC has TLS on both sides of the proxy, or on neither.
func startGRPC(t *testing.T, scheme, yaml string) (*fixture, service.TestServiceClient, *grpc.Server) {
	l, setting := listenAs(t, scheme)
	app := grpc.NewServer()
	service.RegisterTestServiceServer(app, grpcApp{})
	go app.Serve(l) //nolint:errcheck // it ends with the test
	t.Cleanup(app.Stop)

	security := insecure.NewCredentials()
	if scheme == "https" {
		cert, key := certtest.Write(t, t.TempDir())
		yaml += fmt.Sprintf("tls: {cert_file: %s, key_file: %s}", cert, key)
		security = credentials.NewTLS(&tls.Config{InsecureSkipVerify: true})
	}
	f := startProxy(t, setting+yaml)
	conn, err := grpc.NewClient("passthrough:"+f.ProxyAddress(), grpc.WithTransportCredentials(security), grpc.WithNoProxy())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return f, service.NewTestServiceClient(conn), app
}

func wantCode(t *testing.T, err error, code codes.Code, text string) {
	t.Helper()
	if s := status.Convert(err); s.Code() != code || !strings.Contains(s.Message(), text) {
		t.Errorf("got %v, want %v with %q", err, code, text)
	}
}

func TestGRPCPasses(t *testing.T) {
	for _, scheme := range []string{"h2c", "unix+h2c", "https"} {
		t.Run(scheme, func(t *testing.T) {
			_, client, app := startGRPC(t, scheme, "")
			var trailer metadata.MD
			large := &service.Payload{Body: make([]byte, 3<<20)}
			resp, err := client.UnaryCall(t.Context(), &service.SimpleRequest{Payload: large}, grpc.Trailer(&trailer))
			if len(resp.GetPayload().GetBody()) != 3<<20 || fmt.Sprint(trailer["cost"]) != "[3]" {
				t.Errorf("a unary call gets %d bytes, the trailer %v and %v", len(resp.GetPayload().GetBody()), trailer, err)
			}
			_, err = client.EmptyCall(t.Context(), &service.Empty{})
			wantCode(t, err, codes.Unauthenticated, "wrong password")

			// converse has three exchanges, and returns what follows the last step.
			converse := func(last func(service.TestService_FullDuplexCallClient) error) error {
				stream, err := client.FullDuplexCall(t.Context())
				if err != nil {
					t.Fatal(err)
				}
				for i := range byte(3) {
					sendErr := stream.Send(&service.StreamingOutputCallRequest{Payload: &service.Payload{Body: []byte{i}}})
					if got, err := stream.Recv(); err != nil || got.Payload.Body[0] != i {
						t.Fatalf("message %d comes back as %v: %v", i, got, errors.Join(sendErr, err))
					}
				}
				if err := last(stream); err != nil {
					t.Fatal(err)
				}
				_, err = stream.Recv()
				return err
			}
			if err := converse(service.TestService_FullDuplexCallClient.CloseSend); !errors.Is(err, io.EOF) {
				t.Errorf("a stream that the client ends gets %v", err)
			}
			err = converse(func(s service.TestService_FullDuplexCallClient) error {
				return s.Send(&service.StreamingOutputCallRequest{})
			})
			wantCode(t, err, codes.Aborted, "no payload")
			err = converse(func(service.TestService_FullDuplexCallClient) error { app.Stop(); return nil })
			wantCode(t, err, codes.Internal, "RST_STREAM")
			_, err = client.EmptyCall(t.Context(), &service.Empty{})
			wantCode(t, err, codes.Unavailable, "")
		})
	}
}

func TestAGRPCClientUnderstandsRefusals(t *testing.T) {
	f, client, _ := startGRPC(t, "h2c", `
limits: [{name: calls, match: POST /grpc.testing.TestService/UnaryCall, rate: 1/minute}]
logins:
  - match: POST /grpc.testing.TestService/EmptyCall
    user: header:user
    secret: header:password
    failure: {header: {grpc-status: "*"}}
    success: {status: 200}
`)
	var trailer metadata.MD
	_, err := client.UnaryCall(t.Context(), &service.SimpleRequest{})
	wantCode(t, err, codes.OK, "")
	_, err = client.UnaryCall(t.Context(), &service.SimpleRequest{}, grpc.Trailer(&trailer))
	if wantCode(t, err, codes.ResourceExhausted, "Too many"); fmt.Sprint(trailer["grpc-retry-pushback-ms"]) != "[60000]" {
		t.Errorf("the trailer is %v", trailer)
	}

	logIn := func(password string) error {
		_, err := client.EmptyCall(metadata.AppendToOutgoingContext(t.Context(), "user", "mara", "password", password), &service.Empty{})
		return err
	}
	for i := range 5 {
		wantCode(t, logIn(fmt.Sprint("wrong", i)), codes.Unauthenticated, "wrong password")
	}
	wantCode(t, logIn("right"), codes.ResourceExhausted, "Too many")
	f.wantCounted(5)
	f.advance(6 * time.Minute)
	wantCode(t, logIn("right"), codes.OK, "")
}
