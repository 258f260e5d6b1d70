"""Each operation is declared once, and both implementations follow the declaration."""

import inspect

import pytest

from morse_core.service import interfaces
from morse_core.service.direct.room import DirectRoom
from morse_core.service.operations import OPERATIONS, Duration, Interface

INTERFACES = [kind for kind in Interface.__subclasses__() if kind.__module__ == interfaces.__name__]


@pytest.mark.parametrize("interface", INTERFACES)
def test_every_method_states_its_permission_or_is_not_an_operation(interface):
    methods = {name for name in vars(interface) if not name.startswith("_")} - {"wire_name"}
    declared = {name for name in methods if f"{interface.wire_name}.{name}" in OPERATIONS}
    assert methods - declared == interface.__abstractmethods__


@pytest.mark.parametrize("interface", INTERFACES)
def test_every_operation_is_written_for_the_store(interface):
    package = DirectRoom.__module__.rpartition(".")[0]
    (direct,) = [kind for kind in interface.__subclasses__() if kind.__module__.startswith(package)]
    own = [one for one in OPERATIONS.values() if one.interface == interface.wire_name]
    assert own
    assert [one.name for one in own if one.method.__name__ not in vars(direct)] == []


def test_a_trait_comes_with_the_argument_that_it_needs():
    for operation in OPERATIONS.values():
        parameters = inspect.signature(operation.method).parameters
        keywords = {name for name, one in parameters.items() if one.kind is one.KEYWORD_ONLY}
        assert ("seconds" in keywords) == (operation.lasts is Duration.PARK), operation.name
        assert ("handover" in keywords) == operation.takes_mail, operation.name
        assert operation.writes or not operation.takes_mail
