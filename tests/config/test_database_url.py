"""A database's URL holds a password, which no message and no agent may get."""

import pytest

from morse_core import InputError
from morse_core.config.environment import for_morse
from morse_core.config.settings import store_at


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://me:hunter2@db:5432/morse", "postgresql://db:5432/morse"),
        ("POSTGRES://me:hunter2@one,two:6432/morse", "postgresql://one,two:6432/morse"),
        ("postgresql://[::1]/morse?password=hunter2", "postgresql://[::1]/morse"),
        ("postgresql:///morse", "postgresql:///morse"),
    ],
)
def test_it_is_shown_without_its_user_or_options(url, shown):
    assert f"{store_at(url)}" == shown


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hun@ter2@db/morse",
        "postgresql://me:hun/ter2@db/morse",
        "postgresql://me:hun?ter2@db/morse",
        "mysql://me:hunter2@db/morse",
        "host=db password=hunter2",
        "host=db dbname=morse",
        "postgresql:/me:hunter2@db/morse",
    ],
)
def test_a_malformed_one_is_refused_and_not_quoted(url):
    with pytest.raises(InputError, match="must be postgresql://") as refused:
        store_at(url)
    assert "ter2" not in str(refused.value)


def test_an_unknown_option_is_refused_and_not_quoted(room):
    said = room.error("token", "list", MORSE_DB="postgresql://me:hunter2@127.0.0.1:1/m?colour=red")
    assert ("unknown option" in said, "hunter2" in said) == (True, False)


def test_an_agents_environment_keeps_a_path_but_no_url():
    own = {"MORSE_DB": "/a.db", "PGPASSWORD": "the project's", "A": "b"}
    assert for_morse(own) == own
    assert for_morse(own | {"MORSE_DB": "postgres://me@db"}) == {"A": "b"}
