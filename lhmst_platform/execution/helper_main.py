"""The program that a helper runs: it makes the calls that arrive on the socket that is its standard input."""

import gc
import pickle
import select
import socket

_IDLE_SECONDS = 60  # then it ends, so that a long-lived program gets the memory back


def main() -> None:
    gc.set_threshold(100_000)  # which shortens the libraries' imports
    with socket.socket(fileno=0) as parent, parent.makefile("rwb") as channel:
        reply: object = "ready"
        while True:
            pickle.dump(reply, channel, pickle.HIGHEST_PROTOCOL)
            channel.flush()
            if not select.select([parent], [], [], _IDLE_SECONDS)[0] or not channel.peek(1):
                return
            reply = _reply_to(pickle.load(channel))


def _reply_to(call: bytes) -> tuple[object, Exception | None]:
    try:
        return pickle.loads(call)(), None
    except Exception as error:
        import traceback

        error.add_note(f"In a helper process:\n{traceback.format_exc()}")  # pickling drops the traceback
        return None, error


if __name__ == "__main__":
    main()
