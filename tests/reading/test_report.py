import json
import os
import re
import shutil
import subprocess
from collections import Counter

import pytest
import yaml
from msgspec.structs import replace

from webtext import Corpus
from webtext.manifests.report import render_report
from webtext.manifests.schema import Damage
from webtext.manifests.survey import Sample, Survey
from webtext.pipeline.stages import report

from corpora import build, rows_of, text_source
from support import prose, write_jsonl

MARKUP = '</blockquote></td>--><img src="x" onerror="document.title=1"><script>document.title=2</script>'
SCRIPT_URL = 'javascript:document.title=3//"><a href="javascript:1">'
BAD_FILE = "<b onmouseover=1>&amp;.jsonl"


class Browser:
    """Headless Chromium, driven over the pipes of its DevTools protocol."""

    def __init__(self, profile):
        flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
        flags += " --disable-component-update --disable-sync --remote-debugging-pipe"
        flags += " --no-sandbox" if os.geteuid() == 0 else ""
        command = ["sh", "-c", f'exec chromium {flags} --user-data-dir="$0" 3<&0 4>&1 >/dev/null 2>&1', profile]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.events, self._session = [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        self.process.stdin.write(json.dumps({"id": 1, "method": method, "params": params} | self._session).encode())
        self.process.stdin.write(b"\0")
        self.process.stdin.flush()
        while "id" not in (message := self._receive()):
            pass
        return message["result"]

    def open(self, path):
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not any(event.get("method") == "Page.loadEventFired" for event in self.events):
            self._receive()

    def value(self, expression):
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True)["result"]["value"]

    def close(self):
        self._session = {}
        self.call("Browser.close")
        self.process.communicate()

    def _receive(self):
        content = bytearray()
        while (byte := self.process.stdout.read(1)) != b"\0":
            assert byte, "Chromium has ended"
            content += byte
        self.events.append(json.loads(content))
        return self.events[-1]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    opened = Browser(tmp_path_factory.mktemp("profile"))
    yield opened
    opened.close()


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    rows = [{"url": f"https://<i>{n % 2}.example/{n}", "text": f"{MARKUP} {prose(n)}"} for n in range(25)]
    rows += [{"url": SCRIPT_URL, "text": text} for text in (MARKUP, rows[0]["text"], rows[0]["text"])]
    with write_jsonl(folder / BAD_FILE, rows).open("a") as file:
        file.write('{"text": <script>\n')
    source = {"kind": "documents", "paths": [BAD_FILE], "filters": ["gopher", "language"]}
    build(folder, sources={"pages": source})
    return folder / "corpus" / "report.html"


def test_the_page_is_offline_and_strangers_text_stays_text(browser, hostile):
    browser.open(hostile)
    browser.value("document.querySelectorAll('details').forEach(each => each.open = true) ?? 0")
    text = browser.value("document.body.innerText")
    assert all(each in text for each in (MARKUP, SCRIPT_URL, BAD_FILE, "<i>0.example"))
    assert browser.value("document.title") == "Corpus report"
    assert browser.value("document.querySelectorAll('script, img, i, [onerror], [onmouseover]').length") == 0
    assert browser.value("[...document.links].every(link => document.querySelector(link.getAttribute('href')))")
    methods = Counter(event.get("method") for event in browser.events)
    assert not methods.keys() & {"Log.entryAdded", "Runtime.exceptionThrown", "Runtime.consoleAPICalled"}
    requests = [each["params"]["request"]["url"] for each in browser.events if "request" in each.get("params", ())]
    assert requests == [hostile.as_uri()]


def test_the_policy_would_stop_a_script_that_got_in(browser, hostile, tmp_path):
    (tmp_path / "page.html").write_text(
        hostile.read_text().replace("<main>", "<script>document.title=2</script><main>")
    )
    browser.open(tmp_path / "page.html")
    assert browser.value("document.title") == "Corpus report"
    assert any(event.get("method") == "Log.entryAdded" for event in browser.events)


def test_the_page_follows_the_colour_scheme_and_fits_a_phone(browser, hostile):
    browser.open(hostile)
    browser.call("Emulation.setDeviceMetricsOverride", width=380, height=700, deviceScaleFactor=1, mobile=False)
    assert browser.value("document.documentElement.scrollWidth") <= 380
    for scheme in ("light", "dark"):
        browser.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        red = int(re.search(r"\d+", browser.value("getComputedStyle(document.body).backgroundColor"))[0])
        assert (red > 128) == (scheme == "light")


def test_the_survey_is_exact_however_it_is_divided(tmp_path, monkeypatch):
    def source(name, seeds):
        rows = [
            {"url": f"https://www.h{seed % 23}.example/{name}", "text": prose(seed, 3 + seed % 40)} for seed in seeds
        ]
        return text_source(tmp_path, name, rows)

    sources = {name: source(name, range(0, 120, step)) for name, step in zip("abcd", (1, 2, 3, 5), strict=True)}
    surveys = []
    monkeypatch.setattr(report, "render_report", lambda _, survey: surveys.append(survey) or "")
    build(tmp_path, sources=sources)
    monkeypatch.setattr(report, "_FILES_PER_TASK", 1)
    monkeypatch.setattr(report, "buckets_for", lambda size: 3)
    build(tmp_path, sources=sources)
    whole, divided = surveys
    assert whole == divided
    kept, tokens = rows_of(tmp_path / "corpus"), Counter()
    for row in kept:
        tokens[row["url"].split("/")[2][4:]] += row["tokens"]
    assert [(each.key, each.tokens) for each in whole.domains] == sorted(tokens.items(), key=lambda x: (-x[1], x[0]))[
        :15
    ]
    assert [each.documents for each in whole.clusters] == [3] * 4 + [2] * 11
    assert whole.lengths == Counter(row["tokens"].bit_length() - 1 for row in kept)
    assert len(whole.samples["exact_duplicate"]) == 3


def test_pages_do_not_depend_on_the_folder_or_the_clock(made, tmp_path):
    shutil.copytree(made().parent, tmp_path / "again", ignore=shutil.ignore_patterns("corpus"))
    build(tmp_path / "again", **Corpus(made()).manifest.recipe)
    for page in ("report.html", "README.md"):
        assert (tmp_path / "again" / "corpus" / page).read_bytes() == (made() / page).read_bytes()


def test_the_page_stays_small_whatever_the_corpus(made):
    manifest, reasons = Corpus(made()).manifest, {f"reason_{n}": 10**9 for n in range(300)}
    account = replace(manifest.sources["often"], read=10**12, dropped=reasons)
    huge = replace(
        manifest,
        sources={f"source{n}": account for n in range(1000)},
        damaged=[Damage("f" * 5000, 0, "p" * 5000)] * 10_000,
        warnings=["w" * 5000] * 1000,
    )
    samples = {reason: [Sample(0, "0" * 32, "often", "u" * 300, "d" * 300, "e" * 300)] * 3 for reason in reasons}
    survey = Survey(dict.fromkeys(range(30), 1), {f"l{n}": 1 for n in range(200)}, {3: 1}, {0: 5}, samples)
    assert len(render_report(huge, survey)) < 400_000


def test_the_card_points_at_the_documents_alone(made):
    _, header, body = (made() / "README.md").read_text().split("---\n", 2)
    (config,) = yaml.safe_load(header)["configs"]
    assert config["data_files"] == [{"split": "train", "path": "documents/*.parquet"}]
    assert "| often | 30 |" in body
