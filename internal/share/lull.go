package share

import "os"

// A lull lets a goroutine wait until the process has nothing more urgent to do.
//
// Go looks for input from the network when no goroutine is ready to run, and otherwise only
// every 10 ms. If each turn started the next at once, one would always be ready, and every
// step of a login, to the store and to the app, would take that long. Go has no priorities,
// but a byte sent through a pipe is noticed exactly when the network's input is.
type lull struct {
	r, w    *os.File
	waiting chan func()
}

// newLull returns one for at most n functions at a time.
func newLull(n int) (*lull, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	l := &lull{r: r, w: w, waiting: make(chan func(), n)}
	go l.run()
	return l, nil
}

// then calls f at the next lull, or at once after close.
func (l *lull) then(f func()) {
	l.waiting <- f
	if _, err := l.w.Write([]byte{0}); err != nil {
		(<-l.waiting)()
	}
}

func (l *lull) run() {
	defer l.r.Close()
	for signal := make([]byte, 1); ; {
		if _, err := l.r.Read(signal); err != nil {
			return
		}
		(<-l.waiting)()
	}
}

func (l *lull) close() error { return l.w.Close() }
