package dashboard

import (
	"fmt"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor/history"
	"github.com/slowdoor/slowdoor/internal/report"
)

// An outcome is what became of an attempt. It is also a class in the style sheet.
type outcome string

const (
	succeeded   = outcome(history.Succeeded)
	failed      = outcome(history.Failed)
	refused     = outcome(history.Refused)
	held        = outcome(history.Held)
	wouldRefuse = outcome("dry")
)

// Words names the outcome for people.
func (o outcome) Words() string {
	switch o {
	case wouldRefuse:
		return "Refused in dry run"
	case outcome(history.Pending):
		return "Second factor due"
	case "":
		return ""
	}
	return strings.ToUpper(string(o[:1])) + string(o[1:])
}

// chartOutcomes are a bar's parts, from the bottom.
var chartOutcomes = [...]outcome{succeeded, failed, refused, held, wouldRefuse}

func heights(c history.Counts) [len(chartOutcomes)]int {
	return [...]int{c.Successes, c.Failures, c.Refusals, c.Held, c.DryRunRefusals}
}

// A chart is a stacked bar chart in SVG. Each bar takes 10 units of width, and the height
// is 100.
type chart struct {
	Bar, From, To string // in words
	Width         int
	Top, Half     int // the counts at the grid's lines
	Layers        []layer
	Bars          []bar
	Empty         string // if there are no bars, what to say instead

	Gaps    string   // a path over the times in which the server was not running
	Remarks []string // on those times, and on anything else that is missing
}

type layer struct {
	Outcome outcome
	Total   int
	Path    string
}

// A bar is what the pointer finds over one.
type bar struct {
	X     int
	Words string
}

func (v *visit) chart(r *history.Report, step time.Duration) *chart {
	c := &chart{Bar: barWords(step), From: v.clock(r.Since), To: "now", Width: 10 * len(r.Series), Remarks: caveats(r)}
	if v.app.Now().Sub(r.Until) >= time.Minute {
		c.To = v.clock(r.Until)
	}
	tallest := 0
	for i, counts := range r.Series {
		height := 0
		for _, n := range heights(counts) {
			height += n
		}
		if tallest = max(tallest, height); height > 0 {
			words := fmt.Sprintf("%s: %s succeeded, %s failed, %s refused",
				v.clock(r.Since.Add(time.Duration(i)*step)), number(counts.Successes), number(counts.Failures), number(counts.Refusals))
			c.Bars = append(c.Bars, bar{10 * i, words})
		}
	}
	c.Top, c.Half = roundUp(tallest), roundUp(tallest)/2
	c.addLayers(r)
	c.addGaps(v, r, step)

	switch {
	case tallest > 0:
	case r.Partial:
		c.Empty = "Not known while the store is down."
	case len(r.Gaps) == 0:
		c.Empty = "No attempts in this time."
	case r.Gaps[0].Until.Sub(r.Gaps[0].Since) >= r.Until.Sub(r.Since):
		c.Empty = "Not running in this time."
	default:
		c.Empty = "No attempts while it was running."
	}
	return c
}

func (c *chart) addLayers(r *history.Report) {
	stacked := make([]float64, len(r.Series))
	for o, total := range heights(r.Counts) {
		var path strings.Builder
		for i, counts := range r.Series {
			if n := heights(counts)[o]; n > 0 {
				height := 100 * float64(n) / float64(c.Top)
				fmt.Fprintf(&path, "M%d %.2fv%.2fh8v%.2fz", 10*i+1, 100-stacked[i], -height, height)
				stacked[i] += height
			}
		}
		if outcome := chartOutcomes[o]; total > 0 || outcome != held && outcome != wouldRefuse {
			c.Layers = append(c.Layers, layer{outcome, total, path.String()})
		}
	}
}

// gapsInWords is how many of the latest gaps are spelled out.
const gapsInWords = 3

func (c *chart) addGaps(v *visit, r *history.Report, step time.Duration) {
	var path strings.Builder
	var words []string
	for i, gap := range r.Gaps {
		length := gap.Until.Sub(gap.Since)
		x, width := 10*float64(gap.Since.Sub(r.Since))/float64(step), max(1, 10*float64(length)/float64(step))
		fmt.Fprintf(&path, "M%.1f 0h%.1fv100h%.1fz", x, width, -width)
		switch {
		case i < len(r.Gaps)-gapsInWords:
		case gap.Since.Equal(r.Since):
			words = append(words, "before "+v.clock(gap.Until))
		default:
			words = append(words, "for "+report.Length(length)+" from "+v.clock(gap.Since))
		}
	}
	if more := len(r.Gaps) - gapsInWords; more > 0 {
		words = append(words, count(more, "time", "times")+" earlier")
	}
	if c.Gaps = path.String(); words != nil {
		c.Remarks = append(c.Remarks, "The server was not running, or kept no history, "+strings.Join(words, ", and ")+".")
	}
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
