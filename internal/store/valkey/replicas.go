package valkey

import (
	"context"

	"github.com/valkey-io/valkey-go"

	"github.com/slowdoor/slowdoor/internal/store/remote"
)

// The hash KEYS[1] has a field for each replica: the time at which it expires,
// a space, and its announcement. This sets or (if empty) removes the field
// ARGV[1], and returns the others. It leaves the fields that start with ARGV[4], which
// are markers, and keeps the hash for ARGV[5] milliseconds.
var announceScript = valkey.NewLuaScript(`
local now, others = redis.call('TIME')[1] * 1000, {}
local fields = redis.call('HGETALL', KEYS[1])
if ARGV[2] == '' then
  return {redis.call('HDEL', KEYS[1], ARGV[1])}
end
redis.call('HSET', KEYS[1], ARGV[1], string.format('%.0f %s', now + ARGV[3], ARGV[2]))
redis.call('PEXPIRE', KEYS[1], ARGV[5])
for i = 1, #fields, 2 do
  local expires, announcement = string.match(fields[i + 1], '^(%d+) (.*)')
  if fields[i] ~= ARGV[1] and fields[i]:sub(1, #ARGV[4]) ~= ARGV[4] then
    if expires and tonumber(expires) > now then
      others[#others + 1] = announcement
    else
      redis.call('HDEL', KEYS[1], fields[i])
    end
  end
end
return others`)

// announce is the [remote.Driver]'s Announce.
func (s *Store) announce(replica, announcement string) (others []string, err error) {
	conn := s.conn.Load()
	args := []string{replica, announcement, decimal(remote.AnnouncementLife.Milliseconds()), markerPrefix, decimal(markerLife.Milliseconds())}
	err = s.roundTrip(conn.Alive, conn, repeatable(func(ctx context.Context) (err error) {
		others, err = announceScript.Exec(ctx, conn, []string{s.replicasKey()}, args).AsStrSlice()
		return err
	}))
	return others, err
}

func (s *Store) replicasKey() string { return s.prefix + "replicas" }
