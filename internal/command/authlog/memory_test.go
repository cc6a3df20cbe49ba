package authlog_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/command/authlog"
)

func TestWaitingRecordsDoNotKeepLongLines(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	long := strings.Repeat("x", 60_000)
	for _, form := range []string{
		"Mar  5 14:07:00 host sshd[%d]: Failed password for invalid user %s from 192.0.2.7 port 4\n",
		"Mar  5 14:07:00 host sshd[%d]: Invalid user %s from 192.0.2.7\n",
		"Mar  5 14:07:00 host sshd[%d]: Accepted publickey for a from 192.0.2.7 port 4 %s\n",
	} {
		var log strings.Builder
		for i := range 100 {
			fmt.Fprintf(&log, form, i, long)
		}
		before, held := heap(), 0
		_, err := authlog.Read(context.Background(), []authlog.Source{{Reader: strings.NewReader(log.String())}}, authlog.Options{Now: now}, func(r *authlog.Record) error {
			if r.Line == 1 {
				held = heap() - before
			}
			return nil
		}, func() error { return errors.New("the log is in order") })
		if err != nil || held > log.Len()/4 {
			t.Errorf("%q: %d of %d bytes are held; %v", form, held, log.Len(), err)
		}
		runtime.KeepAlive(&log)
	}
}
