package authlog

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/textfile"
)

var readers = map[string]func(*file) error{
	"sshd": readSyslog, "journald": readJournal, "combined": readCombined, "slowdoor": readOwnLog, "jsonl": readJSON, "csv": readTable,
}

// Formats returns the names of the formats that can be read.
func Formats() []string {
	names := slices.Sorted(maps.Keys(readers))
	for _, s := range exports {
		names = append(names, s.name)
	}
	return slices.Compact(names)
}

// recognise returns the reader for the first line that is in any known format.
func (f *file) recognise(sample []string) (func(*file) error, error) {
	if read := readers[f.opts.Format]; read != nil {
		return read, nil
	}
	var otherwise func(*file) error
	for _, line := range sample {
		line = strings.TrimSpace(line)
		entry, isSyslog := splitSyslog(line)
		isJSON := textfile.StartsJSON(line) || line == "["
		switch {
		case strings.Contains(line, `"__REALTIME_TIMESTAMP"`) && isJSON:
			return readJournal, nil
		case ownText.MatchString(line), ownJSON.MatchString(line), isJSON && slices.ContainsFunc(sample, ownJSON.MatchString):
			return readOwnLog, nil
		case isJSON, caddyConsole.MatchString(line):
			return readJSON, nil
		case isSyslog && isSSH(entry.program):
			return readSyslog, nil
		case combinedLine.MatchString(line):
			return readCombined, nil
		case isSyslog:
			otherwise = readSyslog // unless it is a title, or a web server logs through syslog
		case f.readHeading(line) != nil:
			return readTable, nil
		}
	}
	if otherwise != nil {
		return otherwise, nil
	}
	return nil, f.whyNotRecognised(sample)
}

var someTime = regexp.MustCompile(`\d:\d\d|\d{10}`)

// whyNotRecognised quotes a line's cells only if a line with a time follows, and either
// that has an address or a cell is a usual heading. The first line of another kind of file may be a secret.
func (f *file) whyNotRecognised(sample []string) error {
	var headings []string
	for _, line := range sample[:min(len(sample), maxTitleRows)] {
		if readMessage(strings.TrimSpace(line)).verdict > unclear || strings.Contains(line, " sshd[") || strings.HasSuffix(line, " ssh2") {
			return errors.New("sshd's lines do not start with a known stamp; give them as syslog or journalctl has them")
		}
		if headings != nil && someTime.MatchString(line) && (someAddress.MatchString(line) || f.knowsAny(headings)) {
			return f.missingField(headings)
		}
		for _, separator := range textfile.Separators {
			if cells := textfile.Cells(line, separator); len(cells) > max(2, len(headings)) && mayBeHeadings(cells) && len(slices.Compact(slices.Clone(cells))) > 2 {
				headings = cells
			}
		}
	}
	return errors.New("its format is not recognised: it is not the log of sshd, a web server or slowdoor, " +
		"nor JSON, nor CSV with headings such as time, user, address and outcome; it must be plain text, gzip or bzip2")
}

func (f *file) knowsAny(headings []string) bool {
	usual := f.candidates[len(f.candidates)-1].read
	return len(usual.lacks(newRow(headings))) < len(usual.needs)
}
