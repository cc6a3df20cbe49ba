version: 2
project_name: slowdoor

builds:
  - main: ./cmd/slowdoor
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.packaged=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides: [{goos: windows, formats: [zip]}]
    files: [LICENSE, README.md, SECURITY.md, docs/*, monitoring/*]

checksum:
  name_template: checksums.txt

snapshot:
  # It sorts by time, so that a later build installs as an upgrade.
  version_template: "{{ .Version }}+{{ .CommitTimestamp }}.{{ .ShortCommit }}"

nfpms:
  - formats: [deb]
    maintainer: The slowdoor authors
    description: Makes guessing passwords too slow to pay, without locking out their owners
    license: Apache-2.0
    section: net
    dependencies: [passwd]
    recommends: [ca-certificates]
    contents:
      - {src: packaging/slowdoor.service, dst: /usr/lib/systemd/system/slowdoor.service}
      - {src: packaging/slowdoor.socket, dst: /usr/lib/systemd/system/slowdoor.socket}
      - {src: packaging/slowdoor-api.socket, dst: /usr/lib/systemd/system/slowdoor-api.socket}
      - {src: packaging/slowdoor.preset, dst: /usr/lib/systemd/system-preset/80-slowdoor.preset}
      - {src: packaging/slowdoor.yaml, dst: /etc/slowdoor/slowdoor.yaml, type: config|noreplace}
      - {src: packaging/pam, dst: /usr/share/slowdoor/pam}
      - {src: LICENSE, dst: /usr/share/doc/slowdoor/copyright}
      - {src: README.md, dst: /usr/share/doc/slowdoor/README.md}
      - {src: docs, dst: /usr/share/doc/slowdoor/docs, type: tree}
      - {src: monitoring, dst: /usr/share/doc/slowdoor/monitoring, type: tree}
    scripts:
      postinstall: packaging/postinst
      preremove: packaging/prerm
      postremove: packaging/postrm

release:
  disable: true
