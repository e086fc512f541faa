"""The two Redis scripts that record points: one takes a stream's turn, and one appends.

A stream's writers wait in a list, first come first served. Each holds a short lease, which it
renews whenever it asks for its turn, so that one who dies holds up the others only briefly. The
list decides nothing but the order: `APPEND` checks the stream's state for itself.

Both scripts take the same keys, and start with the arguments `stream`, `writer` and `claim`.
"""

from enum import IntEnum

from drmap_backend.points.stream_states import NEW

MAX_STREAMS = 10_000
_LEASE_MILLISECONDS = 3000


class Reply(IntEnum):
    RECORDED = 1
    NOT_YET = 2
    """Another writer is ahead, or the stream is no longer as this one thought."""
    NO_BASEMAP = 3
    TOO_MANY_STREAMS = 4
    KEY_REUSED = 5


_COMMON = f"""
local basemap, history, states, seen, size, trimmed, writers, claim_key = unpack(KEYS)
local stream, writer, claim = ARGV[1], ARGV[2], ARGV[3]
if redis.call('EXISTS', basemap) == 0 then return {Reply.NO_BASEMAP} end
local claimed = claim ~= '' and redis.call('GET', claim_key)
if claimed and claimed:sub(1, #claim) ~= claim then return {Reply.KEY_REUSED} end
local state = stream ~= '' and redis.call('HGET', states, stream)
if stream ~= '' and not state and redis.call('HLEN', states) >= {MAX_STREAMS} then
    return {Reply.TOO_MANY_STREAMS}
end
state = state or '{NEW.decode()}'

-- The queue means nothing after a restart, so it is kept from the disk.
local function in_memory(...)
    redis.set_repl(redis.REPL_NONE)
    redis.call(...)
    redis.set_repl(redis.REPL_ALL)
end

local function first_writer()
    while true do
        local first = redis.call('LINDEX', writers, 0)
        if not first or redis.call('EXISTS', 'drmap:writer:' .. first) == 1 then return first end
        in_memory('LPOP', writers)
    end
end
"""

TAKE_TURN = f"""{_COMMON}
if writer ~= '' then
    in_memory('SET', 'drmap:writer:' .. writer, 1, 'PX', {_LEASE_MILLISECONDS})
    if not redis.call('LPOS', writers, writer) then in_memory('RPUSH', writers, writer) end
    in_memory('PEXPIRE', writers, {_LEASE_MILLISECONDS})
    if first_writer() ~= writer then return {Reply.NOT_YET} end
end
local held = {{state}}
for i = 4, #ARGV do
    local cursor = redis.call('HGET', seen, ARGV[i])
    if cursor then held[#held + 1] = redis.call('XRANGE', history, cursor, cursor)[1][2] end
end
return held
"""
"""The further arguments are points' keys. Gives the stream's state, then the records that have
those keys. Without a writer it only reads."""

LEAVE = """
redis.set_repl(redis.REPL_NONE)
return redis.call('UNLINK', 'drmap:writer:' .. ARGV[2])
"""

APPEND = f"""{_COMMON}
local expected, new_state, claim_seconds = ARGV[4], ARGV[5], ARGV[6]
local most, most_bytes, first_point = tonumber(ARGV[7]), tonumber(ARGV[8]), 9
local first = writer ~= '' and first_writer()
if (first and first ~= writer) or state:match('^%S*') ~= expected then return {Reply.NOT_YET} end
for i = first_point, #ARGV, 3 do
    if ARGV[i] ~= '' and redis.call('HEXISTS', seen, ARGV[i]) == 1 then return {Reply.NOT_YET} end
end

local added = 0
for i = first_point, #ARGV, 3 do
    local fields = {{'key', ARGV[i], 'digest', ARGV[i + 1], 'entry', ARGV[i + 2]}}
    if claim ~= '' and not claimed then
        -- The call's first record names its claim, so that the two are trimmed together.
        claimed = redis.call('SET', claim_key, claim, 'EX', claim_seconds)
        fields[7], fields[8] = 'claim', claim_key
    end
    local cursor = redis.call('XADD', history, '*', unpack(fields))
    if ARGV[i] ~= '' then redis.call('HSET', seen, ARGV[i], cursor) end
    added = added + #ARGV[i + 2]
end
if first then in_memory('UNLINK', 'drmap:writer:' .. writer) end
if added == 0 then return {Reply.RECORDED} end
if stream ~= '' then redis.call('HSET', states, stream, new_state) end

local bytes, length = redis.call('INCRBY', size, added), redis.call('XLEN', history)
while length - most > math.min(most / 10, 100) or bytes > most_bytes do
    local count = math.max(length - most, math.ceil(math.min(length / 10, 100)))
    local oldest, freed = redis.call('XRANGE', history, '-', '+', 'COUNT', count), 0
    for _, old in ipairs(oldest) do
        redis.call('HDEL', seen, old[2][2])
        if old[2][8] then redis.call('UNLINK', old[2][8]) end
        freed = freed + #old[2][6]
    end
    if #oldest > 0 then redis.call('SET', trimmed, oldest[#oldest][1]) end
    length = length - count
    redis.call('XTRIM', history, 'MAXLEN', length)
    bytes = redis.call('DECRBY', size, length > 0 and freed or bytes)
end
return {Reply.RECORDED}
"""
"""Stores the points, each given as key, digest and entry, if it is the writer's turn, the stream's
state has the expected tag and none of the keys is known. That ends the turn."""
