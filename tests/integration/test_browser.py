"""The page in Chromium, against a real broker and worker."""

import shutil
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.scoring.test_fleet import model_bytes
from tests.support.commands import driftline, until
from tests.support.telemetry import START, fleet, write_lines
from tests.web.support import TOKEN, serving

MARKUP = '<img src=x onerror="document.title=1"></script>/?#%'

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    assert executable, "these tests need Chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def page(browser):
    """Fails the test if a script fails, or the page breaks its own content policy."""
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error.stack))
    page.on("console", lambda m: m.type == "error" and "Failed to load" not in m.text and errors.append(m.text))
    yield page
    page.close()
    assert not errors


def start(deployment, rows):
    deployment.create()
    deployment.start_worker("--key", "host")
    deployment.send(rows)
    deployment.assignments(len(rows))


def press(page, *buttons):
    for name in buttons:
        page.get_by_role("button", name=name).click()


def test_a_paged_engineer_logs_in_sees_why_and_stops_an_expected_behaviour_alerting(deployment, page):
    rows = fleet(hosts=2, steps=900)  # both hosts jump at step 300, and again at 800
    start(deployment, rows[: 2 * 308])
    incident = next(event for event in deployment.events(2) if event["stream"] == "web-0")

    with serving(deployment, DRIFTLINE_TOKEN=TOKEN) as site:
        page.goto(f"{site.address}#/incident/{incident['incident']}")
        page.get_by_label("Token").fill("a-wrong-token")
        press(page, "Log in")
        expect(page.get_by_role("alert")).to_have_text("That token is wrong.")
        page.get_by_label("Token").fill(TOKEN)
        press(page, "Log in")

        expect(page.locator("h1")).to_contain_text(incident["summary"])
        chart = page.get_by_role("img", name="m0 over time")
        expect(chart.locator(".band")).to_be_visible()
        expect(chart.locator(".off").first).to_be_visible()
        expect(page.get_by_role("img", name="The score over time")).to_be_visible()
        expect(page.locator(".together")).to_contain_text("web-1")
        expect(page.locator(".pill")).to_have_text("Open")
        press(page, "It’s expected", "Mark as expected")
        expect(page.locator(".pill")).to_have_text("Marked as expected")

        page.locator(".together a").click()
        expect(page.locator("h1")).to_contain_text("web-1")
        press(page, "It’s real")
        page.get_by_label("Name for when it recurs").fill("runaway job")
        press(page, "Mark as real")
        expect(page.get_by_role("status")).to_have_text("Marked as real.")

        page.get_by_role("link", name="Incidents").click()
        deployment.send(rows[2 * 308 :])
        expect(page.locator(".row").first).to_contain_text("runaway job")

    later = [each for each in deployment.assignments(len(rows)) if each["time"] >= START + 790 * 60]
    assert {each["stream"] for each in later if each["incident"]} == {"web-1"}


def test_streams_are_searched_opened_and_muted_and_their_names_stay_text(deployment, page):
    rows = fleet(hosts=2, steps=900, prefix=MARKUP, start=time.time() - 500 * 60)
    rows = [{MARKUP if name == "m0" else name: value for name, value in row.items()} for row in rows]
    start(deployment, rows[:1000])

    with serving(deployment) as site:
        page.goto(site.address)
        expect(page.locator(".row")).to_have_count(2)
        page.get_by_label("Search").fill("%-1")
        expect(page.locator(".row .stream")).to_have_text([f"{MARKUP}-1"])
        page.reload()
        expect(page.locator(".row")).to_have_count(1)
        page.locator(".row").click()
        expect(page.locator("h2").first).to_contain_text(MARKUP)
        page.locator("h1 a").click()
        expect(page.locator("h1")).to_have_text(f"{MARKUP}-1")
        expect(page.locator(".ellipse").first).to_be_visible()
        assert page.locator(".record").count() >= 20 and not page.locator("img").count()
        press(page, "Mute")
        page.get_by_label("For how long").select_option(label="for 1 day")
        press(page, "Start mute")
        expect(page.get_by_role("status")).to_contain_text("Muted this stream until")

    deployment.send(rows[1000:])
    assert {each["stream"] for each in deployment.assignments(len(rows))[1000:] if each["incident"]} == {f"{MARKUP}-0"}


