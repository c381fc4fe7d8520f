"""Runs unchanged programs with the provider: s_server, nginx, curl and Python's ssl.

Usage: programs.py PREFIX CONFIG BAD_CONFIG

The programs are those under PREFIX. Each must work under CONFIG. Under BAD_CONFIG, whose profile
lrng refuses, each must fail, which shows that it has no other source of random bytes. The servers
listen on Unix sockets in a temporary directory.
"""

import contextlib
import os
import pwd
import shutil
import socket
import socketserver
import ssl
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CLIENTS = 4
CONNECTIONS = 40
PATIENCE = 120
SOCKET = "socket"
CAUSE = 'profile is "wrong"'

NGINX = """
daemon off;
user {user};
worker_processes 2;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen unix:socket ssl;
        ssl_certificate cert.pem;
        ssl_certificate_key key.pem;
        ssl_protocols TLSv1.3;
        return 200 hello;
    }}
}}
"""


def serve(mixin: str) -> None:
    """Is a server of Python's, with a process or a thread for each client."""
    ssl.RAND_bytes(32)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with context.wrap_socket(self.request, server_side=True) as stream:
                stream.recv(4096)
                stream.sendall(b"HTTP/1.0 200 OK\r\n\r\n")

    server = type("Server", (getattr(socketserver, mixin), socketserver.UnixStreamServer), {})
    server(SOCKET, Handler).serve_forever()


def fetch() -> bytes:
    """Gets a page, and returns the ServerHello's random."""
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    context = ssl.create_default_context(cafile="cert.pem")
    stream = context.wrap_bio(incoming, outgoing, server_hostname="localhost")
    received = bytearray()
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(PATIENCE)
        connection.connect(SOCKET)

        def finish(step: Callable[[], bytes | None]) -> bytes:
            while True:
                try:
                    return step() or b""
                except ssl.SSLWantReadError:
                    # Even an empty send fails once the server has answered and closed.
                    if outgoing.pending:
                        connection.sendall(outgoing.read())
                    data = connection.recv(1 << 16)
                    assert data, "the server hung up"
                    received.extend(data)
                    incoming.write(data)

        finish(stream.do_handshake)
        stream.write(b"GET / HTTP/1.0\r\n\r\n")
        page = finish(stream.read)
    assert b" 200 " in page[:20], page
    return server_random(bytes(received))


def server_random(records: bytes) -> bytes:
    """The random of the last ServerHello. One that asks for another key share may come first."""
    randoms = []
    while records:
        if records[0] == 22 and records[5] == 2:
            randoms.append(records[11:43])
        records = records[5 + int.from_bytes(records[3:5], "big") :]
    return randoms[-1]


def under(config: str) -> dict[str, str]:
    return {**os.environ, "OPENSSL_CONF": config}


def uses_provider(pid: int) -> bool:
    return "/lrng.so" in Path(f"/proc/{pid}/maps").read_text()


def is_listening() -> bool:
    with socket.socket(socket.AF_UNIX) as connection:
        return connection.connect_ex(SOCKET) == 0


@contextlib.contextmanager
def running(command: list[str], config: str) -> Iterator[subprocess.Popen[bytes]]:
    """Starts a server, and waits until it listens or has ended."""
    Path(SOCKET).unlink(missing_ok=True)
    with open("log", "wb") as log:
        server = subprocess.Popen(command, env=under(config), stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + PATIENCE
        while server.poll() is None and not is_listening():
            assert time.monotonic() < deadline, "the server does not listen"
            time.sleep(0.02)
        yield server
    finally:
        server.terminate()
        server.wait()


def check_server(name: str, command: list[str], config: str, bad_config: str) -> None:
    with running(command, config) as server, ThreadPoolExecutor(CLIENTS) as clients:
        assert server.poll() is None, Path("log").read_text()
        randoms = set(clients.map(lambda _: fetch(), range(CONNECTIONS)))
        assert uses_provider(server.pid)
    assert len(randoms) == CONNECTIONS

    # A server that draws nothing until a client comes fails only then.
    with running(command, bad_config):
        try:
            fetch()
        except (AssertionError, OSError):
            pass
        else:
            raise AssertionError(f"{name} served without lrng")
    print(f"  {name}: {CONNECTIONS} handshakes with different randoms, and none without lrng")


def check_curl(curl: str, server: list[str], config: str, bad_config: str) -> None:
    command = [curl, "--disable", "--silent", "--show-error", "--fail", "--noproxy", "*"]
    command += ["--unix-socket", SOCKET, "--cacert", "cert.pem", "https://localhost/"]
    with running(server, config):
        good = subprocess.run(command, env=under(config), capture_output=True, check=False)
        assert good.returncode == 0 and b"s_server" in good.stdout, good.stderr
        bad = subprocess.run(command, env=under(bad_config), capture_output=True, check=False)
        assert bad.returncode > 0, bad
    print("  curl: fetches a page, and none without lrng")


def main(prefix: str, config: str, bad_config: str) -> None:
    def find(name: str) -> str | None:
        path = shutil.which(name, path=f"{prefix}/bin:{prefix}/sbin")
        if path is None:
            print(f"  skipped: {name}, which {prefix} does not have")
        return path

    openssl = f"{prefix}/bin/openssl"
    request = [openssl, "req", "-x509", "-newkey", "ec", "-pkeyopt", "group:P-256", "-noenc"]
    request += ["-subj", "/CN=localhost", "-keyout", "key.pem", "-out", "cert.pem"]
    bad = subprocess.run(request, env=under(bad_config), capture_output=True, text=True, check=False)
    assert bad.returncode > 0 and CAUSE in bad.stderr, bad
    subprocess.run(request, env=under(config), capture_output=True, check=True)
    print("  req: makes a certificate, and without lrng gives the cause")

    s_server = [openssl, "s_server", "-unix", SOCKET, "-www", "-cert", "cert.pem", "-key", "key.pem"]
    check_server("s_server", s_server, config, bad_config)
    if curl := find("curl"):
        check_curl(curl, s_server, config, bad_config)
    if python := find("python3"):
        for name, mixin in [("forking", "ForkingMixIn"), ("with threads", "ThreadingMixIn")]:
            check_server(f"Python, {name}", [python, __file__, mixin], config, bad_config)
    if nginx := find("nginx"):
        Path("nginx.conf").write_text(NGINX.format(user=pwd.getpwuid(os.getuid()).pw_name))
        command = [nginx, "-p", os.getcwd(), "-e", "stderr", "-c", "nginx.conf"]
        check_server("nginx, with 2 workers", command, config, bad_config)


if __name__ == "__main__":
    if len(sys.argv) == 2:
        serve(sys.argv[1])
    else:
        with tempfile.TemporaryDirectory() as directory:
            os.chdir(directory)
            main(*sys.argv[1:])
