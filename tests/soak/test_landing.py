import pytest

from tests.soak.landing import failures, soak
from tests.soak.landing_checker import Notes, check


@pytest.mark.slow
def test_a_short_soak_of_landing(room):
    figures = soak(room, agents=4, tasks=24, kills=6)
    assert failures(figures) == {}
    assert min(figures[name] for name in ("sigkills", "dependencies", "files_in_the_way")) > 0


@pytest.mark.anyio
async def test_the_checker_sees_each_kind_of_fault(shop):
    shop.add_submodule()
    start, commit = shop.git("rev-parse", "main"), shop.commit({"work": "kept\n"})
    shop.write({".env": "mine"})
    notes = Notes([commit], {"work": {"kept"}}, own_files={".env": "mine"})
    passed = {shop.git("rev-parse", "main^{tree}")}
    assert set(check(shop, notes, start, passed).values()) == {0}

    notes.commits.append(shop.git("commit-tree", "-m", "on no branch", "main^{tree}"))
    notes.submodule_commit = commit
    shop.commit({"work": "replaced\n"})
    shop.write({".env": "overwritten", "cart.py": "half written"})
    assert set(check(shop, notes, start, passed).values()) == {1}
