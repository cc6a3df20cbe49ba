package main

import (
	"bytes"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
)

// wrk returns the requests a second on 64 kept connections, over three seconds
// after one to warm up. Either all of them must be refused, or none. wrk shares
// the machine's cores with the server.
func wrk(refused bool, args ...string) sample {
	// A script gets the run's name as its argument.
	run := func(span, name string) []byte {
		return must(exec.Command("wrk", slices.Concat([]string{"--threads", "1", "--connections", "64", "--duration", span}, args, []string{"--", name})...).Output())
	}
	run("1s", "warm-up")
	report := run("3s", "timed")
	figure := func(pattern string) float64 {
		if m := regexp.MustCompile(pattern).FindSubmatch(report); m != nil {
			return must(strconv.ParseFloat(string(m[1]), 64))
		}
		return 0
	}
	all, wrong := figure(`(\d+) requests in`), figure(`Non-2xx or 3xx responses: (\d+)`)
	if refused {
		wrong = all - wrong
	}
	if all == 0 || wrong != 0 || bytes.Contains(report, []byte("Socket errors")) {
		panic("wrk has had wrong answers:\n" + string(report))
	}
	return sample{value: figure(`Requests/sec: *([\d.]+)`)}
}

// postScript returns the path of a script for wrk that posts a body.
func postScript(dir scratch, body string) string {
	return dir.write("post.lua", fmt.Sprintf("wrk.method, wrk.body = 'POST', %q", body))
}
