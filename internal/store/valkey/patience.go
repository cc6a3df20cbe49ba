package valkey

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"time"
)

// patienceSteps is how many pieces the second half of a timeout is waited in. It is several
// times as many turns at a processor as the goroutines of one exchange need between them.
const patienceSteps = 32

// timed runs an exchange, and ends the connection if the server is too slow for it.
//
// A plain deadline would also pass while this process is short of processor time, with
// the reply unread in its socket, and so any client could cause an outage by keeping the
// process busy. So the time is counted in steps, and after each the count goes to the back
// of the queue for a processor. However long it waits there, the exchange has had a turn too.
func (conn *connection) timed(timeout time.Duration, exchange exchange) error {
	var answered atomic.Bool
	timer := time.AfterFunc(timeout/2, func() {
		for step := 0; step < patienceSteps && !answered.Load(); step++ {
			time.Sleep(timeout / 2 / patienceSteps)
			runtime.Gosched()
		}
		if !answered.Load() {
			conn.end(fmt.Errorf("no answer within %v", timeout))
		}
	})
	defer timer.Stop()
	defer answered.Store(true)
	return exchange(conn.alive)
}
