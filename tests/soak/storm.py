"""Runs the clients and a dashboard, harms the servers at random, and watches the resources."""

import fcntl
import os
import pty
import random
import signal
import statistics
import struct
import termios
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

import psutil

from tests.soak import task_work
from tests.soak.checker import check
from tests.soak.client import Client
from tests.soak.person import Person
from tests.soak.record import Record

MIB = 1024 * 1024
_REPORT_EVERY_SECONDS = 60


def soak(room, *, servers, messages, kills, stops, burst, seed=1, pause_file=None, also=None):
    """A quarter of the servers are never ended, so that a leak would have time to show.

    `also` is called again and again with the share of the messages that has been filed.
    """
    names, spared = [f"agent{number}" for number in range(servers)], max(1, servers // 4)
    record = Record(is_remote="MORSE_URL" in room.env)
    clients = [
        Client(
            partial(room.spawn, fresh=name in names[:spared]),  # fresh where memory is measured
            name,
            [peer for peer in names if peer != name],
            record,
            burst=burst,
            seed=f"{seed} {name}",
        )
        for name in names
    ]
    for client in clients:
        client.come_up()
    dashboard = _open_dashboard(room)
    gauge = _Gauge(room, dashboard, clients[:spared])
    harm = _Harm(clients, spared, record, random.Random(seed))
    person = Person(room.env, names, record, random.Random(seed))
    clock = _Clock(record, pause_file)

    def progress():
        return min(1, record.counts["filed"] / messages)

    with _running(record, clients, person, lambda: stops * progress()) as running:
        share = 0
        while share < 1 or harm.kills < kills or record.counts["stops"] < stops:
            if any(one.done() for one in running):
                break
            clock.tick()
            share = progress()
            harm.catch_up(kills * share)
            if also:
                also(share)
            gauge.read(share)
            time.sleep(0.02)
    resources = gauge.figures()
    for client in clients:
        client.recover()
    task_work.finish_all(clients)
    for client in clients:
        client.drain()
    for client in clients[spared:]:
        client.server.kill()
    return {
        "seconds": clock.seconds(),
        "messages": room.sql("SELECT count(*) FROM messages WHERE kind != 'system'")[0][0],
        "received": len(record.got),
        "flagged_redelivered": sum(one.flagged for one in record.got),
        **record.counts,
        **check(record.told, record.got),
        **task_work.figures(record, person.all_tasks()),
        "errors": sorted(set(record.errors)),
        **(_sqlite_figures(room, gauge.wal_sizes) if room.store.exists() else {}),
        **_books(room),
        "dashboard_alive": dashboard.poll() is None,
        **resources,
    }


def failures(figures):
    """Lock errors are no failure: a slow machine causes them, and they must file nothing."""
    zeros = ["lost", "unflagged_repeats", "out_of_order", "filed_twice", "never_sent"]
    zeros += ["stops_ignored", *task_work.FAULTS, "errors"]
    wrong = {name: figures[name] for name in zeros if figures[name]}
    bounds = {
        "integrity": figures.get("integrity", "ok") == "ok",
        "books_balance": figures["books_balance"],
        "dashboard_alive": figures["dashboard_alive"],
        # The log must grow for as long as a reader is frozen or starved, so its peak proves little.
        "usual_wal_mb": figures.get("usual_wal_mb", 0) < 16,
        "descriptor_growth": figures["descriptor_growth"] <= 2,
        "server_memory_growth_mb": figures["server_memory_growth_mb"] < 5,
        "dashboard_memory_growth_mb": figures["dashboard_memory_growth_mb"] < 20,
    }
    return wrong | {name: figures[name] for name, holds in bounds.items() if not holds}


@contextmanager
def _running(record, clients, person, stops_due):
    finished, record.is_stormy = threading.Event(), True
    with ThreadPoolExecutor(len(clients) + 1) as pool:
        running = [pool.submit(client.run, finished.is_set) for client in clients]
        running.append(pool.submit(person.run, stops_due, finished.is_set))
        try:
            yield running
        finally:
            finished.set()
            record.unpaused.set()
        for one in running:
            one.result()
    record.is_stormy = False


class _Clock:
    """Pauses the soak while a file exists, and reports progress. Pauses are not counted."""

    def __init__(self, record, pause_file):
        self.record, self.pause_file = record, pause_file
        self.began, self.reports, self.filed = time.monotonic(), 0, []

    def seconds(self):
        return round(time.monotonic() - self.began)

    def tick(self):
        while self.pause_file and os.path.exists(self.pause_file):
            self.record.unpaused.clear()
            asleep_at = time.monotonic()
            time.sleep(0.5)
            self.began += time.monotonic() - asleep_at
        self.record.unpaused.set()
        if self.seconds() // _REPORT_EVERY_SECONDS > self.reports:
            self.reports += 1
            counts = ", ".join(f"{n:,} {name}" for name, n in self.record.counts.copy().items())
            print(f"{self.seconds()} s: {counts}", *set(self.record.errors), sep="; ", flush=True)
            self.filed.append(self.record.counts["filed"])
            assert self.filed.count(self.filed[-1]) <= 10, "nothing was filed in ten minutes"


class _Harm:
    def __init__(self, clients, spared, record, dice):
        self.clients, self.mortal, self.record, self.dice = clients, clients[spared:], record, dice
        self.kills = 0

    def catch_up(self, kills_due):
        up = [c for c in self.mortal if c.is_up and c.server.process.poll() is None]
        if self.kills >= kills_due or not up:
            return
        victim = self.dice.choice(up).server.process
        victim.kill()
        victim.wait()
        self.kills += 1
        self.record.count("sigkills")
        if self.kills % 2:
            frozen = self.dice.choice(self.clients).server.process
            frozen.send_signal(signal.SIGSTOP)
            time.sleep(self.dice.uniform(0.05, 0.5))
            frozen.send_signal(signal.SIGCONT)
            self.record.count("sigstops")
        if self.kills % 4 == 1:
            self.dice.choice(self.mortal).close_next = ("output", "input")[self.kills // 4 % 2]


class _Gauge:
    """Growth is from halfway, when caches have filled, to the end."""

    def __init__(self, room, dashboard, spared):
        self.wal, self.wal_sizes, self.halfway = f"{room.store}-wal", [0], None
        pids = [dashboard.pid, *(client.server.process.pid for client in spared)]
        self.processes = list(map(psutil.Process, pids))

    def read(self, progress):
        with suppress(FileNotFoundError):
            self.wal_sizes.append(os.stat(self.wal).st_size)
        if progress >= 0.5 and self.halfway is None:
            self.halfway = self.usage()

    def usage(self):
        return [(one.num_fds(), one.memory_info().rss / MIB) for one in self.processes]

    def figures(self):
        now = self.usage()
        growth = [(b[0] - a[0], b[1] - a[1]) for a, b in zip(self.halfway, now, strict=True)]
        return {
            "descriptor_growth": max(descriptors for descriptors, _ in growth),
            "server_memory_mb": round(max(memory for _, memory in now[1:]), 1),
            "server_memory_growth_mb": round(max(memory for _, memory in growth[1:]), 1),
            "dashboard_memory_mb": round(now[0][1], 1),
            "dashboard_memory_growth_mb": round(growth[0][1], 1),
        }


def _open_dashboard(room):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 40, 140, 0, 0))
    terminal = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    dashboard = room.start("watch", popen=terminal, TERM="xterm-256color")
    os.close(theirs)
    drawn = b""
    while b"agent1" not in drawn:
        drawn += os.read(ours, 65536)

    def discard_frames():
        with open(ours, "rb", buffering=0) as screen, suppress(OSError):
            while screen.read(65536):
                pass

    threading.Thread(target=discard_frames, daemon=True).start()
    return dashboard


def _sqlite_figures(room, wal_sizes):
    return {
        "integrity": room.sql("PRAGMA integrity_check")[0][0],
        "largest_wal_mb": round(max(wal_sizes) / MIB, 1),
        "usual_wal_mb": round(statistics.median(wal_sizes) / MIB, 1),
    }


def _books(room):
    books = room.json("counters")
    accounted = sum(books[name] for name in ("conversation", "noticed", "pulled", "pending"))
    accounted += sum(books["suppressed"].values())
    ((deliveries,),) = room.sql("SELECT count(*) FROM deliveries")
    return {
        "kept_for_the_stopped": books["suppressed"].get("stopped", 0),
        "books_balance": books["deliveries"] == accounted == deliveries,
    }
