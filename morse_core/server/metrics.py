"""Collects `/metrics`, in Prometheus's text format. It holds no token and no body."""

from collections import Counter as Tally
from collections.abc import Iterator, Mapping, Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from morse_core.types.agents import PRESENCES, Agent
from morse_core.types.mail import Counters

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10)


class Metrics:
    def __init__(self) -> None:
        self._registry = own = CollectorRegistry()
        self.connections = Gauge("morse_connections", "Open connections.", ["kind"], registry=own)
        self.failed_sign_ins = Counter("morse_failed_sign_ins", "Tokens refused.", registry=own)
        self.seconds = Histogram(
            "morse_operation_seconds",
            "How long operations took, other than those that wait for mail.",
            ["operation"],
            buckets=_BUCKETS,
            registry=own,
        )

    def text(self, rooms: Mapping[str, tuple[Counters, Sequence[Agent]]]) -> bytes:
        return generate_latest(_Rooms(rooms)) + generate_latest(self._registry)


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
