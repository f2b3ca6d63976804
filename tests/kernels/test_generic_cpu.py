import os
import sys
from pathlib import Path

from tests.processes import ROOT, command


def test_the_kernels_match_their_twins_on_a_processor_without_extensions():
    """Our LLVM must need no AVX or FMA, which an ARM laptop lacks too."""
    env = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    words = "-q", "-p", "no:cacheprovider", Path(__file__).parent, "--ignore", __file__
    done = command(sys.executable, "-m", "pytest", *words, env=env, cwd=ROOT)
    assert done.returncode == 0, done.stdout
