package web

import (
	"net/http"
	"strings"
)

// GRPCType is the Content-Type of a gRPC call and of its answer.
const GRPCType = "application/grpc"

// IsGRPC reports whether a request is a gRPC call. gRPC-Web is ordinary HTTP, and is not one.
func IsGRPC(r *http.Request) bool {
	return r.ProtoMajor == 2 && r.Method == http.MethodPost && IsGRPCType(r.Header.Get("Content-Type"))
}

// IsGRPCType reports whether a Content-Type is [GRPCType], with any encoding or parameters.
func IsGRPCType(contentType string) bool {
	rest, ok := strings.CutPrefix(contentType, GRPCType)
	return ok && (rest == "" || rest[0] == '+' || rest[0] == ';')
}
