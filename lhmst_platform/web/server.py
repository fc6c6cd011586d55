"""Running the application on 127.0.0.1."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from lhmst_platform.errors import InputError
from lhmst_platform.project import Project
from lhmst_platform.web.application import make_application
from lhmst_platform.web.publisher import Publisher
from lhmst_platform.web.searcher import Searcher

DEFAULT_PORT = 3001
_HOST = "127.0.0.1"


@contextmanager
def serving(project: Project, port: int = DEFAULT_PORT) -> Iterator[str]:
    """Serve the project from threads of this process, and give the address. Port 0 takes any free one."""
    project.status()  # refuses a folder that is no project
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        raise InputError(f"Port {port} cannot be used: {error.strerror}. Choose another one.") from None
    with listener, Publisher(project) as publisher, Searcher(project) as searcher:
        # A correction may have been saved by a server that was stopped while a sync held the project.
        if project.results.exists() and not all(listed.published for listed in project.corrections()):
            publisher.publish({})
        application = make_application(project, publisher, searcher)
        config = uvicorn.Config(
            application, log_config=None, access_log=False, lifespan="off", ws="none", timeout_graceful_shutdown=2
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), name="lhmst-server")
        address = f"http://{_HOST}:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()
