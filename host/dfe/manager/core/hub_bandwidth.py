"""A model of a hub's bandwidth in virtual time. On the wall clock, a real hub holds boards up by itself."""

from collections.abc import Sequence

from dfe.manager.board_spec import BoardSpec


class HubBandwidthModel:
    """Max-min fair sharing of a hub's bandwidth.

    Boards that want less than an equal share get it all, and the others divide the rest equally.
    """

    def __init__(self, bandwidth: float) -> None:
        self._bandwidth = bandwidth
        self._wanted: dict[object, float] = {}

    def stretch(self, board: object, wanted: float) -> float:
        """How many times as long a board takes that wants so many bytes a second. It counts until `leave`."""
        self._wanted[board] = wanted
        left, boards = self._bandwidth, len(self._wanted)
        for other in sorted(self._wanted.values()):
            if other * boards > left:
                return max(wanted * boards / left, 1.0)
            left, boards = left - other, boards - 1
        return 1.0

    def leave(self, board: object) -> None:
        self._wanted.pop(board, None)


def hub_models(specs: Sequence[BoardSpec]) -> list[HubBandwidthModel | None]:
    """The model of each board's hub, if it has one."""
    hubs = {spec.hub: HubBandwidthModel(spec.hub.bandwidth) for spec in specs if spec.hub}
    return [hubs[spec.hub] if spec.hub else None for spec in specs]
