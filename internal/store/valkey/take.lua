-- The limiter: the same arithmetic as the Go package meter. All numbers are
-- whole and under 2^53, and none is ever turned into text by Lua.
--
-- ARGV[1] is the time, or empty for the server's, and ARGV[2] is added to every
-- time to live. Each key has one further argument: its rule, and the charge.
-- The reply is the time, and for each key what remains, the wait, the delay and
-- the time until the reset.
--
-- A key's value is the rule under which it was written, then the state, and
-- then a sliding log's stamps. A key that was written under another rule is
-- converted. While replicas disagree about a limit's algorithm or window, each
-- converts it anew, so a spent key that keeps asking may not recover until they agree.

local RULE, RULE_SIZE = '<BI4I5I4', 14   -- algorithm, count, window, burst
local CHARGE = '<I4I4B'                  -- undelayed, cost, flags
local ENDS, ENDS_AT = '<I4I4', 24        -- a calendar's next two ends, in minutes
local STATE, HEAD_SIZE = '<I6I7I4', 31   -- at, used, and previous, the end or the log's first
local STAMP, STAMP_SIZE = '<I6I7', 13    -- at, total
local FIRST_READ = HEAD_SIZE + 32 * STAMP_SIZE
local TOKEN_BUCKET, LEAKY_BUCKET = 3, 5  -- their places among the algorithms
local PEEK, DRY, REFUSE_DELAY, KEEP_RULE, REFUND = 1, 2, 4, 16, 128
local MAX_PRODUCT, CLOCK_SLACK, MINUTE = 2 ^ 53, 600000, 60000

local max, min, fmod = math.max, math.min, math.fmod

local function divide(a, b)
  return (a - fmod(a, b)) / b
end

local function divide_up(a, b)
  local rest = fmod(a, b)
  return (a - rest) / b + (rest > 0 and 1 or 0)
end

local now = tonumber(ARGV[1])
if not now then
  local time = redis.call('TIME')
  now = time[1] * 1000 + divide(tonumber(time[2]), 1000)
end

-- The fast path of Rule.Take, for one ordinary charge to a token bucket. It comes
-- first because every run builds the functions below anew.
if #KEYS == 1 then
  local kind, count, window, burst, _, cost, flags = struct.unpack(RULE .. CHARGE, ARGV[3])
  if kind == TOKEN_BUCKET and flags == 0 and cost <= burst then
    local packed_rule, value = string.sub(ARGV[3], 1, RULE_SIZE), redis.call('GETRANGE', KEYS[1], 0, HEAD_SIZE)
    local at, used
    if value == '' then
      at, used = now, 0
    elseif #value == HEAD_SIZE and string.sub(value, 1, RULE_SIZE) == packed_rule then
      at, used = struct.unpack(STATE, value, RULE_SIZE + 1)
    end
    if at and at <= now then
      local level = max(0, used - count * (now - at))
      local room = burst * window - level
      if room < cost * window then
        return {now, divide(max(0, room), window), divide_up(cost * window - room, count), 0, divide_up(level, count)}
      end
      level = level + cost * window
      local reset = divide_up(level, count)
      redis.call('SET', KEYS[1], packed_rule .. struct.pack(STATE, now, level, 0), 'PX', reset + ARGV[2])
      return {now, divide(room, window) - cost, 0, 0, reset}
    end
  end
end

-- Each algorithm has used, falls_to and add, as in Go. Here add changes s.

local fixed_window = {}

function fixed_window.used(r, s, now)
  return s.at < now - fmod(now, r.window) and 0 or s.used
end

function fixed_window.falls_to(r, _, now)
  return now - fmod(now, r.window) + r.window
end

function fixed_window.add(r, s, now, cost)
  s.used = fixed_window.used(r, s, now) + cost
end

local calendar = {}

local function period_end(r, now)
  for _, minute in ipairs(r.ends) do
    if minute * MINUTE > now then
      return minute
    end
  end
  return divide_up(now + r.window, MINUTE)
