"""A seeded walk over what can happen to tokens, which checks the server's promises at each step.

The model knows who really asked for each token, whatever the store has recorded.
"""

import random
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations

import pytest

from morse_core import InputError, NotFoundError, RefusedError, limits
from morse_core.config.settings import Settings
from morse_core.service import credentials, procedures
from morse_core.service.direct.requester import RemoteClient
from morse_core.service.direct.shared_store import SharedStore
from morse_core.types.tokens import Token

pytestmark = pytest.mark.anyio

NAMES = ("ann", "bob", "cy", "dee", "eve", "Ann", "operator")
ROOMS = ("shop", "shop", "lab")
STEPS = 250


@dataclass(eq=False)
class Issued:
    digest: str
    token: Token
    issuer: "Issued | None"
    is_dead: bool = False

    @property
    def giver(self):
        """The name of whoever gave this name, and so may have kept its token."""
        above = self.issuer
        while above and above.token.name.lower() == self.token.name.lower():
            above = above.issuer
        return above and above.token.name.lower()

    @property
    def is_a_helpers(self):
        return bool(self.issuer) and not self.issuer.token.is_person


class Walk:
    def __init__(self, store, clock, folder, seed):
        self.store, self.clock, self.folder, self.random = store, clock, folder, random.Random(seed)
        self.issued, self.backups, self.done = [], [], Counter()

    def live(self):
        return [one for one in self.issued if not one.is_dead]

    def room_of(self, holder):
        name = self.random.choice(ROOMS)
        if holder is None:
            return self.store.own_room(name)
        return self.store.room_for(RemoteClient(holder.token, "model", "here", 1), name, {})

    async def issue(self):
        dead = self.random.sample(self.issued, min(1, len(self.issued)))
        issuer, chance = self.random.choice([None, *self.live(), *dead]), self.random.random
        person = chance() < 0.4
        secret, token = await procedures.issue_token(
            self.room_of(issuer),
            self.random.choice(NAMES) if chance() < 0.7 else f"new{len(self.issued)}",
            person=person,
            all_rooms=person and chance() < 0.3,
            seconds=self.random.choice([None, None, 100, 400]),
            purpose=self.random.choice([None, "launch", "login"]),
        )
        assert not (issuer and issuer.is_dead)
        made = Issued(credentials.digest(secret), token, issuer)
        for earlier in self.live():  # a replaced token's helpers pass to its replacement
            same = ("name", "room", "purpose", "issued_by", "helper_of")
            if token.purpose and not person and _said(earlier.token, same) == _said(token, same):
                for child in (one for one in self.issued if one.issuer is earlier):
                    child.issuer = made
        self.issued.append(made)

    async def revoke(self):
        asker = self.random.choice([None, *(one for one in self.live() if one.token.is_person)])
        name = self.random.choice([*NAMES, *(one.token.name for one in self.live())])
        ended = {token.id for token in await self.room_of(asker).tokens.revoke(name)}
        for one in (one for one in self.live() if one.token.id in ended):
            assert asker is None or asker.token.room is None or _is_under(one, asker.token.name)
            one.is_dead = True

    async def expire(self):
        self.clock.advance(150)

    async def speak(self):
        speaker = self.random.choice(self.live() or [None])
        await self.room_of(speaker).act_as(None).send(["*"], "here")

    async def reset(self):
        room = self.room_of(None)
        await self._keeping_tokens(_carry_out(room, await room.maintenance.plan_reset()))

    async def retire(self):
        room = self.room_of(None)
        plan = await room.maintenance.plan_prune(0, retire=True)
        await self._keeping_tokens(_carry_out(room, plan))

    async def back_up(self):
        file = str(self.folder / f"backup-{len(self.backups)}")
        await self.room_of(None).maintenance.back_up(file)
        self.backups.append(file)

    async def restore(self):
        file = self.random.choice(self.backups or ["none"])
        await self._keeping_tokens(self.room_of(None).maintenance.restore(file))

    async def _keeping_tokens(self, work):
        before = await self.room_of(None).tokens.listed()
        await work
        assert await self.room_of(None).tokens.listed() == before

    async def check(self):
        found = {token.id: token for token in await self.room_of(None).tokens.listed()}
        for one in self.issued:
            assert not (one.is_dead and one.token.id in found), "a token came back"
            one.is_dead = found.pop(one.token.id, None) is None
        assert not found
        for one in self.live():
            if one.issuer:
                assert not one.issuer.is_dead
                assert one.issuer.token.room in (None, one.token.room)
                assert one.issuer.token.is_person or not one.token.is_person
        for one, other in combinations(self.live(), 2):
            rooms = {one.token.room, other.token.room} - {None}
            if one.token.name.lower() == other.token.name.lower() and len(rooms) < 2:
                assert one.token.is_person == other.token.is_person
                assert one.is_a_helpers == other.is_a_helpers
                assert one.giver == other.giver or not (one.token.is_person or one.is_a_helpers)
        helpers = Counter(one.token.room for one in self.live() if one.is_a_helpers)
        assert max(helpers.values(), default=0) <= limits.HELPERS


def _said(token, fields):
    return [str(getattr(token, field)).lower() for field in fields]


def _is_under(one, name):
    return bool(one) and (one.token.name.lower() == name.lower() or _is_under(one.issuer, name))


async def _carry_out(room, plan):
    async for _ in room.maintenance.carry_out(plan):
        pass


@pytest.mark.parametrize("via", ["local", "postgres"])
@pytest.mark.parametrize("seed", range(4))
async def test_the_promises_hold_at_every_step(request, clock, tmp_path, monkeypatch, via, seed):
    monkeypatch.setattr(limits, "HELPERS", 3)
    place = request.getfixturevalue("database") if via == "postgres" else str(tmp_path / "store")
    store = SharedStore(Settings({"MORSE_DB": place, "HOME": str(tmp_path)}).store, clock, None)
    walk = Walk(store, clock, tmp_path, seed)
    steps = {walk.issue: 30, walk.revoke: 4, walk.speak: 3, walk.expire: 1}
    steps |= {walk.reset: 1, walk.retire: 1, walk.back_up: 1, walk.restore: 1}
    try:
        for step in walk.random.choices(list(steps), list(steps.values()), k=STEPS):
            with suppress(InputError, NotFoundError, RefusedError):
                await step()
                walk.done[step] += 1
            await walk.check()
        for one in walk.issued:
            assert (await store.token(one.digest) is None) == one.is_dead
    finally:
        await store.close()
    assert walk.done[walk.issue] > 25
    assert walk.done[walk.revoke] > 3
