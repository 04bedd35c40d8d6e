import textwrap

import pytest
import pytest_lsp
from pytest_lsp import ClientServerConfig, LanguageClient

from tests.lsp.editing import SERVER, Buffer, initialize, make_client
from tests.lsp.stepping import Stepped

CONFIG = ClientServerConfig(server_command=SERVER, client_factory=make_client)
BROKEN_FUNCTION = """\
func.func @typo(%a: f32) {
  %b = arith.addf %a, : f32
  return
}
"""


@pytest_lsp.fixture(
    config=CONFIG, scope="session", loop_scope="session", params=["utf-8", "utf-16"]
)
async def client(request, lsp_client: LanguageClient):
    await initialize(lsp_client, request.param)
    yield
    await lsp_client.shutdown_session()


@pytest_lsp.fixture(config=CONFIG, scope="session", loop_scope="session")
async def rich_client(lsp_client: LanguageClient):
    """One that shows results itself, in a workspace that is not trusted."""
    options = {"clientShowsResults": True, "allowRun": False, "pipeline": "tile{sizes=4},peel"}
    await initialize(lsp_client, "utf-32", options)
    yield
    await lsp_client.shutdown_session()


@pytest.fixture
def open_text(client):
    yield lambda text, uri=None: Buffer(client, text, uri)
    for buffer in list(client.buffers.values()):
        buffer.close()
    assert client.log_messages == []


@pytest.fixture(params=["whole", "broken"])
def is_broken(request):
    return request.param == "broken"


@pytest.fixture
def open_either(open_text, is_broken):
    """Opens text as it is, and with a syntax error: at `// typo`, or else in another function."""

    def open_(text):
        text = textwrap.dedent(text)
        if is_broken and "// typo" in text:
            text = text.replace("// typo", "%oops = arith.addf , : (")
        elif is_broken:
            text += BROKEN_FUNCTION
        buffer = open_text(text)
        buffer.errors = ["syntax-error"] * is_broken
        return buffer

    return open_


@pytest.fixture
def start():
    """Starts a server in this process, and opens a text in it."""
    started = []

    def start_(text=None, **hello):
        started.append(Stepped(text, **hello))
        return started[-1]

    yield start_
    for stepped in started:
        stepped.close()
        stepped.server.scratch.remove()
