"""What a run tells whoever is watching it."""

from pathlib import Path

from ehq_market.ledger.frame import Frame
from ehq_market.store.manifest import Manifest


class Watcher:
    """Shows nothing. Override what you want to hear of."""

    def stage(self, doing: str) -> None:
        """A step of the preparations has begun."""

    def warn(self, message: str) -> None:
        """The domain has a hazard that does not stop it from being learned."""

    def opened(self, folder: Path) -> None:
        """The run has a folder, and can be resumed from now on."""

    def starting(self, ready: int, actors: int) -> None:
        """So many of the actors are ready."""

    def update(self, manifest: Manifest) -> None:
        """The run has moved on."""

    def trades(self, transfers: Frame) -> None:
        """These transfers have been made since the last call, as `Run.transfers` gives them."""
