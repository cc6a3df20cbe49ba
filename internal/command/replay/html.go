package replay

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"time"
)

//go:embed report.html
var pageSource string

var page = template.Must(template.New("").Funcs(template.FuncMap{"stamp": stamp, "share": share, "who": who, "address": addressText}).Parse(pageSource))

// A bar is one series of one bin, in a chart of 100 by 100.
type bar struct {
	X, Y, Width, Height float64
	Series              int
	Title               string
}

// bars stacks each bin's series, and returns the tallest stack's count.
func (t *timeline) bars() (bars []bar, tallest int) {
	for _, b := range t.bins {
		tallest = max(tallest, b[0]+b[1]+b[2]+b[3])
	}
	step := 100 / float64(len(t.bins))
	for i, b := range t.bins {
		title := fmt.Sprintf("%s: %d guesses admitted, %d stopped; %d logins admitted, %d refused",
			stamp(t.start.Add(time.Duration(i)*t.width)), b[admittedFailure], b[stoppedFailure], b[admittedLogin], b[refusedLogin])
		y := 100.0
		for series, n := range b {
			if n > 0 {
				height := max(0.8, 96*float64(n)/float64(tallest)) // a single refused login must show
				y -= height
				bars = append(bars, bar{float64(i) * step, y, step * 0.85, height, series, title})
			}
		}
	}
	return bars, tallest
}

// WriteHTML writes the report as one page that loads nothing.
func (r *Report) WriteHTML(w io.Writer) error {
	bars, tallest := r.timeline.bars()
	return page.Execute(w, struct {
		*Report
		Bars    []bar
		Tallest int
		Minutes int
	}{r, bars, tallest, int(r.timeline.width.Minutes())})
}