end

function calendar.used(_, s, now)
  return now < s.extra * MINUTE and s.used or 0
end

function calendar.falls_to(_, s)
  return s.extra * MINUTE
end

function calendar.add(r, s, now, cost)
  if calendar.used(r, s, now) == 0 then
    s.used, s.extra = 0, period_end(r, now)
  end
  s.used = s.used + cost
end

local sliding_counter = {}

local function counts(r, s, now)
  local start = now - fmod(now, r.window)
  if s.at >= start then
    return start, s.extra, s.used
  end
  return start, s.at >= start - r.window and s.used or 0, 0
end

function sliding_counter.used(r, s, now)
  local start, previous, current = counts(r, s, now)
  return divide_up(previous * (start + r.window - now), r.window) + current
end

function sliding_counter.falls_to(r, s, now, n)
  local start, previous, current = counts(r, s, now)
  if current > n then
    start, previous, current = start + r.window, current, 0
  end
  return start + r.window - divide((n - current) * r.window, previous)
end

function sliding_counter.add(r, s, now, cost)
  local _, previous, current = counts(r, s, now)
  s.extra, s.used = previous, current + cost
end

local bucket = {}

local function level(r, s, now)
  if now - s.at >= divide_up(s.used * r.span, r.flow) then
    return 0
  end
  return s.used - divide(r.flow * (now - s.at), r.span)
end

function bucket.used(r, s, now)
  return divide_up(level(r, s, now), r.unit)
end

function bucket.falls_to(r, s, _, n)
  return s.at + divide_up((s.used - n * r.unit) * r.span, r.flow)
end

function bucket.add(r, s, now, cost)
  s.used = level(r, s, now) + cost * r.unit
end

-- A log's stamps are numbered from 0, and those before s.extra are dead. A long
-- log is read a stamp at a time, and grows at its end.
local sliding_log = {}

local function stamp(s, i)
  local offset = HEAD_SIZE + i * STAMP_SIZE
  if i == s.stored then
    return struct.unpack(STAMP, s.new_stamp)
  elseif offset < #s.start then
    return struct.unpack(STAMP, s.start, offset + 1)
  end
  return struct.unpack(STAMP, redis.call('GETRANGE', s.key, offset, offset + STAMP_SIZE - 1))
end

-- search returns the first stamp that is wanted, or the length. It doubles its
-- step from the front, where the answer nearly always is.
local function search(s, wanted)
  local low, high, step = s.extra, s.length, 1
  while low < high do
    local i = min(low + step - 1, divide(low + high, 2))
    if wanted(stamp(s, i)) then
      high = i
    else
      low, step = i + 1, step * 2
    end
  end
  return low
end

local function first_live(r, s, now)
  return search(s, function(at) return now - at < r.window end)
end

function sliding_log.used(r, s, now)
  local i = first_live(r, s, now)
  return i < s.length and s.used - select(2, stamp(s, i)) or 0
end

function sliding_log.falls_to(r, s, _, n)
  if n == 0 then
    return stamp(s, s.length - 1) + r.window
  end
  return stamp(s, search(s, function(_, total) return s.used - total <= n end) - 1) + r.window
end

function sliding_log.add(r, s, now, cost)
  s.extra = first_live(r, s, now)
  if cost > 0 and (s.extra == s.length or stamp(s, s.length - 1) < now) then
    s.new_stamp, s.length = struct.pack(STAMP, now, s.used), s.length + 1
  end
  s.used = s.used + cost
end

local algorithms = {sliding_log, sliding_counter, bucket, fixed_window, bucket, calendar}

