package logs_test

import (
	"fmt"
	"io"
	"log/slog"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/slowdoor/slowdoor/internal/logs"
)

func TestAStalledReaderBlocksNothingAndIsToldWhatItMissed(t *testing.T) {
	for _, size := range []int{1, 10_000} { // the bound on lines, and that on bytes
		synctest.Test(t, func(t *testing.T) {
			r, w := io.Pipe()
			log, flush := logs.NewQueued(w, false, slog.LevelInfo)
			lines := 20_000 / min(size, 20)
			for i := range lines {
				log.Info(fmt.Sprint("event", i%100), "text", strings.Repeat("x", size))
			}
			go func() {
				flush()
				w.Close()
			}()
			out, _ := io.ReadAll(r) // a pipe's only error is its end
			written, dropped := strings.Count(string(out), "msg=event"), int(logs.Dropped(log))
			if dropped == 0 || written+dropped != lines || !strings.Contains(string(out), fmt.Sprintf("msg=log_dropped dropped_lines=%d\n", dropped)) {
				t.Errorf("of %d lines, %d were written and %d dropped", lines, written, dropped)
			}
		})
	}
}

type fullDisk struct {
	strings.Builder
	failures int
}

func (d *fullDisk) Write(b []byte) (int, error) {
	if d.failures--; d.failures >= 0 {
		return 0, syscall.ENOSPC
	}
	return d.Builder.Write(b)
}

func TestLinesThatCannotBeWrittenAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := &fullDisk{failures: 3}
		log, flush := logs.NewQueued(disk, true, slog.LevelError)
		for range 4 {
			log.Error("store_failed")
		}
		if flush(); !strings.HasSuffix(disk.String(), `"msg":"log_dropped","dropped_lines":3}`+"\n") {
			t.Errorf("got %q", disk.String())
		}
	})
}
