"""Ports for the programs that cannot choose their own."""

import atexit
import socket
import sys


def free_port():
    """Nothing listens on it yet. On Linux it stays reserved, so that no other test is given it.

    A server can still bind it with SO_REUSEADDR, which all of ours set. Other systems would refuse that.
    """
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    port = holder.getsockname()[1]
    if sys.platform == "linux":
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        atexit.register(holder.close)
    else:
        holder.close()
    return port