local function new_rule(packed, ends)
  local kind, count, window, burst = struct.unpack(RULE, packed)
  local r = {algorithm = algorithms[kind], count = count, window = window, capacity = count, leaky = kind == LEAKY_BUCKET}
  r.most = divide(MAX_PRODUCT, window)
  if r.algorithm == calendar then
    r.most, r.ends = 2 ^ 32 - 1, ends or {}
  elseif r.algorithm == bucket then
    r.capacity, r.unit, r.flow, r.span = r.leaky and burst + 1 or burst, window, count, 1
    if r.leaky and (window == 1000 or window == 60000) then
      r.unit, r.flow, r.span = 1000, divide(count * 1000000, window), 1000
    end
  end
  return r
end

local function add(r, s, now, cost)
  now = max(now, s.at)
  r.algorithm.add(r, s, now, cost)
  s.at, s.changed = now, true
  return s
end

local function new_state(key)
  return {key = key, start = '', at = 0, used = 0, extra = 0, stored = 0, length = 0}
end

local function rewind(r, s, now)
  local used = r.algorithm.used(r, s, s.at)
  if used == 0 then
    return new_state(s.key)
  end
  return add(r, new_state(s.key), now, min(used, r.most))
end

local function adopt(r, old, s, now)
  now = max(now, s.at)
  local used, most, same = old.algorithm.used(old, s, now), r.capacity + r.count, r.algorithm == old.algorithm
  if used == 0 then
    return new_state(s.key)
  elseif r.unit and used > most then
    return add(r, new_state(s.key), now, min(most, r.most))
  elseif same and (r.unit and r.unit == old.unit and r.flow == old.flow and r.span == old.span or not r.unit and r.window == old.window) then
    return s
  elseif same and (r.algorithm == sliding_log or r.unit and r.unit == old.unit) then
    return add(old, s, now, 0)
  end
  return add(r, new_state(s.key), now, min(used, r.most))
end

local function defers(r, old, s, now)
  now = max(now, s.at)
  return r.unit and old.unit and old.window == r.window and bucket.used(old, s, now) > r.capacity + r.count
    and bucket.falls_to(old, s, now, 0) - now <= r.window
end

