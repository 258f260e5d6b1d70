"""One agent's harness: it talks at random, cancels calls, and restarts a server that died."""

import itertools
import random
import time
from concurrent.futures import wait

from tests.soak.checker import Got, Told, leaders
from tests.support import PATIENCE, ToolError


class Client:
    def __init__(self, room, name, peers, record, seed):
        self.room, self.name, self.peers, self.record = room, name, peers, record
        self.dice, self.numbers = random.Random(seed), itertools.count()
        self.owed = []
        self.server = room.spawn(name)
        self.is_up = False
        self.close_next = None
        """Set to `input` or `output` to have that pipe closed at the next step."""

    def run(self, until):
        while not until():
            try:
                self.step()
            except ConnectionError:
                self.restart()

    def restart(self):
        self.is_up = False
        self.server.process.wait(PATIENCE)
        self.server.kill()
        self.server = self.room.spawn(self.name)

    def drain(self):
        if self.server.process.poll() is not None:
            self.restart()
        self.come_up()
        while self.call("inbox") != 0:
            assert not self.record.errors, self.record.errors

    def come_up(self):
        if not self.is_up:
            self.server.greet()
            self.call("register")
            self.is_up = True

    def step(self):
        self.come_up()
        peer, roll = self.dice.choice(self.peers), self.dice.random()
        if self.close_next:
            self.close_a_pipe()
        elif self.owed:
            asker, thread = self.owed.pop()
            self.say("reply", [asker], thread_id=thread)
        elif roll < 0.72:
            self.say("send", [peer], to=peer)
        elif roll < 0.73:
            self.say("send", self.peers, to="*")
        elif roll < 0.79:
            self.say("ask", [peer], to=peer, timeout_seconds=0.05)
        elif roll < 0.9:
            self.call("wait", timeout_seconds=0.05)
        else:
            self.call("inbox")

    def say(self, tool, readers, **arguments):
        body = f"{self.name} {next(self.numbers)} " + "padding " * self.dice.choice([0, 5, 5, 60])
        outcome = "unknown"
        try:
            outcome = {None: "unknown", "refused": "refused"}.get(
                self.call(tool, body=body, **arguments), "filed"
            )
        finally:
            self.record.told.append(Told(body, tuple(readers), outcome))

    def call(self, tool, **arguments):
        """How many messages came, `None` if it was cancelled, or `refused`."""
        pending = self.server.start(tool, **arguments)
        if self.record.is_stormy and self.dice.random() < 0.03:
            # Before the result, across it or just after it. A harness discards it either way.
            wait([pending], self.dice.uniform(0, 0.05))
            self.server.cancel(pending)
            self.record.events.append("cancels")
            return None
        return self.receive(pending, parked=tool in ("wait", "ask"))

    def receive(self, pending, *, parked):
        try:
            result = pending.value()
        except ToolError as error:
            if "Cannot reach the server" in str(error):
                self.record.events.append("gave_up")
                return None if "is unknown" in str(error) else "refused"
            if "held by a live process" in str(error) and "MORSE_URL" in self.room.env:
                # The server has yet to learn, over a harmed link, that its last holder died.
                self.record.events.append("name_not_yet_free")
                time.sleep(0.5)
                return "refused"
            self.record.errors.append(str(error))
            return "refused"
        reply, mail = result.get("reply"), result.get("messages", result.get("inbox", []))
        ids = [one["id"] for one in mail]
        leading = ids[: leaders(ids, parked=parked, left_unread=result.get("unread"))]
        for one in [*filter(None, [reply]), *mail]:
            flagged = one.get("redelivered", False)
            self.record.got.append(
                Got(
                    self.name,
                    one["id"],
                    one["body"],
                    flagged,
                    one is not reply,
                    one["id"] in leading,
                )
            )
            if one.get("kind") == "ask":
                self.owed.append((one["from"], one["thread_id"]))
        return len(mail)

    def close_a_pipe(self):
        which, self.close_next = self.close_next, None
        self.record.events.append("closed_pipes")
        if which == "output":
            self.server.stop_reading()
        pending = self.server.start("wait", timeout_seconds=0.05)
        if which == "input":
            time.sleep(self.dice.uniform(0, 0.05))
            self.server.hang_up()
            self.receive(pending, parked=True)
        raise ConnectionError
