package main

import (
	"bytes"
	"embed"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
)

// A peer in Node is a script in this directory that calls measure, in load.js. Its
// packages are in package.json.
//
//go:embed node/*.js node/*.json
var nodeFiles embed.FS

// nodePeers is a copy of the scripts, with their packages installed.
type nodePeers struct{ scratch }

// installNodePeers returns a directory that the caller removes.
func installNodePeers() nodePeers {
	dir := newScratch()
	check(os.CopyFS(string(dir), must(fs.Sub(nodeFiles, "node"))))
	npm := exec.Command("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error")
	npm.Dir, npm.Stderr = string(dir), os.Stderr
	check(npm.Run())
	return nodePeers{dir}
}

// run puts a load on the peer in a script. The script gets the settings as JSON.
func (p nodePeers) run(script string, l load, settings any) sample {
	node := exec.Command("node", p.path(script))
	node.Stderr, node.Stdin = os.Stderr, bytes.NewReader(must(json.Marshal(map[string]any{
		"callers": l.callers, "keys": loadKeys(), "warmUpMs": l.warmUp.Milliseconds(), "spanMs": l.span.Milliseconds(), "settings": settings,
	})))
	return sample{value: must(strconv.ParseFloat(string(bytes.TrimSpace(must(node.Output()))), 64))}
}
