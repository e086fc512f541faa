"""Writes that happen together or not at all.

MULTI would do, but a full Redis refuses it, and deleting things or ending a job must work then.
"""

from pydantic_core import to_json
from redis import Redis

from drcore.errors import DrmapError

# Redis lets a script go on writing once it has begun, and always lets it begin with a deletion.
EVEN_WHEN_FULL = "redis.call('UNLINK', 'drmap:nothing')"

_RUN = f"""
local guards, commands = unpack(cjson.decode(ARGV[1]))
for number, guard in ipairs(guards) do
    if tostring(redis.call(unpack(guard, 2))) ~= guard[1] then return number end
end
{EVEN_WHEN_FULL}
for _, command in ipairs(commands) do redis.call(unpack(command)) end
return 0
"""


class Writes:
    """Commands for a script to carry out."""

    def __init__(self) -> None:
        self.commands: list[list[str]] = []

    def add(self, *command: object) -> None:
        self.commands.append(list(map(str, command)))

    def set_fields(self, key: str, **fields: object) -> None:
        self.add("HSET", key, *(part for field in fields.items() for part in field))


class Transaction(Writes):
    def __init__(self, redis: Redis) -> None:
        super().__init__()
        self._run = redis.register_script(_RUN)
        self._guards: list[list[str]] = []
        self._errors: list[DrmapError | None] = []

    def require(self, reply: object, *command: object, otherwise: DrmapError | None = None) -> None:
        """Write nothing unless `command` gives this reply."""
        self._guards.append(list(map(str, (reply, *command))))
        self._errors.append(otherwise)

    def run(self) -> bool:
        """False if a requirement without an error was not met."""
        unmet = self._run(args=[to_json([self._guards, self.commands])])
        if unmet and (error := self._errors[unmet - 1]):
            raise error
        return not unmet


def now(redis: Redis) -> int:
    """Redis's own time in seconds, since machines' clocks differ."""
    return int(redis.time()[0])
