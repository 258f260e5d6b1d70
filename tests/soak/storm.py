"""Runs the clients and a dashboard, harms the servers at random, and watches the resources."""

import fcntl
import os
import pty
import random
import signal
import struct
import termios
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil

from tests.soak.checker import check
from tests.soak.client import Client

MIB = 1024 * 1024


class Record:
    def __init__(self):
        self.told, self.got, self.errors, self.events = [], [], [], []
        self.is_stormy = False


def soak(room, *, servers, messages, kills, seed=1, also=lambda progress: None):
    """A quarter of the servers are never ended, so that a leak would have time to show."""
    names, record = [f"agent{number}" for number in range(servers)], Record()
    clients = [
        Client(room, name, [peer for peer in names if peer != name], record, f"{seed} {name}")
        for name in names
    ]
    for client in clients:
        client.come_up()
    dashboard, spared = _open_dashboard(room), max(1, servers // 4)
    gauge = _Gauge(room, dashboard, clients[:spared])
    began, finished, record.is_stormy = time.monotonic(), threading.Event(), True
    with ThreadPoolExecutor(servers) as pool:
        running = [pool.submit(client.run, finished.is_set) for client in clients]
        try:
            harm = _Harm(clients, spared, record, random.Random(seed))
            while len(record.told) < messages or harm.kills < kills:
                if any(client.done() for client in running):
                    break
                progress = len(record.told) / messages
                harm.catch_up(min(kills, kills * progress))
                also(progress)
                gauge.read(progress)
                time.sleep(0.02)
        finally:
            finished.set()
        for client in running:
            client.result()
    record.is_stormy = False
    resources = gauge.figures()
    for client in clients:
        client.drain()
    return {
        "seconds": round(time.monotonic() - began),
        "messages": room.sql("SELECT count(*) FROM messages WHERE kind != 'system'")[0][0],
        "received": len(record.got),
        "flagged_redelivered": sum(one.flagged for one in record.got),
        **Counter(record.events),
        **check(record.told, record.got),
        "lock_errors": sum("locked" in error for error in record.errors),
        "errors": sorted(set(record.errors)),
        "integrity": room.sql("PRAGMA integrity_check")[0][0],
        "books_balance": _books_balance(room),
        "dashboard_alive": dashboard.poll() is None,
        **resources,
    }


def failures(figures):
    zeros = ["lost", "unflagged_repeats", "out_of_order", "filed_twice", "never_sent"]
    wrong = {name: figures[name] for name in (*zeros, "lock_errors", "errors") if figures[name]}
    bounds = {
        "integrity": figures["integrity"] == "ok",
        "books_balance": figures["books_balance"],
        "dashboard_alive": figures["dashboard_alive"],
        "largest_wal_mb": figures["largest_wal_mb"] < 16,
        "descriptor_growth": figures["descriptor_growth"] <= 2,
        "server_memory_growth_mb": figures["server_memory_growth_mb"] < 5,
        "dashboard_memory_growth_mb": figures["dashboard_memory_growth_mb"] < 20,
    }
    return wrong | {name: figures[name] for name, holds in bounds.items() if not holds}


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
        self.record.events.append("sigkills")
        if self.kills % 2:
            frozen = self.dice.choice(self.clients).server.process
            frozen.send_signal(signal.SIGSTOP)
            time.sleep(self.dice.uniform(0.05, 0.5))
            frozen.send_signal(signal.SIGCONT)
            self.record.events.append("sigstops")
        if self.kills % 4 == 1:
            self.dice.choice(self.mortal).close_next = ("output", "input")[self.kills // 4 % 2]


class _Gauge:
    """Growth is from halfway, when caches have filled, to the end."""

    def __init__(self, room, dashboard, spared):
        self.wal, self.largest_wal, self.halfway = f"{room.store}-wal", 0, None
        pids = [dashboard.pid, *(client.server.process.pid for client in spared)]
        self.processes = list(map(psutil.Process, pids))

    def read(self, progress):
        with suppress(FileNotFoundError):
            self.largest_wal = max(self.largest_wal, os.stat(self.wal).st_size)
        if progress >= 0.5 and self.halfway is None:
            self.halfway = self.usage()

    def usage(self):
        return [(one.num_fds(), one.memory_info().rss / MIB) for one in self.processes]

    def figures(self):
        now = self.usage()
        growth = [(b[0] - a[0], b[1] - a[1]) for a, b in zip(self.halfway, now, strict=True)]
        return {
            "largest_wal_mb": round(self.largest_wal / MIB, 1),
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


def _books_balance(room):
    books = room.json("counters")
    accounted = sum(books[name] for name in ("conversation", "noticed", "pulled", "pending"))
    accounted += sum(books["suppressed"].values())
    return books["deliveries"] == accounted == room.sql("SELECT count(*) FROM deliveries")[0][0]