-- read returns a key's state as it is stored, or nil if the value is not one.
local function read(key)
  local s, start = new_state(key), redis.call('GETRANGE', key, 0, FIRST_READ - 1)
  if start == '' then
    return s
  elseif #start < HEAD_SIZE or not algorithms[string.byte(start)] then
    return nil
  end
  s.start, s.at, s.used, s.extra = start, struct.unpack(STATE, start, RULE_SIZE + 1)
  s.stored = divide((#start < FIRST_READ and #start or redis.call('STRLEN', key)) - HEAD_SIZE, STAMP_SIZE)
  s.length = s.stored
  return s
end

local function convert(r, packed_rule, s, now)
  local start = s.start
  if s.at - now > CLOCK_SLACK then
    s = rewind(new_rule(start, r.ends), s, now)
  end
  if start ~= '' and string.sub(start, 1, RULE_SIZE) ~= packed_rule then
    local old = new_rule(start)
    local keeps_rule = not s.changed and defers(r, old, s, now)
    s = adopt(r, old, s, now)
    s.changed = s.at > 0 and not keeps_rule
  end
  return s
end

local function save(s, r, packed_rule, now)
  local at, stamps = max(now, s.at), s.new_stamp or ''
  if r.algorithm.used(r, s, at) == 0 then
    return redis.call('DEL', s.key)
  end
  local ttl = r.algorithm.falls_to(r, s, at, 0) - now + ARGV[2]
  if #s.start == FIRST_READ and s.extra <= s.stored / 2 and s.length >= s.stored then
    redis.call('SETRANGE', s.key, 0, packed_rule .. struct.pack(STATE, s.at, s.used, s.extra))
    redis.call('SETRANGE', s.key, HEAD_SIZE + s.stored * STAMP_SIZE, stamps)
    redis.call('PEXPIRE', s.key, ttl)
    return
  end
  if r.algorithm == sliding_log then
    local from = HEAD_SIZE + s.extra * STAMP_SIZE
    local live = #s.start < FIRST_READ and string.sub(s.start, from + 1) or redis.call('GETRANGE', s.key, from, -1)
    stamps, s.extra = string.sub(live, 1, (s.length - s.extra) * STAMP_SIZE) .. stamps, 0
  end
  redis.call('SET', s.key, packed_rule .. struct.pack(STATE, s.at, s.used, s.extra) .. stamps, 'PX', ttl)
end

local function refund(s, now, cost)
  local r, at = new_rule(s.start), max(now, s.at)
  local used = r.algorithm.used(r, s, at)
  if cost >= used then
    if used > 0 then
      redis.call('DEL', s.key)
    end
    return used
  end
  if r.algorithm == sliding_counter then
    local _, previous, current = counts(r, s, at)
    s.at, s.extra, s.used = at, previous - max(0, cost - current), max(0, current - cost)
  else
    s.used = s.used - cost * (r.unit or 1)
  end
  if r.algorithm == sliding_log then
    s.length = search(s, function(_, total) return total >= s.used end)
  end
  save(s, r, string.sub(s.start, 1, RULE_SIZE), now)
  return cost
end

local function judge(c, now)
  local r, s = c.rule, c.state
  local at = max(now, s.at)
  local remaining = max(0, r.capacity - r.algorithm.used(r, s, at))
  if c.cost > r.capacity then
    return remaining, r.window, 0
  elseif c.cost > remaining then
    return remaining, r.algorithm.falls_to(r, s, at, r.capacity - c.cost) - now, 0
  end
  local delay = r.leaky and divide(max(0, level(r, s, at) + (c.cost - 1 - c.undelayed) * r.unit) * r.span, r.flow) or 0
  if delay > 0 and bit.band(c.flags, REFUSE_DELAY) ~= 0 then
    return 0, delay, 0
  end
  return remaining, 0, delay
end

local function until_whole(r, s, now)
  local at = max(now, s.at)
  if r.algorithm.used(r, s, at) > 0 then
    return r.algorithm.falls_to(r, s, at, 0) - now
  elseif r.algorithm == fixed_window then
    return r.window - fmod(now, r.window)
  end
  return r.ends and period_end(r, now) * MINUTE - now or 0
end

-- A script has no rollback, so all is read and judged before anything is written.
local charges, reply, objected, refused = {}, {now, 0, 0, 0, 0}, false, false
for i, key in ipairs(KEYS) do
  local argument, state = ARGV[i + 2], read(key)
  local undelayed, cost, flags = struct.unpack(CHARGE, argument, RULE_SIZE + 1)
  if not state then
    return redis.error_reply('DAMAGED ' .. key)
  elseif flags == REFUND then
    return {now, state.start == '' and 0 or refund(state, now, cost), 0, 0, 0}
  end
  local ends
  if #argument > ENDS_AT then
    local first, second = struct.unpack(ENDS, argument, ENDS_AT)
    ends = {first, second}
  end
  local packed_rule, rule = string.sub(argument, 1, RULE_SIZE), new_rule(argument, ends)
  local c = {
    packed_rule = packed_rule, rule = rule, state = convert(rule, packed_rule, state, now),
    undelayed = undelayed, cost = cost, flags = flags, dry = bit.band(flags, DRY) ~= 0,
  }
  charges[i], reply[4 * i - 2], reply[4 * i - 1], reply[4 * i] = c, judge(c, now)
  reply[4 * i + 1] = 0
  if reply[4 * i - 1] ~= 0 then
    objected, refused = true, refused or not c.dry
  end
end
for i, c in ipairs(charges) do
  if bit.band(c.flags, PEEK) == 0 and not refused and not (c.dry and objected) then
    add(c.rule, c.state, now, c.cost)
    reply[4 * i - 2] = reply[4 * i - 2] - c.cost
  end
  reply[4 * i + 1] = until_whole(c.rule, c.state, now)
  if c.state.changed and bit.band(c.flags, KEEP_RULE) == 0 then
    save(c.state, c.rule, c.packed_rule, now)
  end
end
return reply
