import shutil
import subprocess

import pytest
from ranks import TESTS


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="shellcheck is not installed")
def test_the_shell_scripts_pass_shellcheck():
    scripts = [*TESTS.parent.glob("jobs/*.sbatch"), *TESTS.parent.glob(".ci/*")]
    done = subprocess.run(["shellcheck", *scripts], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
