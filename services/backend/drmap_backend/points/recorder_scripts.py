"""The two Redis scripts that record points: one takes a stream's turn, and one appends.

A stream's writers wait in a list, first come first served. Each holds a short lease, which it
renews whenever it asks for its turn, so that one who dies holds up the others only briefly. The
list decides nothing but the order: `APPEND` checks the stream's state for itself.

Both scripts take the same keys, and start with the arguments `stream`, `writer`, `claim` and,
for a monitor, the `revision` of its definition that judged the points.
"""

from enum import IntEnum

from drmap_backend.monitors.pace import NOTE_ARRIVAL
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
    STALE = 6
    """The monitor has changed since."""


_COMMON = f"""
local owner, history, states, seen, size, trimmed, writers, claim_key = unpack(KEYS)
local stream, writer, claim, revision = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
if revision ~= '' and redis.call('GET', owner) ~= revision then return {Reply.STALE} end
if redis.call('EXISTS', owner) == 0 then return {Reply.NO_BASEMAP} end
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
for i = 5, #ARGV do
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

TRIM = """
local function trim(history, seen, size, trimmed, most, most_bytes, last, on_trimmed)
    local bytes, length = tonumber(redis.call('GET', size) or 0), redis.call('XLEN', history)
    while length - most > math.min(most / 10, 100) or bytes > most_bytes do
        local count = math.max(length - most, math.ceil(math.min(length / 10, 100)), 1)
        local oldest = redis.call('XRANGE', history, '-', last, 'COUNT', math.min(count, 5000))
        if #oldest == 0 then return end
        local freed = 0
        for _, old in ipairs(oldest) do
            redis.call('HDEL', seen, old[2][2])
            if old[2][8] then redis.call('UNLINK', old[2][8]) end
            if on_trimmed then on_trimmed(old[1], old[2][6]) end
            freed = freed + #old[2][6]
        end
        redis.call('SET', trimmed, oldest[#oldest][1])
        length = length - #oldest
        redis.call('XTRIM', history, 'MAXLEN', length)
        bytes = redis.call('DECRBY', size, length > 0 and freed or bytes)
    end
end
"""
"""A function that removes the oldest records, up to the cursor `last`, while there are too many."""

APPEND = f"""{_COMMON}{TRIM}{NOTE_ARRIVAL}
local expected, new_state, claim_seconds = ARGV[5], ARGV[6], ARGV[7]
local most, most_bytes, changes, first_point = tonumber(ARGV[8]), tonumber(ARGV[9]), ARGV[10], 11
local first = writer ~= '' and first_writer()
if (first and first ~= writer) or state:match('^%S*') ~= expected then return {Reply.NOT_YET} end
for i = first_point, #ARGV, 4 do
    if ARGV[i] ~= '' and redis.call('HEXISTS', seen, ARGV[i]) == 1 then return {Reply.NOT_YET} end
end

local added = 0
for i = first_point, #ARGV, 4 do
    local fields = {{'key', ARGV[i], 'digest', ARGV[i + 1], 'entry', ARGV[i + 2]}}
    if claim ~= '' and not claimed then
        -- The call's first record names its claim, so that the two are trimmed together.
        claimed = redis.call('SET', claim_key, claim, 'EX', claim_seconds)
        fields[7], fields[8] = 'claim', claim_key
    end
    local cursor = redis.call('XADD', history, ARGV[i + 3], unpack(fields))
    if ARGV[i] ~= '' then redis.call('HSET', seen, ARGV[i], cursor) end
    added = added + #ARGV[i + 2]
end
if added > 0 then redis.call('INCRBY', size, added) end
if new_state ~= '' then redis.call('HSET', states, stream, new_state) end
if first then in_memory('UNLINK', 'drmap:writer:' .. writer) end
if changes ~= '' then
    local commands, arrival = unpack(cjson.decode(changes))
    for _, command in ipairs(commands) do redis.call(unpack(command)) end
    if added > 0 then note_arrival(unpack(arrival)) end
elseif added > 0 and revision == '' then
    trim(history, seen, size, trimmed, most, most_bytes, '+')
end
return {Reply.RECORDED}
"""
"""Stores the points, each given as key, digest, entry and cursor, if it is the writer's turn, the
stream's state has the expected tag and none of the keys is known. That ends the turn.

A monitor's `changes` are made with them. Its history is trimmed only once it has been summarised.
"""
