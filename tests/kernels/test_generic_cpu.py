import os
import sys
from pathlib import Path

from tests.processes import ROOT, command


def test_the_kernels_match_their_twins_on_a_processor_without_extensions():
    """Our LLVM must need no AVX or FMA, which an ARM laptop lacks too."""
    env = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    plain_numba = Path(__file__).with_name("test_ranker_kernels.py")
    words = "-q", "-p", "no:cacheprovider", Path(__file__).parent
    words += "--ignore", __file__, "--ignore", plain_numba
    done = command(sys.executable, "-m", "pytest", *words, env=env, cwd=ROOT)
    assert done.returncode == 0, done.stdout
