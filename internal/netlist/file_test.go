package netlist_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/slowdoor/slowdoor/internal/netlist"
)

func networksOf(file *netlist.File) string { return strings.Trim(fmt.Sprint(file.Networks()), "[]") }

func TestListsAsTheyArePublished(t *testing.T) {
	const network, address, both = "203.0.113.0/24", "203.0.113.9/32", "203.0.113.0/24 2001:db8::/32"
	for name, c := range map[string]struct{ text, want string }{
		"a network":       {"203.0.113.0/24", network},
		"comments":        {"# 192.0.2.1 is fine\n\n  203.0.113.77/24  # a remark\n", network},
		"mapped":          {"::ffff:203.0.113.0/120", network},
		"a range":         {"203.0.113.8 - 203.0.113.10", "203.0.113.8/31 203.0.113.10/32"},
		"commas":          {"198.51.100.1, 203.0.113.9", "198.51.100.1/32 " + address},
		"a count":         {"203.0.113.9\t7", address},
		"a spreadsheet":   {"Address;Reports;Seen\n;;\n203.0.113.9;12;2030-01-01 10:00:00", address},
		"two columns":     {"First IP,Last IP,Country\n203.0.113.0,203.0.113.255,ZZ", network},
		"empty":           {"# nothing today", ""},
		"Spamhaus's text": {"; A list\n; Last-Modified: Mon, 1 Jan 2030 10:00:00 GMT\n203.0.113.0/24 ; SBL1 192.0.2.1", network},
		"Spamhaus's JSON": {`{"cidr":"203.0.113.0/24","sblid":"SBL1"}` + "\n" + `{"type":"metadata","records":1}`, network},
		"Fastly":          {`{"addresses":["203.0.113.0/24"],"ipv6_addresses":["2001:db8::/32"]}`, both},
		"Cloudflare":      {`{"result":{"ipv4_cidrs":["203.0.113.0/24"],"ipv6_cidrs":["2001:db8::/32"],"etag":"a1"},"success":true,"errors":[]}`, both},
		"Google":          {`{"creationTime":"2030-03-05T10:00:00.5","prefixes":[{"ipv4Prefix":"203.0.113.0/24"},{"ipv6Prefix":"2001:db8::\/32"}]}`, both},
		"Azure":           {`{"changeNumber":3,"values":[{"id":"Storage.West","properties":{"addressPrefixes":["203.0.113.0/24","2001:db8::/32"]}}]}`, both},
		"a list in JSON":  {"[\n \"203.0.113.0/24\",\n \"2001:db8::/32\"\n]", both},
		"a long line":     {"[" + strings.Repeat(`"203.0.113.0/24",`, 100_000) + `"2001:db8::/32"]`, both},
		"AWS": {`{
  "syncToken": "1898950020",
  "createDate": "2030-03-05-14-07-00",
  "prefixes": [
    {
      "ip_prefix": "203.0.113.0/24",
      "region": "eu-west-1"
    }
  ],
  "ipv6_prefixes": [{"ipv6_prefix": "2001:db8::/32"}]
}`, both},
		"Tor": {"@type tordnsel 1.0\nDownloaded 2030-03-05 11:00:00\nExitNode 00AB\nPublished 2030-03-05 09:00:00\nLastStatus 2030-03-05 10:00:00\n" +
			"ExitAddress 192.0.2.7 2030-03-05 10:05:00\nExitNode 00AC\nExitAddress 203.0.113.9 2030-03-05 10:06:00", "192.0.2.7/32 " + address},
		"DShield":           {"# (1) start\n203.0.113.0\t203.0.113.255\t24\t61\tSome Net, Inc.\tZZ\tabuse@example.org", network},
		"DShield's heading": {"Start\tEnd\tNetblock\tAttacks\n203.0.113.0\t203.0.113.255\t24\t61", network},
		"nginx":             {"deny 203.0.113.0/24;\nallow all;", network},
		"Apache":            {"Deny from 203.0.113.0/24\nRequire not ip 2001:db8::/32", both},
		"iptables":          {"-A INPUT -s 203.0.113.0/24 -j DROP", network},
		"ipset":             {"create bad hash:net\nadd bad 203.0.113.0/24", network},
		"Apache 2.2":        {"Order allow,deny\nAllow from all\nDeny from 192.0.2.7 203.0.113.9", "192.0.2.7/32 " + address},
		"Apache 2.4":        {"<RequireAll>\n  Require all granted\n  Require not ip 203.0.113.0/24 2001:db8::/32\n</RequireAll>", both},
		"nginx's geo":       {"geo $bad {\n default 0;\n 203.0.113.0/24 1;\n 2001:db8::/32 1;\n}", both},
		"RouterOS":          {"/ip firewall address-list\nadd list=bad address=203.0.113.0/24", network},
		"YAML":              {"- 203.0.113.0/24\n- 2001:db8::/32", both},
		"ports":             {"203.0.113.9:8080\n[2001:db8::1]:443", address + " 2001:db8::1/128"},
		"a dotted date":     {"05.03.2030;203.0.113.9", address},
		"a remark":          {"203.0.113.9,user not allowed", address},
		"Tor's Onionoo":     {`{"relays":[{"or_addresses":["203.0.113.9:443"],"version":"0.4.8.12","allows_exit":true}]}`, address},
		"an nftables set":   {"{ 203.0.113.0/24,\n  2001:db8::/32 }", both},
	} {
		windows := strings.ReplaceAll(c.text+"\n\n", "\n", "\r\n")
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		for _, text := range []string{c.text, "\ufeff\r\n" + windows, utf16} {
			file, err := netlist.Read(strings.NewReader(text), netlist.Deny)
			if err != nil {
				t.Errorf("%s: %v", name, err)
			} else if got := networksOf(file); got != c.want || file.Warnings != nil {
				t.Errorf("%s: got %s, %q", name, got, file.Warnings)
			}
		}
	}
}

