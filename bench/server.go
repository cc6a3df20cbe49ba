package main

import (
	"fmt"
	"net"
	"os/exec"
	"syscall"
	"time"
)

// freeAddress returns a loopback address that nothing listens on.
func freeAddress() string {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	return l.Addr().String()
}

// stopWait is how long a server has to end by itself before it is killed.
const stopWait = 10 * time.Second

// startServer starts a program, and waits until it listens on the address.
//
// Stopping sends SIGTERM rather than SIGINT, which every process of a shell's
// background job inherits as ignored.
func startServer(cmd *exec.Cmd, address string) (stop func()) {
	check(cmd.Start())
	stop = func() {
		kill := func() { _ = cmd.Process.Kill() } // it may have ended already
		if cmd.Process.Signal(syscall.SIGTERM) != nil {
			kill() // Windows has no signals
		}
		defer time.AfterFunc(stopWait, kill).Stop()
		_ = cmd.Wait() // its status is that of the signal
	}
	for start := time.Now(); time.Since(start) < 20*time.Second; time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			conn.Close()
			return stop
		}
	}
	stop()
	panic(fmt.Sprintf("%s does not listen on %s", cmd.Path, address))
}
