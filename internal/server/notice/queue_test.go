package notice

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slowdoor/slowdoor"
)

func TestRetries(t *testing.T) {
	down := errors.New("down")
	for _, c := range []struct {
		err          error
		tries        int
		firstAtLeast time.Duration
	}{
		{nil, 1, 0},
		{down, 5, 5 * time.Second},
		{refusal{error: down, wait: 10 * time.Minute}, 5, 10 * time.Minute},
		{refusal{error: down, final: true}, 1, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			q, start := newQueue(slog.New(slog.DiscardHandler)), time.Now()
			go q.run(t.Context())
			var tries []time.Duration
			q.add(func(context.Context) error {
				tries = append(tries, time.Since(start))
				return c.err
			})
			time.Sleep(24 * time.Hour)
			if synctest.Wait(); len(tries) != c.tries || tries[min(1, c.tries-1)] < c.firstAtLeast || q.held.Load() != 0 {
				t.Errorf("%v: tried at %v, and %d are held", c.err, tries, q.held.Load())
			}
		})
	}
}

func TestAFullQueueDropsAndNeverBlocks(t *testing.T) {
	q := newQueue(slog.New(slog.DiscardHandler))
	for range 2 * maxQueued {
		q.add(func(context.Context) error { return nil })
	}
	if len(q.jobs) != maxQueued {
		t.Errorf("%d are queued", len(q.jobs))
	}
}

func TestRosters(t *testing.T) {
	want := []Owner{{"Mara K", "mara@example.org"}}
	for _, text := range []string{
		"Mara K,mara@example.org", "\ufeffName;E-Mail\r\n;;\r\n\"Mara K\";\"mara@example.org\";\r\n", "# users\n\nMara K\t mara@example.org\n", "Mara K|mara@example.org",
	} {
		roster, err := ReadRoster(strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := roster.Find(t.Context(), &slowdoor.Event{Kind: slowdoor.EventLocked, User: "MARAK"}); !cmp.Equal(got, want) {
			t.Errorf("%q gives %v", text, got)
		}
	}
	for text, want := range map[string]string{"a,a@b\nc,d": "line 2", "id,name,mail\n1,a,a@b": "line 2", "": "no line"} {
		if _, err := ReadRoster(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v", text, err)
		}
	}
}
