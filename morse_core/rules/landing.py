"""In what order named work lands, and what goes into one merge.

A piece of work is a task or an agent's branch. It needs every other piece whose commits it would
bring along, and can land only with or after them.
"""

from collections.abc import Hashable, Mapping, Sequence, Set
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)


def closures(needs: Mapping[Key, Set[Key]]) -> dict[Key, set[Key]]:
    """Returns, for each piece, itself and all that it needs directly or through others."""
    found = {}
    for key in needs:
        reached, queue = {key}, [key]
        while queue:
            new = set(needs.get(queue.pop(), ())) - reached
            reached |= new
            queue += new
        found[key] = reached
    return found


def merges(oldest_first: Sequence[Key], closure: Mapping[Key, set[Key]]) -> list[list[Key]]:
    """Returns the groups to merge, oldest first.

    A group is a piece that no other needs, with all that it needs. Each piece in it comes after
    the pieces that it needs.
    """
    rank = {key: number for number, key in enumerate(oldest_first)}
    groups: list[set[Key]] = []
    for key in oldest_first:
        is_contained = any(closure[key] < closure[other] for other in oldest_first)
        if not is_contained and closure[key] not in groups:
            groups.append(closure[key])
    groups.sort(key=lambda group: sorted(map(rank.__getitem__, group)))
    return [sorted(group, key=lambda key: (len(closure[key]), rank[key])) for group in groups]


def beneath(group: Sequence[Key], closure: Mapping[Key, set[Key]]) -> list[Key]:
    """Returns the pieces of a group that could land without the rest of it."""
    return [key for key in group if len(closure[key]) < len(group)]
