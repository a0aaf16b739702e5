"""The rule that ends a wait on a kernel which never falls silent."""

from dfe.runtime.session import SlotSession

FLOOD_WORDS = 1 << 22
AWAITED_FLOOD_WORDS = 1 << 28
"""The limit while `until` waits for its result, before which a long output is meant."""


class OutputLimit:
    """The limit on words, and on cycles, that outputs without a `count` get after the last progress."""

    def __init__(self) -> None:
        self._progress: int | None = None
        self._since_words = self._since_cycles = self._words = 0

    def sees_flood(self, session: SlotSession, awaited: int = 0) -> bool:
        """Progress is a beat taken, or a rise in `awaited`: how much has come of what a reader waits for."""
        end = session.request.end
        progress = awaited + sum(channel.stats.beats for channel in session.in_channels)
        words = sum(
            channel.words for channel in session.out_channels if channel.stream.name not in end.counts
        )
        if progress != self._progress or words == self._since_words or end.cycles:
            self._progress, self._since_words, self._since_cycles = progress, words, session.age_cycles
        is_awaiting = end.until and not (session.status and session.status.has_risen)
        max_words = AWAITED_FLOOD_WORDS if is_awaiting else FLOOD_WORDS
        max_cycles = max(session.limit_cycles, FLOOD_WORDS * session.place.pace.word_cycles)
        # An output that has fallen silent is no flood, however long the wait for the run's end.
        is_late = words != self._words and session.age_cycles - self._since_cycles > max_cycles
        self._words = words
        return words - self._since_words > max_words or is_late

    def check(self, session: SlotSession, awaited: int = 0) -> None:
        """Raises `RunError` on a flood."""
        if self.sees_flood(session, awaited):
            raise session.stopped(
                "gives output without end, though it takes no input",
                "Look for a valid that sticks at 1. If this is meant, say how many beats with count.",
            )