func TestWhatIsLeftOutGetsAWarning(t *testing.T) {
	for _, c := range []struct {
		use                 netlist.Use
		text, want, warning string
	}{
		{netlist.Deny, "203.0.113.0/24\n192.168.0.0/16\n10.0.0.0/8\n127.0.0.0/8\n100.64.0.0/10\nfc00::/7", "203.0.113.0/24", "private networks are left out: 5, from line 2"},
		{netlist.Deny, `["172.16.0.0/12"]`, "", "private networks are left out: 1"},
		{netlist.Deny, "10.0.0.0/7", "11.0.0.0/8", "private networks are left out: 1"},
		{netlist.Deny, "192.168.1.5", "192.168.1.5/32", "single private addresses are denied"},
		{netlist.Deny, "ripencc|ZZ|ipv4|203.0.113.0|256|20300101|allocated", "203.0.113.0/32", "end in 0 are taken for single ones: 1"},
		{netlist.Deny, `[{"ip":"203.0.113.0","prefix":24}]`, "203.0.113.0/32", "end in 0"},
		{netlist.Deny, "192.0.2.0\t3\n192.0.2.7\t2\n192.0.2.9\t2", "192.0.2.0/32 192.0.2.7/32 192.0.2.9/32", ""},
		{netlist.Deny, "203.0.113.1 -203.0.113.9", "203.0.113.1/32", "are ignored: 1"},
		{netlist.Deny, `["203.0.113.9","198.51.100"]`, "203.0.113.9/32", "are ignored: 1"},
		{netlist.Allow, "192.168.0.0/16", "192.168.0.0/16", ""},
		{netlist.Deny, "203.0.113.9,seen by,192.0.2.1", "203.0.113.9/32", "are ignored: 1, from line 1"},
		{netlist.Deny, `{"a":"203.0.113.9",` + "\n" + `"b":"2001:db8::1, 2001:db8::2"}`, "203.0.113.9/32", "are ignored: 1, from line 2"},
	} {
		file, err := netlist.Read(strings.NewReader(c.text), c.use)
		if err != nil {
			t.Fatalf("%q: %v", c.text, err)
		}
		if warnings := strings.Join(file.Warnings, "\n"); networksOf(file) != c.want || !strings.Contains(warnings, c.warning) || c.warning == "" && warnings != "" {
			t.Errorf("%q: got %s, %q", c.text, networksOf(file), warnings)
		}
	}
}

func TestErrorsNameTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"203.0.113.0/24\n203.0.113.256\n":                             `line 2: "203.0.113.256" is not`,
		"203.0.113.*\n":                                               `line 1: "203.0.113.*" is not`,
		"\n2001:db8::/129\n":                                          `line 2: "2001:db8::/129" is not`,
		"[\n\"192.0.2.1\",\n\"192.0.2.300\"]":                         `line 3: "192.0.2.300" is not`,
		"<html>\n<title>Not found</title>\n":                          "line 1: it is HTML",
		"192.0.2.1\nand so on":                                        "line 2: it has no address",
		"10.1.0.0 255.255.0.0":                                        "line 1: two addresses",
		"Rate limit exceeded":                                         "no address",
		`{"error":"rate limit exceeded"}`:                             "no address",
		`{"addresses":["192.0.2.1",`:                                  "stops before its end",
		`[{"start":"192.0.2.0","end":"192.0.2.9"}]`:                   "line 1: a network is given in parts",
		"network,mask\n192.0.2.0,24":                                  "line 1: a network is given in parts",
		"allow 203.0.113.5;\ndeny 192.0.2.7;":                         "line 1: it says to allow",
		"deny 192.0.2.7;\nRequire ip 203.0.113.5":                     "line 2: it says to allow",
		"-A INPUT -s 203.0.113.5 -j ACCEPT":                           "line 1: it says to allow",
		`{"deny":["192.0.2.7"],"allow":["::1"]}`:                      "line 1: it says to allow",
		"192.0.2.0/24\n!192.0.2.7":                                    "line 2: it makes an exception",
		"deny all;":                                                   "line 1: it is about all addresses",
		"0.0.0.0 ads.example.org":                                     "line 1: it has a host's name",
		"ads.example.org\n192.0.2.7":                                  "line 1: it has a host's name",
		"PK\x03\x04\x14\x00":                                          "no address",
		"DROP all -- 203.0.113.7 0.0.0.0/0":                           "line 1: it is about all addresses",
		"-A INPUT -s 192.0.2.7 -j ACCEPT -m comment --comment office": "line 1: it says to allow",
		"192.0.2.7,ZZ,allowed,our office":                             "line 1: it says to allow",
		`{"blocked_ips":["192.0.2.7"],"allowed_ips":["::1"]}`:         "line 1: it says to allow",
		`{"ips":["192.0.2.0/24"],"excluded":[{"ip":"192.0.2.7"}]}`:    "line 1: it makes an exception",
		"-A bad -s 192.0.2.7 -j RETURN":                               "line 1: it makes an exception",
		"ip saddr != 192.0.2.0/24 drop":                               "line 1: it makes an exception",
		"add bad 192.0.2.7 timeout 0 nomatch":                         "line 1: it makes an exception",
		"ALL: 192.0.2.0/24 EXCEPT 192.0.2.7":                          "line 1: it makes an exception",
		"192.0.2.0/24 1;\n192.0.2.7 0;":                               "line 2: it gives another value",
		"Deny from 198.51\nDeny from 192.0.2.7":                       `line 1: "198.51" is not`,
		"Deny from 192.0.2.7 bad.example.org":                         `line 1: "bad.example.org" is not`,
		"http://192.0.2.9/x\n192.0.2.7":                               "line 1: its address is joined",
		"\u200b2001:db8::1\n192.0.2.7":                                "line 1: its address is joined",
		"1,ticket #4,192.0.2.9\n2,,192.0.2.7":                         "line 1: its address is joined",
		"deny 192.0.2.7;\nallow ::1;":                                 "line 2: it says to allow",
		"-A INPUT -s 192.0.2.7 --dports 22,80 -j ACCEPT":              "line 1: it says to allow",
		"192.0.2.16 /28":                                              "line 1: a network is given in parts",
		"192.0.2.16,192.0.2.31":                                       "line 1: two addresses",
		"192.0.2.7,192.0.2.99,ZZ":                                     "line 1: two addresses",
		"192.0.2.1\r192.0.2.2\r":                                      "CR alone",
		"192.0.2.1\n" + strings.Repeat("1", 100_000):                  "line 2: it is longer than 64 KiB",
	} {
		if _, err := netlist.Read(strings.NewReader(text), netlist.Deny); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
	if _, err := netlist.Read(strings.NewReader("allow 203.0.113.5;\ndeny 192.0.2.7;"), netlist.Allow); err == nil || !strings.Contains(err.Error(), "line 2: it says to deny") {
		t.Errorf("a list to allow: got %v", err)
	}
}
