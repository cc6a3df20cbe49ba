package main

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
)

// A unit says how to show figures, and how to set slowdoor's beside a peer's.
type unit struct {
	symbol     string
	moreIsBest bool
	ratio      func(ours, theirs float64) string
}

var (
	nanoseconds = unit{"ns", false, func(ours, theirs float64) string { return fmt.Sprintf("%.2f× as fast", theirs/ours) }}
	perSecond   = unit{"a second", true, func(ours, theirs float64) string { return fmt.Sprintf("%.2f× as fast", ours/theirs) }}
	heapBytes   = unit{"bytes", false, func(ours, theirs float64) string { return fmt.Sprintf("%.2f× the size", ours/theirs) }}
	kilobytes   = unit{"kB", false, heapBytes.ratio}

	// For a peer that does less work, and only gives the scale.
	yardsticks = unit{"ns", false, func(ours, theirs float64) string { return fmt.Sprintf("%.1f× the time", ours/theirs) }}
)

func (u unit) format(value float64) string {
	digits := strconv.FormatFloat(value, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits + " " + u.symbol
}

func printHead(rounds int) {
	fmt.Printf("Medians of %d on %s, %d cores, %s/%s, %s.\n\n", rounds, processor(), runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
	fmt.Println("| Work | slowdoor | Beside | Against the best | Target |")
	fmt.Println("|---|---|---|---|---|")
}

func processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	if m := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); m != nil {
		return string(m[1])
	}
	return "an unknown processor"
}

func printLine(c comparison, ours sample, theirs []sample) {
	figure := c.unit.format(ours.value)
	if ours.note != "" {
		figure += ", " + ours.note
	}
	var (
		beside []string
		best   float64
		ratio  string
	)
	for i, s := range theirs {
		beside = append(beside, c.peers[i].name+" "+c.unit.format(s.value))
		if i == 0 || s.value > best == c.unit.moreIsBest {
			best, ratio = s.value, c.unit.ratio(ours.value, s.value)
		}
	}
	fmt.Printf("| %s | %s | %s | %s | %s |\n", c.work, figure, strings.Join(beside, "; "), ratio, c.target)
}
