import os
import shutil
from dataclasses import replace

import numpy as np
import pytest

import timesep
from timesep import Events, report, simulate

MARKUP = "</script><img src=x onerror=alert(1)><b>{{js}}%{x}</b>"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("LD_PRELOAD", raising=False)  # The sanitizers are for our own code.
        with sync_playwright() as playwright:
            yield playwright.chromium.launch(executable_path=chromium, env=dict(os.environ))


@pytest.fixture
def open_report(browser, tmp_path):
    """Opens a report offline, far from UTC. It must raise no error and fetch nothing."""
    page = browser.new_page(offline=True, timezone_id="Pacific/Auckland", viewport={"width": 1280, "height": 1400})
    page.set_default_timeout(120_000)
    faults = []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith("http") and faults.append(request.url))

    def open_report(*arguments, **options):
        report.write_html(tmp_path / "report.html", *arguments, **options)
        page.goto((tmp_path / "report.html").as_uri())
        page.wait_for_selector("body[data-ready]")
        return page

    yield open_report
    page.close()
    assert faults == []


def test_the_report_shows_the_result_with_hover_and_zoom_and_keeps_text_as_text(open_report):
    mixture = simulate.with_features(simulate.whales(2, 100, seed=3), seed=3)
    features = mixture.features | {MARKUP: mixture.times}
    result = timesep.separate(mixture.times, features=mixture.features)
    result = replace(result, features=features, confidence=np.where(abs(mixture.times - 50) < 5, 0.3, 1))
    page = open_report(result, Events(mixture.times, features, np.datetime64("2021-06-10T03:00")), title=MARKUP)

    assert (page.inner_text("h1"), page.inner_text("#title")) == ("2 sources", MARKUP)
    assert page.locator("img, b").count() == 0
    assert page.text_content(".y5title") == MARKUP
    assert page.locator(".xy3 .point").count() == len(mixture.times)
    assert page.locator(".hm image").count() == 1
    assert page.locator("#trains tbody tr").count() == len(result.trains)
    assert timesep.__version__ in page.text_content("#about")

    point = page.locator(".xy3 .point").last.bounding_box()
    page.mouse.move(point["x"] + 2, point["y"] + 2)
    hover = page.wait_for_selector(".hovertext").text_content()
    assert all(word in hover for word in ("03:01:", "source 1", "confidence 100%", "bearing_deg")), hover

    plot = page.locator(".xy3 .nsewdrag").bounding_box()
    page.mouse.move(plot["x"] + plot["width"] / 4, point["y"])
    page.mouse.down()
    page.mouse.move(plot["x"] + plot["width"] / 2, point["y"], steps=2)
    page.mouse.up()
    page.wait_for_function(f"() => document.querySelectorAll('.xy3 .point').length < {len(mixture.times)}")
    assert abs(page.locator(".xy3 .point").count() - ((mixture.times > 24) & (mixture.times < 50)).sum()) <= 3

    page.click("#doubts tbody tr")
    assert [end[11:18] for end in page.evaluate("chart.layout.xaxis.range")] == ["03:00:4", "03:00:5"]


def test_many_events_are_thinned_without_losing_a_source_and_come_back_on_zoom(open_report):
    times = np.sort(np.r_[np.arange(20_000.0), np.arange(20_000) + 0.3])
    result = timesep.separate(times, sources=[timesep.Source(1.0, 0.01)] * 2)
    page = open_report(result)
    assert "4,000 of 40,000" in page.inner_text("#shown")
    assert min(page.evaluate("chart.data.filter(t => t.name?.startsWith('source')).map(t => t.x.length)")) > 1500
    page.evaluate("Plotly.relayout(chart, {'xaxis.range': [99.9, 199.9]}).then(() => 0)")
    page.wait_for_selector("#shown:has-text('Showing 200 events')")


def test_a_report_of_no_events_draws(open_report):
    page = open_report(timesep.separate([]))
    assert (page.inner_text("h1"), page.inner_text("#shown")) == ("0 sources", "Showing 0 events.")
