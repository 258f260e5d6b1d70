"""Collects `/metrics`, in Prometheus's text format. It holds no token and no body."""

from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from morse_core import names
from morse_core.types.agents import PRESENCES, Agent
from morse_core.types.mail import Counters

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10)


class Metrics:
    """Counts the whole server's use, and each room's apart, for a token that may see no more."""

    def __init__(self) -> None:
        self._whole, self._rooms = _Use(), defaultdict[str, _Use](_Use)
        self.failed_sign_ins = Counter(
            "morse_failed_sign_ins", "Tokens refused.", registry=self._whole.registry
        )

    @contextmanager
    def connection(self, room: str, kind: str) -> Iterator[None]:
        """Counts a connection to the room for as long as the block runs."""
        whole, own = (use.connections.labels(kind) for use in self._counting(room))
        with whole.track_inprogress(), own.track_inprogress():
            yield

    def observe(self, room: str, operation: str, seconds: float) -> None:
        for use in self._counting(room):
            use.seconds.labels(operation).observe(seconds)

    def text(
        self, scope: str | None, rooms: Mapping[str, tuple[Counters, Sequence[Agent]]]
    ) -> bytes:
        """Returns the metrics for a token of one room or, if `scope` is `None`, of all."""
        use = self._rooms[names.key(scope)] if scope else self._whole
        return generate_latest(_Rooms(rooms)) + generate_latest(use.registry)

    def _counting(self, room: str) -> tuple["_Use", "_Use"]:
        return self._whole, self._rooms[names.key(room)]


class _Use:
    def __init__(self) -> None:
        self.registry = own = CollectorRegistry()
        self.connections = Gauge("morse_connections", "Open connections.", ["kind"], registry=own)
        self.seconds = Histogram(
            "morse_operation_seconds",
            "How long operations took, other than those that wait for mail.",
            ["operation"],
            buckets=_BUCKETS,
            registry=own,
        )


class _Rooms(Collector):
    def __init__(self, rooms: Mapping[str, tuple[Counters, Sequence[Agent]]]) -> None:
        self._rooms = rooms

    def collect(self) -> Iterator[Metric]:
        total = CounterMetricFamily("morse_deliveries", "Deliveries filed.", labels=["room"])
        notices = CounterMetricFamily("morse_notices", "Notices given.", labels=["room"])
        # A gauge, since `pending` falls as mail gets its verdict.
        verdicts = GaugeMetricFamily("morse_verdicts", "Deliveries.", labels=["room", "verdict"])
        agents = GaugeMetricFamily("morse_agents", "Agents.", labels=["room", "presence"])
        for room, (counters, roster) in self._rooms.items():
            total.add_metric([room], counters.deliveries)
            notices.add_metric([room], counters.notices)
            for verdict in ("conversation", "noticed", "pulled", "pending"):
                verdicts.add_metric([room, verdict], getattr(counters, verdict))
            for reason, count in counters.suppressed.items():
                verdicts.add_metric([room, reason], count)
            present = Tally(agent.presence for agent in roster if not agent.is_operator)
            for presence in PRESENCES:
                agents.add_metric([room, presence], present[presence])
        yield from (total, notices, verdicts, agents)
