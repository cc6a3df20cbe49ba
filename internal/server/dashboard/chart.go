package dashboard

import (
	"fmt"
	"strings"
)

const chartBars = 60

// A span is a stretch of time that the chart can show.
type span struct {
	Name, Words, Bar string
	step             int64 // seconds in a bar
}

var spans = [...]span{
	{"5m", "5 minutes", "5 seconds", 5},
	{"1h", "1 hour", "minute", 60},
	{"24h", "24 hours", "24 minutes", 24 * 60},
}

// A series is a ring buffer with the counts of each outcome for the latest chartBars
// intervals.
type series [chartBars]struct {
	step   int64
	counts [outcomeCount]int
}

func (s *series) add(step int64, o outcome) {
	bar := &s[step%chartBars]
	if step > bar.step {
		bar.step, bar.counts = step, [outcomeCount]int{}
	}
	if step == bar.step {
		bar.counts[o]++
	}
}

func (s *series) totals(sp span, now int64) (totals [outcomeCount]int) {
	for _, bar := range s {
		for o, n := range bar.counts {
			if bar.step > now/sp.step-chartBars {
				totals[o] += n
			}
		}
	}
	return totals
}

// A chart is a stacked bar chart in SVG. Each bar takes 10 units of width, and the height
// is 100.
type chart struct {
	Span      span
	Top, Half int // the counts at the grid's lines
	Layers    []layer
	Empty     bool
}

type layer struct {
	Outcome outcome
	Total   int
	Path    string
}

func (s *series) chart(sp span, now int64) chart {
	var bars [chartBars][outcomeCount]int
	tallest := 0
	for i := range bars {
		step := now/sp.step - chartBars + 1 + int64(i)
		if bar := s[step%chartBars]; bar.step == step {
			bars[i] = bar.counts
		}
		height := 0
		for _, n := range bars[i] {
			height += n
		}
		tallest = max(tallest, height)
	}

	c := chart{Span: sp, Top: roundUp(tallest), Half: roundUp(tallest) / 2, Empty: tallest == 0}
	var stacked [chartBars]float64
	for o := range outcomeCount {
		var path strings.Builder
		total := 0
		for i, counts := range bars {
			if counts[o] > 0 {
				height := 100 * float64(counts[o]) / float64(c.Top)
				fmt.Fprintf(&path, "M%d %.2fv%.2fh8v%.2fz", 10*i+1, 100-stacked[i], -height, height)
				stacked[i], total = stacked[i]+height, total+counts[o]
			}
		}
		if o != wouldRefuse || total > 0 {
			c.Layers = append(c.Layers, layer{o, total, path.String()})
		}
	}
	return c
}

// roundUp returns a round and even number that is at least n.
func roundUp(n int) int {
	for unit := 1; ; unit *= 10 {
		for _, digit := range []int{4, 6, 10, 20, 30} {
			if digit*unit >= n {
				return digit * unit
			}
		}
	}
}
