"""`--quick` shrinks every count and duration, to show that the sections still run."""

is_quick = False


def scaled(full: int) -> int:
    return max(3, full // 1000) if is_quick else full
