"""One browser and one server for all tests of the studio. Each test gets a project of its own."""

import asyncio
import shutil
import threading
from pathlib import Path

import pytest
import torch
from aiohttp import web
from playwright.sync_api import sync_playwright

import impasto
from impasto.studio.server import Studio
from impasto.studio.versions import Versions
from impasto.studio.workspace import Options
from impasto_evaluation.settings import EvaluateSettings
from impasto_training.train import train
from makers import TINY_LOGO, tiny_settings
from studio_page import settle

MODEL = Path("models/main")
CHEAP_EVALUATION = EvaluateSettings(features={"size": 28}, copies={"samples": 1})
CHROMIUM_NAMES = ("chromium", "chromium-browser", "google-chrome")


class Server:
    """The studio's application, served on loopback from a thread of this process."""

    def __init__(self):
        self._studio = Studio(versions=None, host="127.0.0.1")
        self._runner = web.AppRunner(self._studio.app, handler_cancellation=True, shutdown_timeout=0.1)
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._run(self._runner.setup())
        self._run(web.TCPSite(self._runner, "127.0.0.1", 0).start())
        self.port = self._runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self.port}/"

    def restart(self, model=MODEL, dataset=None):
        """Forget everything that is in memory and serve `model`, as a new `impasto studio` would."""
        self._studio.versions = Versions(Path(model), Options(CHEAP_EVALUATION, dataset, "cpu"))

    def stop(self):
        self._run(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _run(self, coroutine):
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()


@pytest.fixture(scope="package")
def running_server():
    server = Server()
    yield server
    server.stop()


@pytest.fixture
def server(running_server, model_folder, gallery):
    """The server, on a copy of the shared model at models/main."""
    shutil.copytree(model_folder, MODEL)
    running_server.restart(dataset=gallery.path)
    return running_server


@pytest.fixture(scope="package")
def logo_model(gallery, tmp_path_factory):
    """A model of another architecture than the shared one, and with fewer fields."""
    folder = tmp_path_factory.mktemp("logo")
    settings = tiny_settings(
        recipe="iwgan-lc", logo=TINY_LOGO, conditions=["style", "genre"], kimg=0.08, learning_rate=0.005
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        train(settings, gallery.path, Path("model"), Path("reports"), False, torch.device("cpu"))
    return impasto.load(folder / "model", "cpu")


@pytest.fixture(scope="package")
def browser():
    path = next(filter(None, map(shutil.which, CHROMIUM_NAMES)), None)
    if path is None:
        pytest.skip("it needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@pytest.fixture(scope="package")
def tab(browser):
    """One tab for all tests, because starting a renderer costs more than most of them."""
    tab = browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()
    tab.set_default_timeout(60_000)
    return tab


@pytest.fixture
def page(tab, server):
    """The studio in the browser. A test fails if the page loads from elsewhere or has a fault in its own code."""
    problems = []

    def check_request(request):
        if not request.url.startswith((server.url, "data:", "blob:")):
            problems.append(request.url)

    def check_console(message):
        if "Content Security" in message.text:
            problems.append(message.text)

    def check_error(error):
        # The page throws plain Errors on purpose, to show their messages.
        if error.name != "Error":
            problems.append(error.stack)

    listeners = {"request": check_request, "console": check_console, "pageerror": check_error}
    for event, listener in listeners.items():
        tab.on(event, listener)
    tab.set_viewport_size({"width": 1100, "height": 720})
    # The page's storage goes by the model's path, which is new for each test.
    tab.goto(server.url)
    settle(tab)
    yield tab

    tab.unroute_all(behavior="ignoreErrors")
    tab.goto(f"{server.url}icon.svg")
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not problems
