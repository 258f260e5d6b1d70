import os
from contextlib import AsyncExitStack

import pytest

from morse_core import Mailbox, Member
from tests.store.postgres.cluster import Cluster
from tests.support import Clock, Room, service_of
from tests.support.serving import serving
from tests.support.shop import opened


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="Run the tests of PostgreSQL instead.")


def pytest_xdist_auto_num_workers():
    """Two workers for each core, since the tests spend a third of their time waiting."""
    return 2 * (os.cpu_count() or 1)


def pytest_generate_tests(metafunc):
    """A test marked `both_ways` also runs with its mailbox behind a server, on either engine."""
    marks = {mark.name for mark in metafunc.definition.iter_markers()}
    if "both_ways" in marks and "local_only" not in marks and "via" in metafunc.fixturenames:
        on_postgres = [] if "sqlite_only" in marks else ["postgres"]
        metafunc.parametrize("via", ["local", "server", *on_postgres])


def pytest_collection_modifyitems(config, items):
    def needs_postgres(item):
        given = item.callspec.params if hasattr(item, "callspec") else {}
        return given.get("via") == "postgres" or "cluster" in item.fixturenames

    items[:] = [item for item in items if needs_postgres(item) == config.getoption("--postgres")]


@pytest.fixture(scope="session")
def cluster():
    with Cluster(fsync="off") as cluster:
        yield cluster


@pytest.fixture
def database(cluster):
    """The URL of an empty database."""
    with cluster.scratch_database() as url:
        yield url


@pytest.fixture
def room(tmp_path, via, request):
    database = request.getfixturevalue("database") if via == "postgres" else None
    with Room(tmp_path, database, fresh=False) as room:
        # A mailbox in this process gets a server in this process, which shares the test's clock.
        is_in_process = {"box", "shop"} & set(request.fixturenames)
        yield room.serve() if via != "local" and not is_in_process else room


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def via():
    return "local"


@pytest.fixture
async def served(room, clock):
    async with serving(room.env, clock) as server:
        yield server


@pytest.fixture
async def box(room, clock, via):
    """The room's mailbox in this process, on the test's clock."""
    async with AsyncExitStack() as stack:
        mailbox = Mailbox(environ=room.env, clock=clock)
        if via != "local":
            server = await stack.enter_async_context(serving(room.env, clock))
            mailbox = server.mailbox(await server.token(person=True, all_rooms=True))
        yield await stack.enter_async_context(mailbox)


@pytest.fixture
async def shop(room, clock, via):
    """A git repository in which agents have worktrees."""
    async with opened(room, clock, via) as shop:
        yield shop


@pytest.fixture
async def api(box):
    return await box.join("api")


@pytest.fixture
async def web(box):
    return await box.join("web")


@pytest.fixture
def script(box):
    return box.acting_as()


@pytest.fixture
def person(box):
    """The operator, typing commands at a terminal."""
    service = service_of(box)
    return Member(service.act_as(None, typed=True), service.settings)
