"""PostgreSQL, S3 and workers, each a process of its own on loopback."""

import glob
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import urllib.request
import zlib
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import psycopg

from webkeep import Archive, Crawl, Settings
from webkeep.archive.shared import create_shared
from webkeep.model.address import Address

from support.archives import COMPRESSED_ROWS, WEBKEEP
from support.ports import free_port
from support.settings import QUICK
from support.waiting import until

PASSWORD = "db-Secret-9f2c"
S3_SECRET = "s3-Secret-41aa"


def postgres_programs():
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)  # noqa: PTH207
    return Path(found).parent if found else None


class Postgres:
    """Like most real servers, it sorts text by language rules and not by bytes."""

    def __init__(self, **settings):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="webkeep-postgres-"))
        self.log = self.folder / "log"
        self._user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        (self.folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self.folder, self._user)
        access = ("-U", "webkeep", "--pwfile=password", "--auth=scram-sha-256")
        locale = ("-E", "UTF8", "--locale=C.UTF-8", "--locale-provider=icu", "--icu-locale=en-US")
        self._run("initdb", "--no-sync", *access, *locale)
        chosen = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "jit": "off",
            **settings,
        }
        with (self.folder / "data/postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in chosen.items())
        self.start()

    def address(self, database):
        return f"postgresql://webkeep:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"archive_{uuid4().hex[:8]}"
        with psycopg.connect(self.address("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.address(name)

    def start(self):
        self._run("pg_ctl", "start", "--wait", "-l", "log")

    def halt(self):
        """As in a crash. Its data stays, for `start`."""
        self._run("pg_ctl", "stop", "--wait", "-m", "immediate")

    def stop(self):
        with suppress(subprocess.CalledProcessError):
            self.halt()
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        command = [postgres_programs() / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self._user, check=True, stdout=subprocess.DEVNULL)


class S3:
    def __init__(self):
        self.port = free_port()
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": "webkeep",
            "AWS_SECRET_ACCESS_KEY": S3_SECRET,
        }
        command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(self.port)]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        until(self._make_bucket)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def _make_bucket(self):
        with suppress(OSError):
            request = urllib.request.Request(f"http://127.0.0.1:{self.port}/archives", method="PUT")
            return urllib.request.urlopen(request).status == 200


class WorkerProcess:
    def __init__(self, address, log, *options):
        self.log = log
        command = [*WEBKEEP, "worker", "-a", address, "--name", log.stem, *options]
        with log.open("a") as file:
            self.process = subprocess.Popen(command, stderr=file, start_new_session=True)

    @property
    def messages(self):
        return [json.loads(line)["message"] for line in self.log.read_text().split("\n")[:-1]]

    def has_joined(self, times=1):
        assert self.process.poll() is None, self.log.read_text()
        return sum(message.startswith("Joined") for message in self.messages) >= times

    def signal(self, number):
        self.process.send_signal(number)

    def stop(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class Cluster:
    def __init__(self, address, folder):
        self.address = address
        self.folder = folder
        self.store = folder / "store"
        self.workers = []
        self.notices = []

    def init(self, in_s3=False):
        create_shared(Address.of(self.address), f"s3://archives/{uuid4().hex}" if in_s3 else str(self.store))
        return self

    def start(self, count=1, *options, browser="never"):
        """Their lease is short, so that tests need not wait long for a take-over."""
        names = [f"worker-{len(self.workers) + number}.log" for number in range(count)]
        options = ("--lease", "8s", "--browser", browser, *options)
        started = [WorkerProcess(self.address, self.folder / name, *options) for name in names]
        self.workers += started
        until(lambda: all(worker.has_joined() for worker in started))
        return started

    def job(self, *seeds, **options):
        chosen = Settings(**QUICK | {"check": False} | options)
        return Crawl(seeds, self.address, chosen, on_notice=self.notices.append)

    def crawl(self, *seeds, **options):
        return self.job(*seeds, **options).run()

    def query(self, sql, *values):
        with psycopg.connect(self.address, autocommit=True) as connection:
            cursor = connection.execute(sql, values or None)
            return cursor.fetchall() if cursor.description else []

    def compressed_rows(self):
        return b"".join(zlib.decompress(lines) for (lines,) in self.query(COMPRESSED_ROWS))

    def is_idle(self):
        return not self.query("SELECT 1 FROM runs WHERE stage != 'ended'")

    def stop(self):
        for worker in self.workers:
            worker.stop()
            print(worker.log.read_text())  # For a test that fails.
        assert not any("traceback" in worker.log.read_text().lower() for worker in self.workers)


def captured(address):
    """Each distinct request, with its status."""
    with Archive(address) as archive:
        return {(each.url, each.status, each.device) for each in archive.captures()}
