"""The page's one state: what restores it, and how pictures keep up with it."""

import re

from playwright.sync_api import expect

from comparisons import RED
from studio_page import (
    CENTRE,
    FIRST,
    assert_shows,
    button,
    go_to,
    held_back,
    inspect_seed,
    refine_seed,
    settle,
    shown,
    slider,
)


def do_some_work(page):
    """Set conditions and seeds, and refine a picture in two steps. Return the pixels after each, and at the start."""
    button(page, "Red").click()
    button(page, "More →").click()
    refine_seed(page, 9)
    pictures = [shown(page, CENTRE)]
    for amount in ("1", "0.5"):
        slider(page, "Strength").fill(f"-{amount}")
        button(page, "Confirm").click()
        pictures.append(shown(page, CENTRE))
    return pictures


def assert_work_is_there(page, model, pictures):
    assert_shows(page, CENTRE, pictures[2])
    button(page, "Undo").click()
    assert_shows(page, CENTRE, pictures[1])
    go_to(page, "Create")
    expect(button(page, "Red")).to_have_attribute("aria-pressed", "true")
    assert_shows(page, FIRST, model.generate(9, RED)[0])


def test_a_reload_restores_the_view_conditions_seeds_and_history(page, model):
    pictures = do_some_work(page)
    page.reload()

    assert_work_is_there(page, model, pictures)


def test_a_link_restores_them_in_another_browser_after_a_restart(page, model, server):
    pictures = do_some_work(page)
    link = page.url
    page.goto(f"{server.url}icon.svg")
    page.evaluate("localStorage.clear()")
    server.restart()
    page.goto(link)

    assert_work_is_there(page, model, pictures)


def test_the_plain_address_restores_the_last_visit_until_the_user_starts_afresh(page, model, server):
    pictures = do_some_work(page)
    page.goto(server.url)
    assert_work_is_there(page, model, pictures)

    button(page, "Start afresh").click()
    assert_shows(page, FIRST, model.generate(0)[0])


def test_back_undoes_one_action_at_a_time_and_a_drag_is_one_action(page, model):
    button(page, "Red").click()
    for psi in ("0.2", "0.4", "1"):
        slider(page, "Variety").fill(psi)
        expect(page).to_have_url(re.compile(f"psi={psi}"))
    inspect_seed(page, 1)

    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert_shows(page, FIRST, model.generate(0, RED, psi=1)[0])
    page.go_back()
    expect(slider(page, "Variety")).to_have_value("0.7")
    assert_shows(page, FIRST, model.generate(0, RED)[0])
    page.go_back()
    expect(button(page, "Red")).to_have_attribute("aria-pressed", "false")
    assert_shows(page, FIRST, model.generate(0)[0])


def test_a_link_that_was_cut_off_keeps_what_it_can_and_says_so(page, model):
    button(page, "Red").click()
    refine_seed(page, 0)
    page.goto(page.url[: page.url.index("history=") + 20])

    expect(page.get_by_role("alert")).to_contain_text("damaged or cut off")
    go_to(page, "Create")
    assert_shows(page, FIRST, model.generate(0, RED)[0])


def test_a_burst_of_moves_makes_two_requests_and_ends_on_the_last(page, model):
    asked = []

    def note(route):
        asked.append(route.request.post_data_json["psi"])
        route.continue_()

    page.route("**/create", note)
    slider(page, "Variety").evaluate(
        """input => {
            for (let percent = 1; percent <= 50; percent++) {
                input.value = percent / 100;
                input.dispatchEvent(new Event("input"));
            }
        }"""
    )

    assert_shows(page, FIRST, model.generate(0, psi=0.5)[0])
    assert asked == [0.01, 0.5]


def test_pictures_fade_while_they_lag_and_a_late_reply_is_not_shown(page, model):
    with held_back(page, "create"):
        button(page, "Red").click()
        expect(page.locator(FIRST)).to_have_css("opacity", "0.35")
        button(page, "Any style").click()
        expect(page.locator(FIRST)).to_have_css("opacity", "1")
        page.locator(FIRST).evaluate(
            "image => new MutationObserver(() => image.remove()).observe(image, {attributeFilter: ['src']})"
        )
    with page.expect_response("**/describe"):
        inspect_seed(page, 3)

    assert_shows(page, FIRST, model.generate(0)[0])


def test_a_lagging_picture_opens_as_it_is_shown(page, model):
    with held_back(page, "create"):
        button(page, "Red").click()
        button(page, "Seed 2").click()

    assert_shows(page, "#large", model.generate(2)[0])


def test_pictures_that_cannot_be_drawn_stay_faded_and_the_error_goes_with_its_cause(page, model):
    page.route("**/create", lambda route: route.abort(), times=1)
    button(page, "Red").click()
    expect(page.get_by_role("alert")).to_contain_text("The studio does not answer")
    settle(page)
    expect(page.locator(FIRST)).to_have_css("opacity", "0.35")

    slider(page, "Variety").fill("1")
    expect(page.get_by_role("alert")).to_have_count(0)
    assert_shows(page, FIRST, model.generate(0, RED, psi=1)[0])
