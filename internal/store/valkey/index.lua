-- Writes to the index. index.go describes it, and locktree.go the tree of locks. This
-- text comes before swap.lua, and is also a script of its own with one more line.

-- extend makes a key live for at least so long. GT would leave a new key with no expiry.
local function extend(key, ttl, isNew)
  if isNew then
    redis.call('PEXPIRE', key, ttl)
  else
    redis.call('PEXPIRE', key, ttl, 'GT')
  end
end

-- addPair notes that a pair may have cells until a period begins. Each new pair removes
-- up to three that are over, which keeps those to about a third of a bucket.
local function addPair(key, pair, period, over, ttl)
  local noted = redis.call('HGET', key, pair)
  if noted and tonumber(noted) >= tonumber(period) then
    return
  end
  local sample = noted and {} or redis.call('HRANDFIELD', key, 3, 'WITHVALUES')
  redis.call('HSET', key, pair, period)
  extend(key, ttl, not noted and #sample == 0)
  for i = 1, #sample, 2 do
    if tonumber(sample[i + 1]) <= over then
      redis.call('HDEL', key, sample[i])
    end
  end
end

local longestLeaf, never = 2048, '0000000000000'

local function isBranch(node)
  return node and node:sub(1, 1) == 'B'
end

-- live returns a node's items that end after a time, and the latest of their ends.
local function live(node, over)
  local items, latest, latestText = {}, 0, never
  for item in node:gmatch(' %x+') do
    local text = item:sub(-13)
    local ends = tonumber(text)
    if ends > over then
      items[#items + 1] = item
      if ends > latest then
        latest, latestText = ends, text
      end
    end
  end
  return table.concat(items), latestText
end

local function save(key, path, kind, items)
  if items == '' then
    redis.call('HDEL', key, path)
  else
    redis.call('HSET', key, path, kind .. items)
  end
end

-- saveLeaf stores locks under a path, as a branch with leaves of its own if they are too
-- many for one. It returns how many nodes it has added.
local function saveLeaf(key, path, items)
  if #items <= longestLeaf then
    save(key, path, 'L', items)
    return 0
  end
  local byDigit, children, added = {}, '', 0
  for item in items:gmatch(' %x+') do
    local digit = item:sub(#path + 1, #path + 1)
    byDigit[digit] = (byDigit[digit] or '') .. item
  end
  for digit in ('0123456789abcdef'):gmatch('.') do
    if byDigit[digit] then
      local _, latest = live(byDigit[digit], 0)
      children = children .. ' ' .. digit .. latest
      added = added + 1 + saveLeaf(key, path .. digit, byDigit[digit])
    end
  end
  save(key, path, 'B', children)
  return added
end

-- sweep drops what is over from some random nodes. Doing that for two nodes for each new
-- one bounds the parts of the tree that no lock is ever added to again.
local function sweep(key, nodes, over)
  local sample = redis.call('HRANDFIELD', key, nodes, 'WITHVALUES')
  for i = 1, #sample, 2 do
    local node = sample[i + 1]
    local items = live(node, over)
    if #items < #node - 1 then
      save(key, sample[i], node:sub(1, 1), items)
    end
  end
end

local function addLock(key, lock, ends, over, ttl)
  local path, node = '/', redis.call('HGET', key, '/')
  local isNew, item = not node, ' ' .. lock .. ends
  while isBranch(node) do
    local digit = item:sub(#path + 1, #path + 1)
    local noted = node:match(' ' .. digit .. '(%d+)')
    if not noted or tonumber(noted) < tonumber(ends) then
      redis.call('HSET', key, path, node:gsub(' ' .. digit .. '%d+', '') .. ' ' .. digit .. ends)
    end
    path = path .. digit
    node = redis.call('HGET', key, path)
  end
  if node and node:find(item, 1, true) then
    return
  end
  local items = (node or 'L'):sub(2)
  if #items + #item > longestLeaf then
    items = live(items, over)
  end
  local added = saveLeaf(key, path, items .. item) + (node and 0 or 1)
  extend(key, ttl, isNew)
  if added > 0 then
    sweep(key, 2 * added, over)
  end
end

-- removeLock returns the latest end that is left under a path, or nil if the lock is not there.
local function removeLock(key, path, item, over)
  local node = redis.call('HGET', key, path)
  if isBranch(node) then
    local digit = item:sub(#path + 1, #path + 1)
    local latest = removeLock(key, path .. digit, item, over)
    if not latest then
      return nil
    end
    node = node:gsub(' ' .. digit .. '%d+', ' ' .. digit .. latest)
  else
    local first, last = (node or ''):find(item, 1, true)
    if not first then
      return nil
    end
    node = node:sub(1, first - 1) .. node:sub(last + 1)
  end
  local items, latest = live(node, over)
  save(key, path, node:sub(1, 1), items)
  return latest
end

-- writeIndex makes one change to each key from KEYS[first] on. From ARGV[arg] on each has
-- five arguments: its kind, the member, when that ends, the latest end that is over, and
-- the least time to live.
local function writeIndex(first, arg)
  for i = first, #KEYS do
    local kind, member, ends, over, ttl = unpack(ARGV, arg, arg + 4)
    if kind == 'pair' then
      addPair(KEYS[i], member, ends, tonumber(over), ttl)
    elseif kind == 'lock' then
      addLock(KEYS[i], member, ends, tonumber(over), ttl)
    else
      removeLock(KEYS[i], '/', ' ' .. member .. ends, tonumber(over))
    end
    arg = arg + 5
  end
end

