"""Primary and complementary suppression of one partition, for the group tables inside a school."""

from collections.abc import Sequence


def suppress_partition(counts: Sequence[int], min_group: int, unlisted_count: int = 0) -> list[bool]:
    """Return True for each part of a published total that must be hidden.

    Parts under `min_group` are hidden. The next smallest is hidden too if subtraction from the total would
    otherwise isolate one hidden part, or fewer than `min_group` students.

    Args:
        counts: The number of students in each part.
        min_group: The smallest number of students that a figure may describe.
        unlisted_count: The number of students who are in the total and in no part.
    """
    hidden = [0 < count < min_group for count in counts]
    remainder = unlisted_count + sum(count for count in counts if count < min_group)
    # One small part beside the unlisted students is a mixture, so only the remainder's size matters.
    if 0 < remainder < min_group and (shown := [count for count in counts if count >= min_group]):
        hidden[list(counts).index(min(shown))] = True
    return hidden
