"""One bar for a whole job."""

from qtpy.QtWidgets import QProgressBar

STAGE_SHARE = 0.4  # of what is left; most jobs have two or three long stages
STEPS = 1000


class Progress(QProgressBar):
    """A job does not know how many stages it will have, so each fills a part of what is left. It never goes back."""

    def __init__(self) -> None:
        super().__init__()
        self.setToolTip("Roughly how far the job has come.")
        self.setTextVisible(False)
        self.setMaximumHeight(8)
        self.setRange(0, STEPS)
        self.start()

    def start(self) -> None:
        self._stage, self._stage_start = "", 0
        self.setValue(0)

    def advance(self, stage: str, done: int, total: int) -> None:
        if stage != self._stage:
            self._stage, self._stage_start = stage, self.value()
        reached = self._stage_start + (STEPS - self._stage_start) * STAGE_SHARE * (done / total if total else 0.1)
        self.setValue(max(self.value(), round(reached)))
