-- Stores cells if none of them has changed since it was read, and returns 1.
--
-- KEYS[1] is a receipt, which lets the same swap be sent again after a lost
-- reply, and ARGV[1] is its time to live. ARGV[2] is the number of cells. Each has
-- a key and three arguments: its value as read (empty for none), its new value, and
-- its time to live (0 deletes it). The rest is for writeIndex in index.lua.

local last = ARGV[2] + 1
local stored = redis.call('MGET', unpack(KEYS, 1, last))
if stored[1] then
  return 1
end
for i = 2, last do
  if (stored[i] or '') ~= ARGV[3 * i - 3] then
    return 0
  end
end

-- A full server refuses a script only at its first write, and only if that can
-- take memory. So this one comes first, and the swap is all or nothing.
redis.call('SET', KEYS[1], '', 'PX', ARGV[1])
writeIndex(last + 1, 3 * last)
for i = 2, last do
  if ARGV[3 * i - 1] == '0' then
    redis.call('DEL', KEYS[i])
  else
    redis.call('SET', KEYS[i], ARGV[3 * i - 2], 'PX', ARGV[3 * i - 1])
  end
end
return 1
