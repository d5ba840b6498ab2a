import re
import shutil

import pytest
from service.support import eventually, likes_soup

HOSTILE = "<img src=x onerror=document.title='owned'>" + "W" * 150


def test_the_page_says_what_was_learned_and_keeps_names_as_text(start, file):
    local = start(file, control=0.4)
    assert "No decisions yet" in local.request("GET", "/").text
    for _ in range(3):
        local.play(50, likes_soup)
        local.settle(600)
    local.decide(HOSTILE, [HOSTILE], context={HOSTILE: HOSTILE})
    text = local.request("GET", "/", params={"task": HOSTILE}).text
    assert "more a decision than the control" in text
    assert re.findall(r"<bdi>(tea|soup|cake)<", text)[0] == "soup"
    assert "<img" not in text
    assert "Nothing is known about" in local.request("GET", "/?task=nobody").text
    local.settle(7200)
    assert "No decisions in this period" in local.request("GET", "/?period=1h").text


@pytest.fixture
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "this test needs Chromium installed"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )


@pytest.mark.servers
def test_the_page_in_a_phones_browser(launch, file, browser):
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)  # any step may have to wait for the page's next refresh
    server = launch(file, "--control", "0.4")
    page = browser.new_page(viewport={"width": 360, "height": 740})
    complaints, fetched = [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("request", lambda request: fetched.append(request.url))

    def fits():
        return page.evaluate("document.documentElement.scrollWidth") <= 360

    page.goto(server.url)
    expect(page.locator("#gain")).to_contain_text("No decisions yet")
    assert fits()

    page.get_by_role("textbox").fill(HOSTILE)
    for _ in range(150):
        answer = server.decide().json()
        server.reward(answer["id"], likes_soup(answer["action"]))
    server.decide(HOSTILE, ["tea", HOSTILE])
    eventually(lambda: server.counts("learned") == (150,))
    expect(page.locator("#learned")).to_have_text("150")  # with no reload
    expect(page.locator("#pending")).to_have_text("1")
    expect(page.locator("#gain")).to_contain_text("more a decision than the control")
    expect(page.get_by_role("img")).to_have_count(2)

    page.get_by_role("button", name="Look up").click()  # what was typed has outlived the refresh
    expect(page.locator("#task")).to_contain_text(f"What the model expects for {HOSTILE}")
    assert fits()
    assert (page.title(), complaints) == ("kinlearn", [])
    assert all(url.startswith(server.url) for url in fetched)

    server.kill()
    expect(page.get_by_role("alert")).to_be_visible()


ATTEMPTS = """async url => {
    const body = JSON.stringify({task: "oslo", actions: ["tea"]});
    const json = {"Content-Type": "application/json"};
    const outcomes = await Promise.allSettled([
        fetch(url + "/v1/decisions", {method: "POST", body, mode: "no-cors"}),
        fetch(url + "/v1/decisions", {method: "POST", body, headers: json}),
        fetch(url + "/v1/status").then(response => response.json()),
    ]);
    return outcomes.slice(1).map(outcome => outcome.status);
}"""


@pytest.mark.servers
def test_another_sites_page_can_neither_post_nor_read(launch, file, browser):
    server, page = launch(file), browser.new_page()
    # To a browser, localhost is another site than 127.0.0.1.
    page.goto(server.url.replace("127.0.0.1", "localhost") + "/healthz")
    assert page.evaluate(ATTEMPTS, server.url) == ["rejected", "rejected"]
    assert server.counts("decisions") == (0,)
    assert page.evaluate(ATTEMPTS, "") == ["fulfilled", "fulfilled"]
    assert server.counts("decisions") == (1,)
