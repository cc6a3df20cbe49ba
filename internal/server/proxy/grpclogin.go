package proxy

import (
	"bufio"
	"cmp"
	"io"
	"maps"
	"net/http"

	"github.com/slowdoor/slowdoor/internal/web"
)

const grpcStatus = "Grpc-Status"

// awaitGRPCError moves the error of a gRPC call that has no message from its trailers to its
// headers, which are all that a login's tests see. A server may send its headers before it
// checks the password, and every wrong one would then look like a success.
func awaitGRPCError(resp *http.Response) {
	if !web.IsGRPCType(resp.Header.Get("Content-Type")) || resp.Header[grpcStatus] != nil {
		return
	}
	body := bufio.NewReaderSize(resp.Body, 16)
	_, err := body.Peek(1)
	resp.Body = struct {
		io.Reader
		io.Closer
	}{body, resp.Body}
	if status := resp.Trailer.Get(grpcStatus); err != nil && status != "0" {
		maps.Copy(resp.Header, resp.Trailer)
		resp.Header.Set(grpcStatus, cmp.Or(status, grpcUnknown))
		// A client looks for the status only in headers that end the stream. If the length
		// stayed unknown, ReverseProxy could flush them first, and end it separately.
		resp.Trailer, resp.ContentLength = nil, 0
	}
}
