"""A relay on loopback in front of PostgreSQL, which counts round trips and can add a delay."""

import multiprocessing
import socket
import threading
import time
from contextlib import suppress

from sqlalchemy import make_url


class Relay:
    """`delay` is the seconds added to each round trip. It runs in a process of its own."""

    def __init__(self, url, delay=0.0):
        self._server, self._delay = make_url(url), delay
        self._context = multiprocessing.get_context("spawn")
        self._trips = self._context.Value("q", 0)

    def __enter__(self):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.url = self._server.set(port=listener.getsockname()[1]).render_as_string(False)
            arguments = listener, self._server.port, self._delay, self._trips
            self._process = self._context.Process(target=_serve, args=arguments, daemon=True)
            self._process.start()
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.join()

    @property
    def trips(self):
        """How many times a client has begun to send after it was last answered."""
        return self._trips.value


def _serve(listener, port, delay, trips):
    while True:
        client, _ = listener.accept()
        _Link(client, socket.create_connection(("127.0.0.1", port)), delay, trips)


class _Link:
    def __init__(self, client, server, delay, trips):
        self._delay, self._trips, self._was_answered = delay, trips, True
        for source, sink, note in (client, server, self._asked), (server, client, self._answered):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=_pump, args=(source, sink, note), daemon=True).start()

    def _asked(self):
        if self._was_answered:
            self._was_answered = False
            with self._trips.get_lock():
                self._trips.value += 1
            time.sleep(self._delay)

    def _answered(self):
        self._was_answered = True


def _pump(source, sink, note):
    with suppress(OSError):  # either side may go at any time
        while data := source.recv(2**20):
            note()
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
