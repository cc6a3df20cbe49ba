-- Reads leaves of the tree of locks KEYS[1], in order. It starts at the digits ARGV[1],
-- skips the branches in which every lock has ended by ARGV[2], and stops once it has read
-- ARGV[3] bytes. It returns the digits to go on from, or an empty string at the end, and
-- then the leaves.

local from, now, budget = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local reply = {''}

-- read returns false once it has stopped. startsHere says that from begins with digits.
local function read(digits, startsHere)
  if budget <= 0 and not startsHere then
    reply[1] = digits
    return false
  end
  local node = redis.call('HGET', KEYS[1], '/' .. digits) or ''
  budget = budget - 64 - #node
  if node:sub(1, 1) ~= 'B' then
    reply[#reply + 1] = node
    return true
  end
  local lowest = startsHere and from:byte(#digits + 1) or 0
  for digit in ('0123456789abcdef'):gmatch('.') do
    local latest = digit:byte() >= lowest and node:match(' ' .. digit .. '(%d+)')
    if latest and tonumber(latest) > now and not read(digits .. digit, digit:byte() == lowest) then
      return false
    end
  end
  return true
end

read('', true)
return reply
