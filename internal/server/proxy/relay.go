package proxy

import (
	"context"
	"io"
	"sync"

	"github.com/slowdoor/slowdoor/internal/share"
)

const relayBuffer = 16 << 10

// A relayedBody is a client's body whose Close interrupts a Read.
//
// An HTTP/2 transport does not finish with a request until its Read of the body has
// returned. So if an app ended a gRPC stream, or refused an upload, a client that was
// sending nothing at the time would not hear of it.
type relayedBody struct {
	*io.PipeReader
	ctx   context.Context // the request's
	from  io.Reader
	to    *io.PipeWriter
	start sync.Once
}

func newRelayedBody(ctx context.Context, from io.Reader) *relayedBody {
	r, w := io.Pipe()
	return &relayedBody{PipeReader: r, ctx: ctx, from: from, to: w}
}

// Read starts the copying only now, since that is what answers Expect: 100-continue.
func (b *relayedBody) Read(p []byte) (int, error) {
	b.start.Do(func() {
		// The transport's buffer is as large as the app's frames, up to 512 KiB.
		share.Buffer(b.ctx, int64(len(p)+relayBuffer))
		go func() {
			_, err := io.CopyBuffer(b.to, b.from, make([]byte, relayBuffer))
			b.to.CloseWithError(err)
		}()
	})
	return b.PipeReader.Read(p)
}