def test_a_node_of_the_fleet_is_opened_and_named(deployment, page, tmp_path):
    (tmp_path / "model").write_bytes(model_bytes())
    start(deployment, fleet(steps=5))
    with serving(deployment) as site:
        page.goto(f"{site.address}#/fleet")
        expect(page.locator(".empty")).to_contain_text("driftline rebuild")
        deployment.run("models", "publish", tmp_path / "model", "--family", deployment.input)
        page.locator(".row", has_text="swapping").first.click()
        expect(page.locator(".traits").first).to_contain_text("m1")
        press(page, "Name this mode")
        page.get_by_label("Name").fill("thrashing")
        press(page, "Save name")
        expect(page.locator("h1")).to_contain_text("thrashing")
    assert "thrashing" in deployment.run("models", "show").stdout


def test_a_page_on_another_site_can_read_nothing_change_nothing_and_frame_nothing(deployment, browser, tmp_path):
    start(deployment, fleet(steps=5))
    (tmp_path / "index.html").write_text("<body>")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with (
        serving(deployment) as site,
        ThreadingHTTPServer(("127.0.0.1", 0), handler) as other,
        browser.new_page() as page,
    ):
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        outcomes = page.evaluate(
            """async (site) => {
                const post = { method: "POST", body: JSON.stringify({ tags: { host: "forged" }, seconds: 60 }) };
                await fetch(`${site}api/mute`, { ...post, mode: "no-cors" }).catch(() => {});
                const frame = Object.assign(document.createElement("iframe"), { src: site });
                await new Promise((loaded) => document.body.appendChild(frame).addEventListener("load", loaded));
                const change = fetch(`${site}api/mute`, { ...post, headers: { "Content-Type": "application/json" } });
                return (await Promise.allSettled([change, fetch(`${site}api/incidents`)])).map((each) => each.status);
            }""",
            site.address,
        )
        assert outcomes == ["rejected", "rejected"]
        assert not page.frames[1].locator("nav").count()
        other.shutdown()
        site.api("mute", {"tags": {"host": "genuine"}, "seconds": 60})

    def written():
        return b"".join(message.value() for message in deployment.messages("features"))

    until(lambda: b"genuine" in written())
    assert b"forged" not in written()


@pytest.mark.parametrize(("width", "has_clock"), [(3, True), (1, False)])
def test_a_report_shows_the_same_views_with_no_server(page, tmp_path, width, has_clock):
    rows = fleet(hosts=2, prefix=MARKUP, width=width)
    rows = [{name: value for name, value in row.items() if has_clock or name != "time"} for row in rows]
    report, model, requests = tmp_path / "out.html", tmp_path / "model", []
    model.write_bytes(model_bytes())
    driftline("detect", write_lines(tmp_path / "f.jsonl", rows), "--key", "host", "--model", model, "--report", report)
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 360, "height": 700})

    page.goto(report.as_uri())
    page.get_by_label("Search").fill("%-1")
    page.get_by_label("Kind").select_option("outlier")
    page.locator(".row").click()
    expect(page.get_by_role("img", name="m0 over time").locator(".off").first).to_be_visible()
    expect(page.locator("dl")).to_contain_text("1 Jan 2026" if has_clock else "row 60")
    assert not page.get_by_role("button").count()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.locator("h1 a").click()
    expect(page.locator("h1")).to_have_text(f"{MARKUP}-1")
    expect(page.locator(".ellipse").first).to_be_visible()
    page.get_by_role("link", name="Fleet").click()
    expect(page.locator(".rows")).to_contain_text("swapping")
    assert requests == [report.as_uri()]
