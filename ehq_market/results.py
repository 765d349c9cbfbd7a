"""A run as users hold it: all that its folder says, and its report."""

from os import PathLike
from pathlib import Path
from typing import Any

from domains.translation import Decoder, ObservedSpace
from ehq_market.store.folder import RunFolder
from ehq_market.store.saved_run import SavedRun


def load(folder: str | PathLike[str]) -> Run:
    """Open a run as of its last commit. It may still be going."""
    return Run(RunFolder(Path(folder)))


class Run(SavedRun):
    """A run as of one commit. Its tables are `Frame`s, with money in units of reward."""

    def policy(self, decode: Decoder | None = None) -> Any:
        """The learned market with exploration off, in the terms in which its task was given.

        Args:
            decode: The one that `from_gymnasium` was given, if it could not list the observations.
        """
        from domains.policy import Policy, policy_for

        hierarchy, strategy = self.domain.hierarchy, self._strategy()
        if hierarchy.effectors is not None:
            from domains.effectors.policy import JointPolicy

            return JointPolicy(hierarchy, strategy)
        if not (isinstance(space := hierarchy.space, ObservedSpace) and space.translation.layouts):
            return policy_for(hierarchy, strategy, decode)
        from domains.minigrid.policy import MiniGridPolicy
        from domains.minigrid.reader import Reader
        from ehq_market.running.new_layouts import NewLayouts

        reader = Reader.of(space.translation.layouts)
        return MiniGridPolicy(reader, Policy(hierarchy, strategy), NewLayouts(self).policy)

    def report(
        self, out: str | PathLike[str] | None = None, *, figures: str | PathLike[str] | None = None
    ) -> Path:
        """Write the HTML report, by default in the run's folder, and return its path.

        If `figures` names a folder, each figure is also saved there as SVG, PNG and PDF.
        """
        from ehq_market.report.page import write_report

        path = self.folder / "report.html" if out is None else Path(out)
        write_report(self, path, None if figures is None else Path(figures))
        return path

    def _repr_html_(self) -> str:
        from ehq_market.report.summary import notebook_summary

        return notebook_summary(self)
