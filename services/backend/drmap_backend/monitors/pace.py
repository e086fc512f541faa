"""When a monitor's next point is overdue, and when its new rows are due to be summarised."""

from drmap_backend.storage import keys

# A monitor is silent once this many of its intervals have passed.
PATIENCE = 4
# With a learnt interval it takes at least this long, so that a restart is no silence.
_LEAST_SECONDS = 30
# A call with many rows suggests a sender that calls seldom, but it may also be a past month.
_LONGEST_BATCH_SECONDS = 24 * 3600
# The learnt interval rises to a longer gap at once, and falls toward shorter ones with this weight.
_WEIGHT = 0.1
SUMMARY_SECONDS = 600

NOTE_ARRIVAL = f"""
local function note_arrival(name, pace, stated, covered, is_backlog, is_alive)
    local time = redis.call('TIME')
    local now = time[1] + time[2] / 1e6
    local due = is_backlog and 0 or now + {SUMMARY_SECONDS}
    redis.call('ZADD', '{keys.UNSUMMARISED}', 'LT', due, name)
    if not is_alive then return end
    local last, usual, waited = unpack(redis.call('HMGET', pace, 'last', 'usual', 'patience'))
    usual = tonumber(usual or 0)
    if last then
        -- An outage says little about the pace, but a slow sender must be learnt in the end.
        local gap = now - last
        if tonumber(waited) > 0 then gap = math.min(gap, tonumber(waited)) end
        usual = math.max(gap, usual + {_WEIGHT} * (gap - usual))
    end
    local interval = math.max(usual, math.min(covered, {_LONGEST_BATCH_SECONDS}))
    local patience = interval > 0 and math.max({PATIENCE} * interval, {_LEAST_SECONDS}) or 0
    if stated > 0 then patience = {PATIENCE} * stated end
    redis.call('HSET', pace, 'last', now, 'usual', usual, 'patience', patience)
    if patience > 0 then redis.call('ZADD', '{keys.DEADLINES}', now + patience, name) end
end
"""
"""A function for the script that records points. `stated` is the monitor's interval or 0, and
`covered` the seconds that the call's rows stand for by their own times."""
