import os

from hypothesis import settings

from support.paths import ROOT

# One cache for all test processes, apart from the user's own.
os.environ.setdefault("PLANTLOOP_CACHE", str(ROOT / "build" / "test-cache"))

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
