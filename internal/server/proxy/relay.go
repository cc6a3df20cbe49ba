package proxy

import (
	"io"
	"sync"
)

// A relayedBody is a client's body whose Close interrupts a Read.
//
// An HTTP/2 transport does not finish with a request until its Read of the body has
// returned. So if an app ended a gRPC stream, or refused an upload, a client that was
// sending nothing at the time would not hear of it.
type relayedBody struct {
	*io.PipeReader
	start func() // waits for the first Read, which is what answers Expect: 100-continue
}

func newRelayedBody(body io.Reader) *relayedBody {
	r, w := io.Pipe()
	return &relayedBody{r, sync.OnceFunc(func() {
		go func() {
			_, err := io.CopyBuffer(w, body, make([]byte, 8<<10))
			w.CloseWithError(err)
		}()
	})}
}

func (b *relayedBody) Read(p []byte) (int, error) {
	b.start()
	return b.PipeReader.Read(p)
}
