"""What all learned components share: training, weight files, checkpoints and networks.

Names are imported on first use, so that the command starts at once.
"""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from plantloop.control.training.extra import require as require
    from plantloop.control.training.files import read_file as read_file
    from plantloop.control.training.files import write_file as write_file
    from plantloop.control.training.networks import LSTM as LSTM
    from plantloop.control.training.networks import Dense as Dense
    from plantloop.control.training.purpose import Purpose as Purpose
    from plantloop.control.training.recipe import Learned as Learned
    from plantloop.control.training.recipe import Trainable as Trainable
    from plantloop.control.training.report import curves as curves
    from plantloop.control.training.session import Session as Session
    from plantloop.control.training.trainer import Outcome as Outcome
    from plantloop.control.training.trainer import train as train
else:
    __getattr__, __dir__, __all__ = lazy_loader.attach(
        __name__,
        submod_attrs={
            "extra": ["require"],
            "files": ["read_file", "write_file"],
            "networks": ["LSTM", "Dense"],
            "purpose": ["Purpose"],
            "recipe": ["Learned", "Trainable"],
            "report": ["curves"],
            "session": ["Session"],
            "trainer": ["Outcome", "train"],
        },
    )
