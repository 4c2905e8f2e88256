"""Ask the fork server to run a program, and stand in for its process until that ends.

Its arguments are the server's folder, and then those of `python`. It imports next to nothing.
"""

import marshal
import os
import signal
import socket
import sys

PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def is_open(descriptor):
    try:
        os.fstat(descriptor)
    except OSError:
        return False
    return True


def can_fork(arguments):
    """A fork takes the three standard streams and the options -P, -m and -c, and no others."""
    first = arguments[arguments[0] == "-P"]
    inherited = [number for number in map(int, os.listdir("/dev/fd")) if is_open(number)]  # noqa: PTH208
    return (first in ("-m", "-c") or not first.startswith("-")) and max(inherited) == 2


def main(folder, *arguments):
    if not can_fork(arguments):
        os.execv(sys.executable, [sys.executable, *arguments])
    request = (os.getpid(), arguments, os.getcwd(), dict(os.environ), os.umask(0))  # noqa: PTH109
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(f"{folder}/socket")
    socket.send_fds(connection, [b"!"], [0, 1, 2])
    connection.sendall(marshal.dumps(request))
    answers = connection.makefile("rb")
    pid = int(answers.readline())

    def pass_on(number, _):
        try:  # noqa: SIM105
            os.kill(pid, number)
        except ProcessLookupError:
            pass

    for number in PASSED_ON:
        signal.signal(number, pass_on)
    code = int(answers.readline())
    if code < 0:
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)


main(*sys.argv[1:])
