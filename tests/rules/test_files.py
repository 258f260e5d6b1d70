"""Which patterns a task may have, and what a refused edit is told."""

import pytest

from morse_core.errors import InputError
from morse_core.rules import files


@pytest.mark.parametrize(
    ("given", "pattern"),
    [
        (" src/*.py ", "src/*.py"),
        ("./src/", "/src/"),
        ("src/../docs", "/docs"),
        ("!./a", "!/a"),
        (".", "**"),
    ],
)
def test_a_pattern_is_normalised(given, pattern):
    assert files.checked_pattern(given) == pattern


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ("../a", "outside the repository"),
        ("a/../..", "outside the repository"),
        ("*a" * 7, "6 wildcards"),
        ("a\\", "not a gitignore pattern"),
    ],
)
def test_a_bad_pattern_is_refused(given, why):
    with pytest.raises(InputError, match=why):
        files.checked_pattern(given)


def test_a_text_is_a_list_only_if_it_is_one_in_json():
    given = ["[sku]/page.tsx", "[[...all]]", '["a", "b"]', "[]"]
    assert list(map(files.listed_patterns, given)) == [given[:1], given[1:2], ["a", "b"], []]


@pytest.mark.parametrize(
    ("conflicts", "words"),
    [
        ([("a.py", "api", 4)], "a.py is held by api's task 4. Ask api first."),
        ([("a.py", "api", None, 61)], "api edited a.py here 2 min ago."),
        ([("a.py", "api", 4), ("b.py", "web", 5)], "Ask api or web first."),
        ([("a.py", "api", 4)] * 7, ", and 2 more. Ask api first."),
        ([("a\n.py", "api", 4)], "a⏎.py is held"),
    ],
)
def test_a_refusal_names_the_file_and_whom_to_ask(conflicts, words):
    assert words in files.refusal([files.Conflict(*conflict) for conflict in conflicts])
