"""The settings that morse needs, as expressions for a SELECT at the start of a transaction.

Each ends with its transaction. A setting of the session could reach a pooler's next client.
"""


def _local(**settings: str) -> str:
    return ", ".join(f"set_config('{name}', '{value}', TRUE)" for name, value in settings.items())


EXACT_FLOATS = _local(extra_float_digits="3")
"""At 0, which some hosts set, a time is read back rounded."""

INDEXED_PLANS = _local(enable_seqscan="off", enable_bitmapscan="off", jit="off")
"""Every query is written for an index, but a plan made for a small table would go on scanning."""

CUT_OFF_IF_FROZEN = _local(idle_in_transaction_session_timeout="8s")
"""A server that freezes in a transaction is cut off before its room's writers give up."""

PLANNED_ONCE = _local(plan_cache_mode="force_generic_plan")
"""Else a query that takes a list is planned at each run, which takes longer than running it."""

BRIEF_LOCK_WAITS = _local(lock_timeout="100ms")

SYNCED_COMMIT = """CASE current_setting('synchronous_commit')
                   WHEN 'off' THEN set_config('synchronous_commit', 'on', TRUE) END"""
"""Acknowledged mail must survive a crash, whatever the database or the role has set."""
