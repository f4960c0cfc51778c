"""Kills a job at each of its steps in turn."""

import subprocess
import sys

# One process forks them all, since starting Python for each would take most of the time.
_DRIVER = """
import itertools, os, shutil, sys, traceback
{setup}
def count(event, arguments):
    global left
    left -= event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.link", "sqlite3.connect", "commit")
    if left == -1:
        left -= 1
        os.kill(os.getpid(), {signal})
for left in itertools.count():
    folder = shutil.copytree(sys.argv[1], f"{{sys.argv[1]}}-{{left}}", symlinks=True)
    print(folder, flush=True)
    if not os.fork():
        os.chdir(folder)
        sys.addaudithook(count)
        try:
            {job}
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    if (status := os.waitstatus_to_exitcode(os.wait()[1])) >= 0:
        sys.exit(status)
"""


def killed_at_each_step(folder, setup, job, signal=9):
    """Gives copies of the folder, in each of which the job got one step further. In the last it finished.

    A step is a change to a name in the file system, or an audit event called "commit".
    """
    program = _DRIVER.format(setup=setup, job=job, signal=int(signal))
    done = subprocess.run([sys.executable, "-c", program, folder], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [type(folder)(line) for line in done.stdout.splitlines()]
