"""How an operation is declared: once, by a decorator on its method in `interfaces`.

The declaration states who may call the operation and how it behaves. A client's proxy, the server's
dispatch and the server's permission check all read it, and none of them lists operations itself.
"""

from abc import ABC
from collections.abc import AsyncGenerator, Awaitable, Callable
from enum import Enum, auto
from functools import wraps
from typing import Any, ClassVar, NamedTuple, TypeVar, cast

Call = TypeVar("Call", bound=Callable[..., Awaitable[Any]])
Stream = TypeVar("Stream", bound=Callable[..., AsyncGenerator[Any, None]])


class Access(Enum):
    """What a caller must have to ask a server for an operation. Each value reads in an error."""

    ANYONE = "any token"
    PERSON = "a person's token"
    ALL_ROOMS = "a person's token for all rooms"
    HOST = "the server's own machine"
    """No token is enough, because the operation reads or writes any path of that machine."""


class Duration(Enum):
    """How long an operation may take, which tells a client when to give up on its answer."""

    BRIEF = auto()
    LONG = auto()
    """It works through the whole store, so there is no limit."""
    PARK = auto()
    """It waits for mail, for at most its `seconds` argument."""
    ENDLESS = auto()
    """It waits for something to happen, with no limit."""


class Operation(NamedTuple):
    """One method of an interface, with its declared traits."""

    method: Callable[..., Any]
    access: Access
    writes: bool
    """It changes the room, so a caller who gets no answer cannot know whether it took effect."""
    lasts: Duration
    takes_mail: bool = False
    """Its result may hold mail, which is read provisionally under its `handover` argument."""
    streams: bool = False
    interface: str = ""
    """The name of its interface in the wire protocol."""

    @property
    def name(self) -> str:
        """The operation's name in the wire protocol, such as `queries.roster`."""
        return f"{self.interface}.{self.method.__name__}"

    @property
    def waits(self) -> bool:
        """Whether its time is spent waiting, and so says nothing of the server's speed."""
        return self.lasts in (Duration.PARK, Duration.ENDLESS)


OPERATIONS: dict[str, Operation] = {}
"""Every declared operation, by its name. Importing `interfaces` fills it."""

_declared: dict[object, Operation] = {}


class Interface(ABC):
    """The base of the classes in `interfaces`.

    A direct implementation overrides every operation. A remote one overrides only `_forward`
    and `_forward_stream`, which the declared methods call.
    """

    wire_name: ClassVar[str]

    def __init_subclass__(cls, *, wire_name: str | None = None) -> None:
        if wire_name:
            cls.wire_name = wire_name
            for member in filter(callable, vars(cls).values()):
                if found := _declared.get(member):
                    found = _declared[member] = found._replace(interface=wire_name)
                    OPERATIONS[found.name] = found

    async def _forward(self, operation: Operation, args: list[Any], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError(operation.name)

    def _forward_stream(self, operation: Operation, args: list[Any]) -> AsyncGenerator[Any, None]:
        raise NotImplementedError(operation.name)


def operation(
    access: Access, *, writes: bool, lasts: Duration = Duration.BRIEF, takes_mail: bool = False
) -> Callable[[Call], Call]:
    """Declares a method as an operation that returns one result."""

    def declare(method: Call) -> Call:
        @wraps(method)
        async def call(self: Interface, /, *args: Any, **kwargs: Any) -> Any:
            return await self._forward(_declared[call], [*args], kwargs)

        _declared[call] = Operation(method, access, writes, lasts, takes_mail)
        return cast(Call, call)

    return declare


def stream(access: Access, *, writes: bool) -> Callable[[Stream], Stream]:
    """Declares a method as an operation that yields results. Its arguments go by position."""

    def declare(method: Stream) -> Stream:
        @wraps(method)
        def start(self: Interface, /, *args: Any) -> AsyncGenerator[Any, None]:
            return self._forward_stream(_declared[start], [*args])

        _declared[start] = Operation(method, access, writes, Duration.ENDLESS, streams=True)
        return cast(Stream, start)

    return declare
