import ssl

import pytest
import trustme
from hypothesis import settings

from webkeep import Archive, Crawl, Settings
from webkeep.frontier.entry import State
from webkeep.frontier.history import History

from support.proxy import Proxy
from support.site import Site

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("quick")


@pytest.fixture
def servers():
    started = []
    yield lambda server: started.append(server) or server
    for server in started:
        server.stop()


@pytest.fixture
def serve(servers):
    return lambda routes, **options: servers(Site(routes, **options))


@pytest.fixture
def proxy_to(servers):
    return lambda sites: servers(Proxy(sites))


@pytest.fixture
def archive(tmp_path):
    return tmp_path / "archive"


@pytest.fixture
def notices():
    return []


@pytest.fixture
def crawl(archive, notices):
    def run(*seeds, fresh=False, **options):
        chosen = Settings(**{"max_rate": 0, "retry_wait": 0.01, "browser": "never", **options})
        return Crawl(seeds, archive, chosen, fresh=fresh, on_notice=notices.append).run()

    return run


@pytest.fixture
def problems(archive):
    """The latest crawl's URLs that are not done, each with its state and reason."""

    def read():
        with Archive(archive) as opened:
            history = History(opened.catalog)
            listed = history.problems(history.crawls()[-1], [state for state in State if state != "done"])
            return {problem.url: (problem.state, problem.reason) for problem in listed}

    return read


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture
def ca_file(authority, tmp_path):
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return tmp_path / "ca.pem"


@pytest.fixture(scope="session")
def tls(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", "site.test", "www.site.test").configure_cert(context)
    return context
